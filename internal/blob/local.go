package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Local is the file system.
type Local struct{}

// Stat implements [Store].
func (Local) Stat(_ context.Context, location string) (Info, error) {
	stat, err := os.Stat(location)
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		err = &fs.PathError{Op: "stat", Path: location, Err: fs.ErrNotExist}
	}
	if err != nil {
		return Info{}, err
	}
	return localInfo(location, stat), nil
}

// The version leaves out the change time, which a new or removed hard link
// moves: cleaning up after one job would disturb the job that reads its output.
func localInfo(location string, stat fs.FileInfo) Info {
	info := Info{Location: location, Kind: Special}
	switch {
	case stat.IsDir():
		info.Kind = Folder
	case stat.Mode().IsRegular():
		info.Kind = File
		info.Size = stat.Size()
		info.Version = strconv.FormatInt(stat.ModTime().UnixNano(), 36)
		info.Inode = stat.Sys().(*syscall.Stat_t).Ino
	}
	return info
}

// Walk implements [Store]. It follows symbolic links, except those that lead
// back to a folder that it is already in.
func (Local) Walk(ctx context.Context, folder string, filter Filter, visit func(string, Info) error) error {
	root, err := os.Stat(folder)
	if err != nil {
		return err
	}
	var walk func(dir string, above []fs.FileInfo) error
	walk = func(dir string, above []fs.FileInfo) error {
		entries, err := os.Open(Join(folder, dir))
		if err != nil {
			return err
		}
		names, err := entries.Readdirnames(-1)
		entries.Close()
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := ctx.Err(); err != nil {
				return err
			}
			path := Join(dir, name)
			if !strings.HasPrefix(path, filter.Prefix) || filter.Keep != nil && !filter.Keep(path) {
				continue
			}
			location := Join(folder, path)
			stat, err := os.Stat(location)
			switch {
			case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENOTDIR):
				err = nil // It was removed just now, unless it is a broken link.
				if _, gone := os.Lstat(location); gone == nil {
					err = visit(path, Info{Location: location, Kind: BrokenLink})
				}
			case err != nil:
			case !stat.IsDir():
				err = visit(path, localInfo(location, stat))
			case !slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, stat) }):
				err = walk(path, append(above, stat))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	return walk("", []fs.FileInfo{root})
}

// Open implements [Store].
func (l Local) Open(_ context.Context, file Info, offset, _ int64) (io.ReadCloser, error) {
	f, err := l.OpenFile(file, offset)
	if err != nil {
		return nil, err
	}
	return &pinnedFile{f, file}, nil
}

// OpenFile returns the file itself, at offset. It checks the version only now,
// so the caller checks again when the reading is done.
func (Local) OpenFile(file Info, offset int64) (*os.File, error) {
	// O_NONBLOCK keeps a pipe that took the file's place from blocking the open.
	f, err := os.OpenFile(file.Location, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if file.Version != "" && errors.Is(err, fs.ErrNotExist) {
		return nil, changed(file)
	}
	if err != nil {
		return nil, err
	}
	if err = checkVersion(f, file); err == nil {
		_, err = f.Seek(offset, io.SeekStart)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func checkVersion(f *os.File, want Info) error {
	stat, err := f.Stat()
	if err == nil && want.Version != "" && !localInfo(want.Location, stat).Same(want) {
		return changed(want)
	}
	return err
}

func changed(file Info) error { return fmt.Errorf("%s %w", file.Location, ErrChanged) }

type pinnedFile struct {
	file *os.File
	want Info
}

func (p *pinnedFile) Read(b []byte) (int, error) {
	n, err := p.file.Read(b)
	if err == io.EOF {
		if err := checkVersion(p.file, p.want); err != nil {
			return n, err
		}
	}
	return n, err
}

func (p *pinnedFile) Close() error { return p.file.Close() }
