package main

import (
	"context"
	"fmt"

	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// follow shows a job's progress until it has ended.
func (a *app) follow(ctx context.Context, c *client.Client, job id.Job) (*wire.JobStatus, error) {
	progress := report.NewProgress(a.stderr)
	defer progress.Close()
	return c.Wait(ctx, job, progress.Update)
}

// conclude prints an ended job's result, and fails unless the job succeeded.
func (a *app) conclude(_ context.Context, _ *client.Client, status *wire.JobStatus) error {
	if a.json {
		if err := report.JobJSON(a.stdout, status); err != nil {
			return err
		}
	}
	switch status.GetState() {
	case wire.JobState_JOB_STATE_SUCCEEDED:
		if !a.json {
			report.Summary(a.stdout, status, nil)
		}
		return nil
	case wire.JobState_JOB_STATE_CANCELLED:
		return fmt.Errorf("job %s was cancelled", status.GetSpec().GetId())
	default:
		return fmt.Errorf("job %s failed: %s", status.GetSpec().GetId(), status.GetFailure())
	}
}
