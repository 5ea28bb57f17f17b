package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/staging"
)

const (
	// growthCheckEvery is how often an open file's size is checked.
	growthCheckEvery = 100 * time.Millisecond
	// soleFileInfix separates the attempt's name from the file's own name in the name of
	// a sole file; see localAttempt. maxSoleNameBytes keeps the whole name within every
	// file system's limit.
	soleFileInfix    = ".sole."
	maxSoleNameBytes = 64
)

// localAttempt stores an attempt's files on a file system. They go in a folder of
// the attempt's own, and a file beside that folder says how many they are.
//
// Most attempts write a single part, and that layout would triple the files to make,
// sync and delete. So an attempt's only file, its sole file, is kept directly in
// staging, as in "attempt-7.sole.part-00003". It moves into the folder if the
// attempt creates a second file.
type localAttempt struct {
	*local
	ctx     context.Context
	stop    context.CancelFunc
	attempt id.Attempt
	dir     string
	wait    blob.Wait
	modes   staging.Modes
	// folders are those made so far, dir first.
	folders []string
	files   []*os.File
	// sole is the name of the sole file, while the attempt has one.
	sole     string
	watchers sync.WaitGroup
}

func (l *local) newAttempt(ctx context.Context, attempt id.Attempt, wait blob.Wait) Attempt {
	ctx, stop := context.WithCancel(ctx)
	return &localAttempt{local: l, ctx: ctx, stop: stop, attempt: attempt, dir: l.Path(attemptName(attempt)), wait: wait}
}

// ensureFolder makes dir and its parents, but none above the attempt's own folder.
// So a late attempt can't recreate a staging folder that was removed.
func (a *localAttempt) ensureFolder(dir string) (err error) {
	if slices.Contains(a.folders, dir) {
		return nil
	}
	if dir == a.dir {
		a.modes, err = a.Modes()
	} else {
		err = a.ensureFolder(filepath.Dir(dir))
	}
	if err == nil {
		err = staging.MakeFolder(dir, a.modes.Staged)
	}
	if err == nil {
		a.folders = append(a.folders, dir)
	}
	return err
}

func soleFileName(attempt id.Attempt, name string) string {
	return attemptName(attempt) + soleFileInfix + name
}

func (a *localAttempt) solePath() string { return a.Path(soleFileName(a.attempt, a.sole)) }

// preparePath returns the path for a new file, after making the folders that it needs.
func (a *localAttempt) preparePath(name string) (path string, err error) {
	if len(a.files) == 0 && len(name) <= maxSoleNameBytes && !strings.Contains(name, "/") {
		a.sole = name
		a.modes, err = a.Modes()
		return a.solePath(), err
	}
	if a.sole != "" {
		if err := a.ensureFolder(a.dir); err != nil {
			return "", err
		}
		if err := os.Rename(a.solePath(), filepath.Join(a.dir, a.sole)); err != nil {
			return "", err
		}
		a.sole = ""
	}
	path = filepath.Join(a.dir, name)
	return path, a.ensureFolder(filepath.Dir(path))
}

func (a *localAttempt) Create(name string) (io.Writer, error) {
	path, err := a.preparePath(name)
	var f *os.File
	if err == nil {
		f, err = staging.MakeFile(path, a.modes.Written)
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil, fmt.Errorf("%w: %q: %w", ErrBadName, name, errors.Unwrap(err))
	} else if err != nil {
		return nil, err
	}
	a.files = append(a.files, f)
	a.watchers.Go(func() { a.watch(f) })
	return f, nil
}

// watch reports a file's growth as activity.
func (a *localAttempt) watch(f *os.File) {
	var size int64
	every(a.ctx, growthCheckEvery, func() {
		if stat, err := f.Stat(); err == nil && stat.Size() > size {
			size = stat.Size()
			a.wait("writing the output")()
		}
	})
}

// every calls f at intervals until ctx ends.
func every(ctx context.Context, interval time.Duration, f func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			f()
		}
	}
}

// fileCountName names the empty file that tells a commit how many files an
// attempt wrote. With the count in its name, it has no content to sync.
func fileCountName(attempt id.Attempt, files int) string {
	return fmt.Sprintf("%s.%d-files", attemptName(attempt), files)
}

// Finish syncs no folder. If a power loss takes a file's name, the commit finds the file
// lost, and its task runs again. The commit syncs the names that it gives the files.
func (a *localAttempt) Finish() error {
	if a.sole == "" {
		if err := a.ensureFolder(a.dir); err != nil {
			return err
		}
		if err := touch(a.Path(fileCountName(a.attempt, len(a.files))), a.modes.Staged); err != nil {
			return err
		}
	}
	var syncs errgroup.Group
	syncs.SetLimit(blob.ParallelRequests)
	for _, f := range a.files {
		syncs.Go(f.Sync)
	}
	_, removed := os.Lstat(a.Staging)
	return errors.Join(removed, syncs.Wait(), a.close())
}

func (a *localAttempt) LocalPath(name string) string {
	if a.sole != "" {
		return a.solePath()
	}
	return filepath.Join(a.dir, name)
}

func (a *localAttempt) close() (err error) {
	a.stop()
	a.watchers.Wait()
	for _, f := range a.files {
		err = errors.Join(err, f.Close())
	}
	a.files = nil
	return err
}

func (a *localAttempt) Discard() {
	_ = a.close()
	// Cleanup removes what these can't.
	_ = os.RemoveAll(a.dir)
	if a.sole != "" {
		_ = os.Remove(a.solePath())
	}
}
