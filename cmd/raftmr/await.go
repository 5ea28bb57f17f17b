package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/raftmr/raftmr/cmd/internal/diagnose"
	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// diagnosisTimeout bounds how long a finished job's summary waits for its attempts.
const diagnosisTimeout = 3 * time.Second

// follow shows a job's progress until it has ended. If wanted ends first, it
// cancels the job and goes on until that is done.
func (a *app) follow(ctx, wanted context.Context, c *client.Client, job id.Job) (*wire.JobStatus, error) {
	progress := report.NewProgress(a.stderr, func() error { return c.Survey(ctx).Problem })
	defer progress.Close()
	defer context.AfterFunc(wanted, func() {
		progress.Notice("Cancelling the job. Interrupt again to leave without waiting.")
		_, err := c.Cancel(ctx, job)
		// The wait outlasts any lack of a leader, so the cancelling must too.
		for errors.Is(err, client.ErrNoLeader) || errors.Is(err, client.ErrUnreachable) {
			_, err = c.Cancel(ctx, job)
		}
		if err != nil && ctx.Err() == nil {
			progress.Notice("Not cancelled: " + err.Error())
		}
	})()
	status, err := c.Wait(ctx, job, progress.Update)
	if errors.Is(err, client.ErrClusterChanged) {
		err = fmt.Errorf("%w; `raftmr job show %s` says what became of the job", err, job)
	}
	return status, err
}

// await follows a job that this command did not submit, and prints its result.
// If waiting ends first, the job goes on.
func (a *app) await(ctx, waiting context.Context, c *client.Client, job id.Job) error {
	status, err := a.follow(waiting, ctx, c, job)
	if waiting.Err() != nil {
		return fmt.Errorf("stopped waiting, and the job goes on; `raftmr job cancel %s` ends it", job)
	} else if err != nil {
		return err
	}
	return a.conclude(ctx, c, status)
}

// conclude prints an ended job's result, and fails unless the job succeeded.
func (a *app) conclude(ctx context.Context, c *client.Client, status *wire.JobStatus) error {
	job := id.Job(status.GetSpec().GetId())
	ctx, cancel := context.WithTimeout(ctx, diagnosisTimeout)
	defer cancel()
	// The outcome stands without a diagnosis, so an error here only leaves that out.
	history, _ := c.Attempts(ctx, job, 0)
	findings := diagnose.Job(status, history.GetAttempts())
	if a.json {
		if err := report.JSON(a.stdout, report.NewDetails(status, history.GetLeaderChanges(), findings)); err != nil {
			return err
		}
	}
	switch {
	case status.GetState() == wire.JobState_JOB_STATE_SUCCEEDED:
		if !a.json {
			report.Summary(a.stdout, status, findings)
		}
		return nil
	case status.GetState() == wire.JobState_JOB_STATE_CANCELLED:
		return fmt.Errorf("job %s was cancelled", job)
	case len(a.cluster) > 0 && status.GetFailedAttempt() != 0:
		return fmt.Errorf("job %s failed: %s\n%s", job, status.GetFailure(), report.LogsHint(job))
	default:
		return fmt.Errorf("job %s failed: %s", job, status.GetFailure())
	}
}
