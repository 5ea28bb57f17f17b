// Package commit turns the files of a job's winning attempts into its output.
//
// The client calls [Begin] to make the job's staging folder. Each attempt writes
// its files through [NewAttempt], where readers of the output can't see them.
// [Publish] then makes the winners' files appear. If nobody knows whether that
// happened, because the worker died or hangs, [Settle] finds out. [Cleanup]
// removes the staging folder.
//
// These rules hold on a file system and on S3:
//   - The output appears whole or not at all. On S3, whole means that _SUCCESS exists.
//   - The output replaces nothing, unless the job asked to overwrite. It then
//     replaces only a folder with a _SUCCESS, and that folder stays whole if the
//     job ends unpublished.
//   - Once Settle has answered, no attempt can change the answer.
//   - Publish, Settle and Cleanup may be repeated after a crash at any point.
//
// The protocols are explained in local_commit.go and bucket_commit.go, and
// their additions for overwriting in local_overwrite.go and bucket_overwrite.go.
package commit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/staging"
)

var (
	// ErrOutputExists means that something else is at the output's place.
	ErrOutputExists = errors.New("the output already exists")
	// ErrBadName means that a task asked for an output file that it may not have.
	ErrBadName = errors.New("bad name for an output file")
)

// SuccessName is the empty file that marks an output as complete.
const SuccessName = "_SUCCESS"

// identityAttribute is an extended attribute of that file, which must itself stay empty.
const identityAttribute = "user.raftmr.identity"

func attemptName(attempt id.Attempt) string { return fmt.Sprintf("attempt-%d", attempt) }

// committer is the part of the protocol that differs between a file system and S3.
type committer interface {
	begin(ctx context.Context, settings staging.Settings) (release func(), err error)
	newAttempt(ctx context.Context, attempt id.Attempt, wait blob.Wait) Attempt
	publish(ctx context.Context, winners []id.Attempt) error
	settle(ctx context.Context) (published bool, err error)
	cleanup(ctx context.Context, published bool) error
}

func committerFor(folder staging.Folder) committer {
	if b, ok := folder.(*staging.Bucket); ok {
		return &bucket{b}
	}
	return &local{Local: folder.(*staging.Local)}
}

// Begin creates a job's staging folder, and holds its lease until release is
// first called. It fails, and leaves nothing behind, if the output's place is
// taken or the storage can't do what Publish will need.
func Begin(ctx context.Context, folder staging.Folder, settings staging.Settings) (release func(), err error) {
	if release, err = committerFor(folder).begin(ctx, settings); err != nil {
		return nil, err
	}
	return sync.OnceFunc(release), nil
}

// Attempt stores one attempt's output files until they are published.
type Attempt interface {
	// Create returns a new file, which is an *os.File on a file system. Only
	// Finish and Discard close it.
	Create(name string) (io.Writer, error)
	// Finish makes the files durable and ready for Publish.
	Finish() error
	// LocalPath returns where a finished file is on this machine, or "" if it is on S3.
	LocalPath(name string) string
	// Discard drops the files.
	Discard()
}

// NewAttempt prepares to store an attempt's files in a folder that has been
// opened. It calls wait, from any goroutine, to report that a file has grown.
func NewAttempt(ctx context.Context, folder staging.Folder, attempt id.Attempt, wait blob.Wait) Attempt {
	return committerFor(folder).newAttempt(ctx, attempt, wait)
}

// Publish makes the files of the winning attempts appear as the output. The
// winners may belong to any number of stages. Every call for one job must name
// the same winners, until one returns a [*LostOutputError]. Later calls replace
// the lost winners, and any others, and must name at least one attempt that is
// newer than all the earlier winners. Calls may overlap.
func Publish(ctx context.Context, area staging.Area, winners []id.Attempt) error {
	folder, err := area.Folder()
	if err != nil {
		return err
	}
	return area.Explain(committerFor(folder).publish(ctx, winners))
}

// Settle stops every attempt from publishing, and reports whether one already
// has. Cleanup erases the answer, so the caller records it first.
func Settle(ctx context.Context, area staging.Area) (published bool, err error) {
	folder, err := area.Folder()
	if err != nil {
		return false, err
	}
	return committerFor(folder).settle(ctx)
}

// Cleanup removes the staging folder and, unless the output was published,
// whatever else the job made.
func Cleanup(ctx context.Context, area staging.Area, published bool) error {
	folder, err := area.Folder()
	if err != nil {
		return err
	}
	return committerFor(folder).cleanup(ctx, published)
}

// Done reports whether output is the complete output of some job.
func Done(ctx context.Context, output string) (bool, error) {
	return exists(ctx, blob.Join(output, SuccessName))
}

// IdentityOf returns the [staging.Area.Identity] of the job that made an output. That
// is empty if it was not recorded, as on a file system without extended attributes.
func IdentityOf(ctx context.Context, output string) string {
	success := blob.Join(output, SuccessName)
	if blob.IsS3(output) {
		identity, _ := blob.S3{}.LabelOf(ctx, success)
		return identity
	}
	identity := make([]byte, 256)
	n, _ := unix.Getxattr(success, identityAttribute, identity)
	return string(identity[:max(n, 0)])
}

func exists(ctx context.Context, location string) (bool, error) {
	_, err := blob.Stat(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func errExists(output string) error {
	return fmt.Errorf("%w: %s; remove it, or choose another", ErrOutputExists, output)
}

func errNotAnOutput(output string) error {
	return fmt.Errorf("%w: %s is not a folder with a %s file, so --overwrite doesn't take it for an earlier job's output; remove it, or choose another",
		ErrOutputExists, output, SuccessName)
}

func errSameName(name string) error {
	return fmt.Errorf("%w: two tasks both wrote the output file %s; give each task's files their own names", staging.ErrDamaged, name)
}

// parallelism is a variable so that tests can crash between two files.
var parallelism = blob.ParallelRequests

func inParallel(n int, f func(i int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelism)
	for i := 0; i < n && failed.Err() == nil; i++ {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}

// step is called between the steps of publishing. Tests replace it, to crash or hang there.
var step = func(string) {}
