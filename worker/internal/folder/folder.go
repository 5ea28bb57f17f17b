// Package folder owns a worker's data folder:
//
//	worker.lock    held while a worker runs
//	worker.name    the name that outlives a restart
//	cluster.json   the coordinators' addresses, as last learned
//	logs/          what tasks printed
//	scratch/RUN/   job code, map output, spills and working directories
//
// Only logs/ and scratch/ are ever deleted from, and only in a folder where a
// worker made them. Scratch is never synced: a restart discards it.
package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/raftmr/raftmr/internal/id"
)

const (
	lockFile   = "worker.lock"
	nameFile   = "worker.name"
	memoryFile = "cluster.json"
	logsDir    = "logs"
	scratchDir = "scratch"
)

// Folder is a data folder that this process has locked.
type Folder struct {
	dir      string
	name     string
	scratch  string
	sweeping sync.WaitGroup

	mu   sync.Mutex
	lock *flock.Flock
}

// Open locks dir, making it if need be, and starts to remove the scratch of
// earlier runs.
func Open(dir string) (*Folder, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	if err := checkOwnership(dir); err != nil {
		return nil, err
	}
	f := &Folder{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another worker: stop that one, or give this one a --data folder of its own", dir)
	}
	if err := f.prepare(); err != nil {
		return nil, errors.Join(fmt.Errorf("prepare the data folder: %w", err), f.lock.Unlock())
	}
	return f, nil
}

// ownNames match all that a worker puts in the folders that it deletes from.
var ownNames = map[string]*regexp.Regexp{
	scratchDir: regexp.MustCompile(`^run-[0-9a-f]{16}$`),
	logsDir:    regexp.MustCompile(`^[0-9a-f]{16}-[0-9]+\.log$`),
}

// checkOwnership refuses a folder in which someone else made what a worker
// would delete. A worker makes its lock file before anything else, but tasks
// bring scratch and logs back without it if the folder is deleted under them.
func checkOwnership(dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, lockFile)); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range []string{scratchDir, logsDir} {
		entries, err := os.ReadDir(filepath.Join(dir, name))
		foreign := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !ownNames[name].MatchString(e.Name()) })
		if foreign || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
			return fmt.Errorf("%s holds a %q that no worker made, and a worker would delete from it: give --data a new or empty folder", dir, name)
		}
	}
	return nil
}

// Reclaim makes the folder again, with its lock and name, if somebody has
// deleted the lock file. Another worker could otherwise start in it.
func (f *Folder) Reclaim() (deleted bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := os.Lstat(f.lock.Path()); !f.lock.Locked() || !errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return true, err
	}
	lock := flock.New(f.lock.Path())
	if locked, err := lock.TryLock(); !locked {
		return true, cmp.Or(err, errors.New("another worker has taken the folder"))
	}
	f.lock, lock = lock, f.lock
	return true, errors.Join(lock.Unlock(), saveName(filepath.Join(f.dir, nameFile), f.name))
}

func (f *Folder) prepare() (err error) {
	if f.name, err = loadName(filepath.Join(f.dir, nameFile)); err != nil {
		return err
	}
	root := filepath.Join(f.dir, scratchDir)
	old, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f.scratch = filepath.Join(root, "run-"+id.Random(8))
	if err := os.MkdirAll(f.scratch, 0o700); err != nil {
		// The disk may be full of just what is about to go.
		removeEach(root, old)
		return os.MkdirAll(f.scratch, 0o700)
	}
	f.sweeping.Go(func() { removeEach(root, old) })
	return nil
}

func removeEach(dir string, entries []fs.DirEntry) {
	for _, e := range entries {
		_ = Remove(filepath.Join(dir, e.Name())) // the next start tries again
	}
}

// loadName returns the saved name, or saves a new one. A name made on another
// host is replaced: workers started from copies of one disk image would
// otherwise each be taken for the other's restart.
func loadName(path string) (string, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	prefix := strings.ToValidUTF8(host, "") + "-"
	saved, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if name := strings.TrimSpace(string(saved)); strings.HasPrefix(name, prefix) {
		return name, nil
	}
	name := prefix + id.Random(4)
	return name, saveName(path, name)
}

func saveName(path, name string) error {
	return renameio.WriteFile(path, []byte(name+"\n"), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// Name is the same for every run of a worker in this folder.
func (f *Folder) Name() string { return f.name }

// MemoryFile is where the cluster's client keeps the addresses it has learned.
func (f *Folder) MemoryFile() string { return filepath.Join(f.dir, memoryFile) }

// Logs is the folder for task logs.
func (f *Folder) Logs() string { return filepath.Join(f.dir, logsDir) }

// Scratch is this run's own folder, empty at first.
func (f *Folder) Scratch() string { return f.scratch }

// Close deletes this run's scratch and unlocks the folder.
func (f *Folder) Close() error {
	f.sweeping.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return errors.Join(Remove(f.scratch), f.lock.Unlock())
}

// Remove deletes a tree, even one in which a task left read-only folders.
func Remove(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// What can't be opened up here shows in the second removal's error.
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
