// Package output gives a task the descriptors for its output files. It checks
// the files' names, compresses their content, and passes them to package commit.
package output

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/commit"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/pipe"
	"github.com/raftmr/raftmr/internal/staging"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// Files is the output files of one attempt. Its methods must not be called
// concurrently, and the last call is Discard or a Finish that succeeds.
type Files struct {
	area     staging.Area
	ctx      context.Context
	cancel   context.CancelFunc
	compress string
	wait     blob.Wait
	files    commit.Attempt
	names    map[string]bool
	copiers  errgroup.Group
	// written has the names under which the task's files are stored.
	written []string
	copies  *copies
	// err is the first failure of Create, which the task might ignore.
	err error
}

// New prepares for an attempt's output, compressed with the named codec, if any.
// It calls wait, from any goroutine, whenever data moves to storage.
func New(ctx context.Context, area staging.Area, folder staging.Folder, attempt id.Attempt, compress string, wait blob.Wait) *Files {
	ctx, cancel := context.WithCancel(ctx)
	return &Files{
		area: area, ctx: ctx, cancel: cancel, compress: compress, wait: wait,
		files: commit.NewAttempt(ctx, folder, attempt, wait), names: make(map[string]bool), copies: &copies{dropped: true},
	}
}

// Create returns the descriptor for an output file, named by a relative path:
// the file itself if it is plain and local, otherwise a pipe. The caller closes it.
func (o *Files) Create(name string) (*os.File, error) {
	f, err := o.create(name)
	if o.err == nil {
		o.err = err
	}
	return f, err
}

func (o *Files) create(name string) (*os.File, error) {
	switch top, _, _ := strings.Cut(name, "/"); {
	case !fs.ValidPath(name) || name == "." || top == commit.SuccessName || strings.ContainsRune(name, 0):
		return nil, fmt.Errorf("%w: %q is reserved, or is not a path within the output", commit.ErrBadName, name)
	case o.names[name]:
		return nil, fmt.Errorf("%w: the task made %q twice", commit.ErrBadName, name)
	case len(o.names) == taskproto.MaxOutputFiles:
		return nil, fmt.Errorf("%w: %q is past the limit of %d files for one task", commit.ErrBadName, name, taskproto.MaxOutputFiles)
	}
	o.names[name] = true
	codec, err := newCompressor(o.compress)
	if err != nil {
		return nil, err
	}
	defer o.wait("writing the output")()
	stored, err := o.files.Create(name + codec.suffix)
	if err != nil {
		return nil, o.area.Explain(err)
	}
	o.written = append(o.written, name+codec.suffix)
	if f, local := stored.(*os.File); !local {
		stored = io.MultiWriter(stored, o.copies.add(name+codec.suffix))
	} else if o.compress == "" {
		// The task gets a second descriptor, because ours must stay open to sync the file and learn of write errors.
		return duplicate(f)
	}
	ours, theirs, err := pipe.New()
	if err != nil {
		return nil, err
	}
	o.copiers.Go(func() error {
		defer ours.Close()
		defer context.AfterFunc(o.ctx, func() { ours.Close() })()
		if err := codec.copy(reportingWriter{stored, o.wait}, struct{ io.Reader }{ours}); err != nil {
			return o.area.Explain(fmt.Errorf("writing %s: %w", name, err))
		}
		return nil
	})
	return theirs, nil
}

// Restore adds a file that is already in its stored form, as a checkpoint has it.
func (o *Files) Restore(storedName string, write func(io.Writer) error) error {
	stored, err := o.files.Create(storedName)
	if err == nil {
		err = write(stored)
	}
	return o.area.Explain(err)
}

// KeepCopies makes files that go to S3 readable on this machine too, until drop is
// called. The copies are in dir, and are given up once worth returns false for their size.
func (o *Files) KeepCopies(dir string, worth func(bytes int64) bool) (drop func()) {
	o.copies = &copies{dir: dir, worth: worth, files: map[string]*os.File{}}
	return o.copies.drop
}

// Written yields the stored name of each file from Create, and a path at which it can
// be read after Finish. The path is empty if there is none.
func (o *Files) Written(yield func(storedName, path string) bool) {
	for _, name := range o.written {
		if !yield(name, cmp.Or(o.files.LocalPath(name), o.copies.path(name))) {
			return
		}
	}
}

// Finish waits until every descriptor from Create is closed and its data is
// safely stored. Only then may the attempt be reported as a success.
func (o *Files) Finish() error {
	if o.err != nil {
		return o.err
	}
	if err := o.copiers.Wait(); err != nil {
		return err
	}
	defer o.wait("storing the output")()
	if err := o.files.Finish(); err != nil {
		return o.area.Explain(err)
	}
	o.cancel()
	return nil
}

// Discard drops the files of an attempt that failed. It returns the trouble
// with storage, if any, that the task may have seen only as a broken pipe.
func (o *Files) Discard() error {
	o.cancel()
	err := o.copiers.Wait()
	o.files.Discard()
	if o.err != nil || isInterruption(err) {
		return o.err
	}
	return err
}

type reportingWriter struct {
	storage io.Writer
	wait    blob.Wait
}

func (w reportingWriter) Write(b []byte) (int, error) {
	defer w.wait("writing the output")()
	return w.storage.Write(b)
}

func isInterruption(err error) bool {
	return errors.Is(err, os.ErrClosed) || errors.Is(err, context.Canceled)
}

func duplicate(f *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "dup", Path: f.Name(), Err: err}
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}
