package staging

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
	"github.com/raftmr/raftmr/internal/id"
)

// submitGrace outlasts a submission that a client sent just before it died.
const submitGrace = time.Minute

// Sweep removes staging that dead clients and dead embedded runs left beside
// output. Live reports whether the cluster has a job and has not yet finished
// with it; an embedded run passes no cluster and a nil function.
//
// Sweep leaves whatever might still be needed: a live job's staging, another
// cluster's, and that of a client that still holds its lease.
func Sweep(ctx context.Context, output string, cluster id.Cluster, live func(context.Context, id.Job) (bool, error)) error {
	s := sweeper{cluster: cluster, live: live}
	s.parent, _ = blob.Split(output)
	if blob.IsS3(output) {
		return s.sweepBucket(ctx)
	}
	dir, err := os.Open(s.parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	for _, name := range names {
		if s.concerns(name) {
			err = errors.Join(err, s.sweepShell(ctx, name))
		}
	}
	return err
}

type sweeper struct {
	parent  string
	cluster id.Cluster
	live    func(context.Context, id.Job) (bool, error)
}

func (s sweeper) concerns(shell string) bool {
	match := shellPattern.FindStringSubmatch(shell)
	return match != nil && (id.Cluster(match[1]) == embedded || id.Cluster(match[1]) == s.cluster && s.live != nil)
}

// abandoned judges staging whose lease has ended.
func (s sweeper) abandoned(ctx context.Context, shell string, renewed time.Time) (bool, error) {
	match := shellPattern.FindStringSubmatch(shell)
	if id.Cluster(match[1]) == embedded {
		return true, nil
	}
	if time.Since(renewed) < submitGrace {
		return false, nil
	}
	live, err := s.live(ctx, id.Job(match[2]))
	return !live && err == nil, err
}

func (s sweeper) sweepShell(ctx context.Context, name string) error {
	shell := filepath.Join(s.parent, name)
	stat, err := os.Lstat(shell)
	if err != nil || !stat.IsDir() || ownerOf(stat) != os.Geteuid() {
		return nil // Another user's staging is theirs to sweep.
	}
	entries, err := os.ReadDir(shell)
	for _, entry := range entries {
		secret, trashed := strings.CutSuffix(entry.Name(), trashSuffix)
		if !entry.IsDir() || !secretPattern.MatchString(secret) {
			continue
		}
		l := local{Area: Area{Staging: filepath.Join(shell, secret)}}
		if !trashed {
			held, renewed, err := leaseHeld(l.path(leaseName))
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
		// As if published, which spares the parents: this run's output goes there.
		err = errors.Join(err, l.cleanup(ctx, true))
	}
	_ = syscall.Rmdir(shell)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s sweeper) sweepBucket(ctx context.Context) error {
	var leases []blob.Info
	err := blob.S3{}.List(ctx, s.parent, ".raftmr-", func(path string, object blob.Info) error {
		if shell, _, _ := strings.Cut(path, "/"); s.concerns(shell) && strings.HasSuffix(path, "/"+leaseName) {
			leases = append(leases, object)
		}
		return nil
	})
	for _, lease := range leases {
		if sweepErr := s.sweepLease(ctx, lease); !errors.Is(sweepErr, fs.ErrNotExist) {
			err = errors.Join(err, sweepErr)
		}
	}
	return err
}

func (s sweeper) sweepLease(ctx context.Context, object blob.Info) error {
	lease, err := getJSON[bucketLease](ctx, object)
	if err != nil || time.Since(lease.Renewed) < leaseTerm {
		return err
	}
	area := Area{Output: lease.Output}
	area.Staging, _ = blob.Split(object.Location)
	_, shell := blob.Split(area.shell())
	if !s.concerns(shell) {
		return nil
	}
	if abandoned, err := s.abandoned(ctx, shell, lease.Renewed); !abandoned {
		return err
	}
	return area.Cleanup(ctx, false)
}
