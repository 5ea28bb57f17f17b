package commit

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/staging"
)

// attemptEntry is a file or folder that an attempt wrote.
type attemptEntry struct {
	// name is its path within the output, and path is where it is now.
	name, path string
	isFolder   bool
}

// listSoleFiles returns the sole files in staging, by the names of their attempts.
func (l *local) listSoleFiles() (map[string]attemptEntry, error) {
	entries, err := os.ReadDir(l.Staging)
	files := make(map[string]attemptEntry, len(entries))
	for _, entry := range entries {
		if attempt, name, ok := strings.Cut(entry.Name(), soleFileInfix); ok {
			files[attempt] = attemptEntry{name: name, path: l.Path(entry.Name())}
		}
	}
	return files, err
}

// unreadable reports whether another user's worker has restricted a file's
// permissions, for a commit that it didn't finish. This worker must then treat the
// file as lost.
func unreadable(path string, modes staging.Modes) bool {
	return modes.Restricts() && errors.Is(unix.Access(path, unix.R_OK), fs.ErrPermission)
}

// listAttempt returns what is in an attempt's folder, each folder before its contents,
// and whether all of that is still there.
func (l *local) listAttempt(ctx context.Context, attempt id.Attempt, modes staging.Modes) (entries []attemptEntry, whole bool, err error) {
	dir, files := l.Path(attemptName(attempt)), 0
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return errors.Join(err, ctx.Err())
		}
		path := filepath.Join(dir, name)
		entries = append(entries, attemptEntry{name, path, entry.IsDir()})
		if !entry.IsDir() && !unreadable(path, modes) {
			files++
		}
		return nil
	})
	if err == nil {
		_, err = os.Lstat(l.Path(fileCountName(attempt, files)))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	return entries, true, err
}

// assemble makes the whole output in the new folder dir, durably.
func (l *local) assemble(ctx context.Context, dir string, winners []id.Attempt, modes staging.Modes) error {
	soleFiles, err := l.listSoleFiles()
	if err != nil {
		return err
	}
	written := make([][]attemptEntry, len(winners))
	err = findLost(winners, func(i int) (whole bool, err error) {
		if file, ok := soleFiles[attemptName(winners[i])]; ok {
			written[i] = []attemptEntry{file}
			return !unreadable(file.path, modes), nil
		}
		written[i], whole, err = l.listAttempt(ctx, winners[i], modes)
		return whole, err
	})
	if err != nil {
		return err
	}
	if err := modes.MakeOutputFolder(dir); err != nil {
		return err
	}
	folders := []string{dir}
	isFolder := make(map[string]bool)
	for _, entries := range written {
		for _, entry := range entries {
			wasFolder, taken := isFolder[entry.name]
			isFolder[entry.name] = entry.isFolder
			switch to := filepath.Join(dir, entry.name); {
			case taken && wasFolder && entry.isFolder:
			case taken:
				err = errSameName(entry.name)
			case entry.isFolder:
				folders, err = append(folders, to), modes.MakeOutputFolder(to)
			default:
				err = linkOrCopy(entry.path, to, modes)
			}
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
		}
		step("linked")
	}
	success := filepath.Join(dir, SuccessName)
	if err := errors.Join(touch(success, modes.Output), modes.Grant(success, modes.Output&staging.FileBits)); err != nil {
		return err
	}
	// Without the attribute, --resume can't recognise the output, and says so.
	_ = unix.Setxattr(success, identityAttribute, []byte(l.Identity), 0)
	if !l.Embedded { // A decision folder that lost its output in a power loss would look published.
		folders = append(folders, filepath.Dir(dir))
	}
	return staging.SyncAll(folders)
}

// linkOrCopy puts an attempt's file in the output by a hard link. It copies the
// file if the file system has no hard links, or if the file is another user's,
// so that this worker can't link it or change its permissions.
func linkOrCopy(from, to string, modes staging.Modes) error {
	if os.Link(from, to) == nil {
		if modes.Restrict(to) == nil {
			return nil
		}
		if err := os.Remove(to); err != nil {
			return err
		}
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	f, err := staging.MakeFile(to, modes.Output)
	if err != nil {
		return err
	}
	_, copyErr := io.Copy(f, source)
	return errors.Join(copyErr, modes.Grant(to, modes.Output&staging.FileBits), f.Sync(), f.Close())
}

func touch(path string, mode fs.FileMode) error {
	f, err := staging.MakeFile(path, mode)
	if err != nil {
		return err
	}
	return f.Close()
}
