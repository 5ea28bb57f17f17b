package input

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/manifest"
)

// MaxFiles is the most input files that a job may have.
const MaxFiles = 1_000_000

// List finds the files that a job's patterns name, ordered by pattern and then
// by path. It refuses what it can tell, without reading, that no task could read.
func List(ctx context.Context, in manifest.Input) ([]manifest.File, error) {
	files, err := list(ctx, in, MaxFiles)
	if err != nil {
		return nil, err
	}
	if err := CheckOutside(in.Overwritten, files); err != nil {
		return nil, err
	}
	if in.Each {
		return files, checkResults(in, files)
	}
	return files, markLogs(ctx, files)
}

func list(ctx context.Context, in manifest.Input, limit int) ([]manifest.File, error) {
	if err := CheckEncoding(in.Encoding); err != nil {
		return nil, err
	}
	if len(in.Patterns) == 0 {
		return nil, badf("no input was given; name a file, folder or glob with --input")
	}
	var files []manifest.File
	add := func(name, relative string, info blob.Info) error {
		if err := checkListed(name, info); err != nil {
			return err
		}
		if len(files) == limit {
			return errTooManyFiles(limit)
		}
		files = append(files, manifest.File{
			Name: name, BaseBytes: len(name) - len(relative), Location: info.Location, Size: info.Size, Version: info.Version, Inode: info.Inode, Born: info.Born,
		})
		return nil
	}
	for index, pattern := range in.Patterns {
		if pattern == "" {
			return nil, badf("an input path is empty")
		}
		first := len(files)
		var err error
		switch {
		case pattern != manifest.StdinPattern:
			err = expand(ctx, in.Dir, pattern, add)
			if archives, within := cutAtArchive(pattern); within != "" && !in.Each && len(files) == first {
				err = expand(ctx, in.Dir, archives, func(name, relative string, info blob.Info) error {
					if !isArchiveName(name) || strings.HasPrefix(name, archives+"/") {
						return nil // It is in a folder with an archive's name.
					}
					return add(name, relative, info)
				})
				for i := range files[first:] {
					files[first+i].Within = within
				}
			}
		case in.Stdin == "":
			continue // The client is checking the other patterns before it reads standard input.
		default:
			err = expand(ctx, in.Dir, in.Stdin, func(_, _ string, info blob.Info) error { return add("stdin", "stdin", info) })
			if len(files) > first {
				files[first].Original = in.StdinSum
			}
		}
		// A 403 from S3 may pass, so a job that lists its input when it starts tries again.
		if !errors.Is(err, ErrBad) && !blob.Transient(err) && (errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)) {
			err = badf("%w", err)
		}
		if err != nil {
			return nil, err
		}
		if len(files) == first && (!in.AllowEmptyFolders || !isFolder(ctx, in.Dir, pattern)) {
			return nil, errNoMatch(pattern)
		}
		for i := range files[first:] {
			files[first+i].Pattern = index
		}
		slices.SortFunc(files[first:], func(a, b manifest.File) int { return strings.Compare(a.Name, b.Name) })
		if !in.Each { // There every name gets a result.
			files = files[:first+len(dropLinked(files[first:]))]
		}
	}
	return files, nil
}

func errTooManyFiles(limit int) error {
	return badf("more than %s files; join small files, or run several jobs", humanize.Comma(int64(limit)))
}

func errNoMatch(pattern string) error {
	return badf("%s matches no file (names that start with _ or . are skipped unless named outright)", pattern)
}

// cutAtArchive cuts a pattern such as data.zip/*.csv after the archive's name.
func cutAtArchive(pattern string) (archives, within string) {
	for i, b := range pattern {
		if b == '/' && isArchiveName(pattern[:i]) {
			return pattern[:i], pattern[i+1:]
		}
	}
	return pattern, ""
}

func checkListed(name string, info blob.Info) error {
	switch info.Kind {
	case blob.Special:
		return badf("%s is a pipe, socket or device, which a task could not read twice; save its data to a file", name)
	case blob.BrokenLink:
		return badf("%s is a link that leads nowhere; mend or remove it", name)
	case blob.Archived:
		return badf("%s %w", name, blob.ErrArchived)
	}
	return nil
}

// expand calls add for each file that one pattern names. The end of the name is its
// relative path, which starts below the last folder that the pattern spells out.
func expand(ctx context.Context, dir, pattern string, add func(name, relative string, info blob.Info) error) error {
	// A name that exists means itself, even one such as data[1]. So the glob
	// starts at the first part that has special characters and doesn't exist.
	base, rest := pattern, ""
	info, err := statTyped(ctx, dir, base)
	for errors.Is(err, fs.ErrNotExist) {
		special := strings.LastIndexAny(base, globCharacters)
		if special < 0 {
			break
		}
		cut := strings.LastIndexByte(base[:special], '/') + 1
		base, rest = pattern[:cut], pattern[cut:]
		info, err = statTyped(ctx, dir, base)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && rest == "" && !blob.IsS3(info.Location):
		return badf("%s does not exist; check the path", pattern)
	case errors.Is(err, fs.ErrNotExist) && rest == "":
		return badf("%w; check the address (a prefix ends at /, so to match part of a name add *)", err)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Kind != blob.Folder && rest == "":
		return add(pattern, pattern[strings.LastIndexByte(pattern, '/')+1:], info)
	case info.Kind != blob.Folder:
		return nil
	}
	glob, err := newGlob(rest)
	if err != nil {
		return badf("%s does not exist, and is not a valid glob", pattern)
	}
	var paths []string
	err = blob.For(info.Location).Walk(ctx, info.Location, glob.filter(), func(path string, info blob.Info) error {
		if !glob.selects(path) {
			return nil
		}
		paths = append(paths, path)
		return add(blob.Join(base, path), path, info)
	})
	if err != nil {
		return err
	}
	slices.Sort(paths)
	return checkSideOutputs(ctx, base, info.Location, glob, paths)
}

// isFolder reports whether a pattern is a folder's own name.
func isFolder(ctx context.Context, dir, pattern string) bool {
	info, err := statTyped(ctx, dir, pattern)
	return err == nil && info.Kind == blob.Folder
}

// statTyped describes a path as typed. The location is set even on error.
func statTyped(ctx context.Context, dir, typed string) (blob.Info, error) {
	if typed == "" {
		typed = "."
	}
	location, err := blob.Resolve(dir, typed)
	if err != nil {
		return blob.Info{}, badf("%w", err)
	}
	if strings.HasSuffix(typed, "/") {
		location = blob.Join(location, "")
	}
	info, err := blob.Stat(ctx, location)
	info.Location = location
	return info, err
}
