package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/manifest"
)

const (
	trashSuffix = ".trash"
	// createTries allows for another job's clean-up or sweep, which may remove a
	// new parent folder while it is still empty.
	createTries = 5
)

// Local is a staging folder on a file system.
type Local struct {
	Area
	// Embedded reports that the job runs without a cluster.
	Embedded bool
}

// Parent returns the folder that holds the output and the wrapper.
func (l *Local) Parent() string { return filepath.Dir(l.Output) }

// madeParents returns the output's parents that Create made, deepest first.
func (l *Local) madeParents() []string {
	count, _ := strconv.Atoi(secretPattern.FindStringSubmatch(filepath.Base(l.Staging))[1])
	var made []string
	for dir := l.Parent(); len(made) < count && dir != "/"; dir = filepath.Dir(dir) {
		made = append(made, dir)
	}
	return made
}

// missingFolders returns dir and its parents as far as they don't exist, deepest first.
func missingFolders(dir string) []string {
	var missing []string
	for ; !blob.IsS3(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

// Create implements [Folder].
func (l *Local) Create(_ context.Context, settings Settings) (release func(), err error) {
	if settings.Encryption != (manifest.Encryption{}) {
		return nil, fmt.Errorf("server-side encryption is for an output on S3, and %s is not", l.Output)
	}
	for range createTries {
		if err = l.makeFolders(); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err == nil {
		release, err = holdLease(l.Path(LeaseName))
	}
	if err != nil {
		_ = l.Remove(false)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, fmt.Errorf("can't write in %s, where the output would go: %w", l.Parent(), err)
	}
	return release, nil
}

// Open implements [Folder].
func (l *Local) Open(context.Context) error {
	if err := unix.Access(l.Staging, unix.W_OK); errors.Is(err, syscall.EROFS) {
		return unfitError{l.Explain(err)}
	} else if err != nil {
		return l.NotVisible()
	}
	return l.checkGrants()
}

func (l *Local) makeFolders() error {
	// Workers that could write in the existing parent must be able to write in the new ones.
	for _, dir := range slices.Backward(missingFolders(l.Parent())) {
		above, err := os.Stat(filepath.Dir(dir))
		if err != nil {
			return err
		}
		if err := os.Mkdir(dir, 0o777); errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return err
		}
		if !l.Embedded && above.Mode()&0o022 != 0 {
			widen(dir, above.Mode().Perm()|above.Mode()&fs.ModeSticky|shareLike(dir, above)&fs.ModeSetgid|Private)
		}
	}
	parent, err := os.Stat(l.Parent())
	if err != nil {
		return err
	}
	if err := os.Mkdir(l.Wrapper(), Private); err != nil {
		return err
	}
	mode := Private
	if !l.Embedded {
		mode = shareLike(l.Wrapper(), parent)
		widen(l.Wrapper(), mode&^listableByOthers)
	}
	// In this order, checkpoints without a staging folder are always those of a job that has ended.
	return cmp.Or(MakeFolder(l.Staging, mode), MakeFolder(l.Checkpoints(), mode))
}

// Put implements [Folder].
func (l *Local) Put(_ context.Context, name string, write func(io.Writer) error) error {
	staging, err := os.Stat(l.Staging)
	if err != nil {
		return err
	}
	f, err := MakeFile(l.Path(name), staging.Mode()&^0o022)
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Close())
}

// Sync implements [Folder].
func (l *Local) Sync(names ...string) error {
	if l.Embedded {
		return nil
	}
	paths := []string{l.Staging}
	for _, name := range names {
		paths = append(paths, l.Path(name))
		if name == ManifestName { // The client's files come with new folders above them.
			paths = append(append(paths, l.Wrapper()), l.ParentsToSync()...)
		}
	}
	return SyncAll(paths)
}

// ParentsToSync returns the folders whose entries lead to the wrapper and the
// output, and may not be on disk yet.
func (l *Local) ParentsToSync() []string {
	paths := []string{l.Parent()}
	for _, dir := range l.madeParents() {
		paths = append(paths, filepath.Dir(dir))
	}
	return paths
}

// SyncAll syncs files and folders at once, so that they share a journal commit.
func SyncAll(paths []string) error {
	var group errgroup.Group
	group.SetLimit(blob.ParallelRequests)
	for _, path := range paths {
		group.Go(func() error {
			f, err := os.Open(path)
			if errors.Is(err, fs.ErrPermission) { // Some folders can be written but not read, and so can't be synced.
				return nil
			} else if err != nil {
				return err
			}
			defer f.Close()
			// Some network file systems write folders at once, and refuse to sync them.
			if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
				return err
			}
			return nil
		})
	}
	return group.Wait()
}

// MoveToTrash renames the folder, which takes it away from late attempts. They
// could otherwise add files while it is being removed.
func (l *Local) MoveToTrash() error {
	if err := os.Rename(l.Staging, l.Staging+trashSuffix); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Remove deletes the folder, whether or not it is in the trash. Unless the job has
// checkpoints, it also deletes the wrapper and, unless keepParents is set, the parent
// folders that Create made.
func (l *Local) Remove(keepParents bool) error {
	return l.removeTrees(keepParents, l.Staging+trashSuffix, l.Staging)
}

// RemoveCheckpoints implements [Folder].
func (l *Local) RemoveCheckpoints(_ context.Context, keepParents bool) error {
	// An attempt that is ending may add a file during the first try.
	return l.removeTrees(keepParents, l.Checkpoints(), l.Checkpoints())
}

func (l *Local) removeTrees(keepParents bool, dirs ...string) error {
	for _, dir := range dirs {
		// NFS keeps a file that is still open. The client or a sweep removes the rest.
		if err := removeTree(dir); err != nil && !errors.Is(err, syscall.ENOTEMPTY) && !errors.Is(err, syscall.EBUSY) {
			return err
		}
	}
	// These fail, as they should, on a folder that holds something or is another user's.
	_ = syscall.Rmdir(l.Checkpoints())
	_ = syscall.Rmdir(l.Wrapper())
	if !keepParents {
		for _, dir := range l.madeParents() {
			_ = syscall.Rmdir(dir)
		}
	}
	return nil
}

// OwnWrappers returns the names of this user's wrappers in a folder, which need not exist.
func OwnWrappers(parent string) ([]string, error) {
	dir, err := os.Open(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	return slices.DeleteFunc(names, func(name string) bool {
		if _, _, ok := ParseWrapper(name); !ok {
			return true
		}
		stat, err := os.Lstat(filepath.Join(parent, name))
		return err != nil || !stat.IsDir() || OwnerOf(stat) != os.Geteuid()
	}), err
}

// ParseEntry returns the name of the staging folder to which an entry of a
// wrapper belongs, and whether that folder is in the trash. It returns an empty
// name for any other entry.
func ParseEntry(entry fs.DirEntry) (name string, trashed bool) {
	name, trashed = strings.CutSuffix(entry.Name(), trashSuffix)
	if !entry.IsDir() || !secretPattern.MatchString(name) {
		return "", false
	}
	return name, trashed
}

// removeTree is os.RemoveAll for a folder whose parent can't be listed, which
// os.RemoveAll needs to open.
func removeTree(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	if err == nil {
		err = os.Remove(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
