// Package sweep removes the staging folders that dead clients have left behind. Their
// checkpoints are then kept or discarded, as those of any job that has failed.
package sweep

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/commit"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/kept"
	"github.com/raftmr/raftmr/internal/staging"
)

// submitGrace is longer than a submission can be on its way to the leader, in
// case a client sent one just before it died.
const submitGrace = time.Minute

// Beside removes the abandoned staging folders that are beside output. Live
// reports whether the cluster has a job and has not yet finished with it.
// A run without a cluster passes an empty cluster, and live is never called.
//
// A folder stays if it might still be needed: if its job is live, if it belongs
// to another cluster, or if its client still holds the lease.
func Beside(ctx context.Context, output string, cluster id.Cluster, live func(context.Context, id.Job) (bool, error)) error {
	s := newSweeper(output, cluster, live)
	if blob.IsS3(output) {
		return s.forEachLease(ctx, s.canJudge, s.sweepLease)
	}
	names, err := staging.OwnWrappers(s.parent)
	for _, name := range names {
		if s.canJudge(name) {
			err = errors.Join(err, s.sweepWrapper(ctx, name))
		}
	}
	return err
}

type sweeper struct {
	output, parent string
	cluster        id.Cluster
	live           func(context.Context, id.Job) (bool, error)
}

func newSweeper(output string, cluster id.Cluster, live func(context.Context, id.Job) (bool, error)) sweeper {
	parent, _ := blob.Split(output)
	return sweeper{output, parent, cluster, live}
}

// canJudge reports whether name is a staging folder's wrapper, and this client can
// find out whether its job is still running.
func (s sweeper) canJudge(name string) bool {
	cluster, _, ok := staging.ParseWrapper(name)
	return ok && (cluster == staging.Embedded || cluster == s.cluster)
}

// abandoned reports whether a staging folder whose lease has ended can be removed.
func (s sweeper) abandoned(ctx context.Context, wrapper string, renewed time.Time) (bool, error) {
	cluster, job, _ := staging.ParseWrapper(wrapper)
	if cluster == staging.Embedded {
		return true, nil
	}
	if time.Since(renewed) < submitGrace {
		return false, nil
	}
	live, err := s.live(ctx, job)
	return !live && err == nil, err
}

func (s sweeper) sweepWrapper(ctx context.Context, name string) error {
	wrapper := filepath.Join(s.parent, name)
	stat, err := os.Lstat(wrapper)
	if err != nil {
		return nil // Its job has just ended.
	}
	entries, err := os.ReadDir(wrapper)
	for _, entry := range entries {
		secret, trashed := staging.ParseEntry(entry)
		if secret == "" {
			continue
		}
		// The dead job's own output is unknown, but it has the same parent as this one.
		area := staging.Area{Staging: filepath.Join(wrapper, secret), Output: s.output}
		if !trashed {
			held, renewed, err := staging.LeaseHeld(area.Path(staging.LeaseName))
			if errors.Is(err, fs.ErrNotExist) { // Its client died before taking the lease, or is about to take it.
				renewed = stat.ModTime()
				held = time.Since(renewed) < submitGrace
			}
			if held {
				return nil
			}
			if abandoned, err := s.abandoned(ctx, name, renewed); !abandoned {
				return err
			}
		}
		err = errors.Join(err, finish(ctx, area))
	}
	_ = syscall.Rmdir(wrapper)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// finish keeps the parent folders, which this run's output needs.
func finish(ctx context.Context, area staging.Area) error {
	_, err := kept.Finish(ctx, area, true)
	return err
}

// forEachLease visits the staging folders on S3 that are in the wanted wrappers.
func (s sweeper) forEachLease(ctx context.Context, wanted func(wrapper string) bool, visit func(context.Context, staging.Area, time.Time) error) error {
	var leases []blob.Info
	err := blob.S3{}.List(ctx, s.parent, staging.WrapperPrefix, func(path string, object blob.Info) error {
		if names := strings.Split(path, "/"); len(names) == 3 && wanted(names[0]) && names[2] == staging.LeaseName {
			leases = append(leases, object)
		}
		return nil
	})
	for _, object := range leases {
		lease, leaseErr := staging.GetJSON[staging.BucketLease](ctx, object)
		if leaseErr == nil {
			folder, _ := blob.Split(object.Location)
			leaseErr = visit(ctx, staging.Area{Staging: folder, Output: lease.Output}, lease.Renewed)
		}
		if !errors.Is(leaseErr, fs.ErrNotExist) {
			err = errors.Join(err, leaseErr)
		}
	}
	return err
}

func (s sweeper) sweepLease(ctx context.Context, area staging.Area, renewed time.Time) error {
	if time.Since(renewed) < staging.LeaseTerm {
		// A job that died while it replaced this very output must not block it until its lease ends.
		if area.Output == s.output {
			return commit.Recover(ctx, area)
		}
		return nil
	}
	_, wrapper := blob.Split(area.Wrapper())
	if abandoned, err := s.abandoned(ctx, wrapper, renewed); !abandoned {
		return err
	}
	return finish(ctx, area)
}
