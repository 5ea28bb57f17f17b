package sweep

import (
	"context"
	"errors"
	"time"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/kept"
	"github.com/raftmr/raftmr/internal/staging"
)

// TakeOver ends the unfinished jobs that write this very output, for a run that resumes
// them. Unlike Beside, it doesn't spare those that it can't judge: their cluster or
// host may be lost for good, and only one job can publish the output anyway. Works is
// what is kept for the output, and the other arguments are as in Beside.
//
// A run without a cluster that is certainly alive is left to end by itself. TakeOver
// calls waiting, and waits for that.
func TakeOver(ctx context.Context, output string, cluster id.Cluster, live func(context.Context, id.Job) (bool, error), works []*kept.Work, waiting func(id.Job)) (err error) {
	s := newSweeper(output, cluster, live)
	end := func(ctx context.Context, area staging.Area, renewed time.Time) error {
		_, wrapper := blob.Split(area.Wrapper())
		owner, job, ok := staging.ParseWrapper(wrapper)
		if !ok || area.Output != output {
			return nil
		}
		if owner == cluster {
			if abandoned, err := s.abandoned(ctx, wrapper, renewed); !abandoned {
				return err
			}
		} else if lease := area.Path(staging.LeaseName); owner == staging.Embedded && !blob.IsS3(output) && staging.LeaseLocked(lease) {
			waiting(job)
			if err := awaitRelease(ctx, lease); err != nil {
				return err
			}
		}
		_, err := kept.Abandon(ctx, area, true)
		return err
	}
	if blob.IsS3(output) { // A job with no checkpoints may still hold the output's claim.
		return s.forEachLease(ctx, func(string) bool { return true }, end)
	}
	for _, work := range works {
		if work.Unfinished {
			err = errors.Join(err, end(ctx, work.Area, work.Submitted))
		}
	}
	return err
}

// awaitRelease polls, because a wait for a lock could not be interrupted.
func awaitRelease(ctx context.Context, lease string) error {
	for staging.LeaseLocked(lease) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}
