package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/raftmr/raftmr/client"
	"github.com/raftmr/raftmr/cmd/internal/diagnose"
	"github.com/raftmr/raftmr/cmd/internal/report"
	coordinators "github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/clientwire"
	"github.com/raftmr/raftmr/internal/id"
)

// diagnosisTimeout bounds how long a finished job's summary waits for its attempts.
const diagnosisTimeout = 3 * time.Second

// follow shows a job's progress until it has ended. If wanted ends first, it
// cancels the job and goes on until that is done. The job's own failure is no error here.
func (a *app) follow(ctx, wanted context.Context, c *client.Client, job string) (client.Status, error) {
	cluster, progress := clientwire.Connection(c), a.progress
	progress.Start(a.hintFlags(), func() error { return cluster.Survey(ctx).Problem })
	defer progress.Close()
	defer context.AfterFunc(wanted, func() {
		progress.Notice("Cancelling the job. Interrupt again to leave without waiting.")
		_, err := c.Cancel(ctx, job)
		// Watch keeps waiting while there is no leader, so the cancellation must keep trying too.
		for errors.Is(err, coordinators.ErrNoLeader) || errors.Is(err, coordinators.ErrUnreachable) {
			_, err = c.Cancel(ctx, job)
		}
		if err != nil && ctx.Err() == nil {
			progress.Notice("Not cancelled: " + err.Error())
		}
	})()
	status, err := c.Watch(ctx, job, func(status client.Status) { progress.Update(clientwire.Status(status)) })
	if errors.Is(err, client.ErrFailed) || errors.Is(err, client.ErrCancelled) {
		return status, nil
	}
	if errors.Is(err, coordinators.ErrClusterChanged) {
		err = fmt.Errorf("%w; `raftmr job show %s` says what became of the job", err, job)
	}
	return status, err
}

// await follows a job that this command did not submit, and prints its result.
// If waiting ends first, the job goes on.
func (a *app) await(ctx, waiting context.Context, c *client.Client, job string) error {
	status, err := a.follow(waiting, ctx, c, job)
	if waiting.Err() != nil {
		return fmt.Errorf("stopped waiting, and the job goes on; `raftmr job cancel %s` ends it", job)
	} else if err != nil {
		return err
	}
	return a.conclude(ctx, c, status)
}

// conclude prints an ended job's result, and fails unless the job succeeded.
func (a *app) conclude(ctx context.Context, c *client.Client, ended client.Status) error {
	job, status := id.Job(ended.ID), clientwire.Status(ended)
	ctx, cancel := context.WithTimeout(ctx, diagnosisTimeout)
	defer cancel()
	// If the attempts can't be fetched, the result is printed without a diagnosis.
	history, _ := clientwire.Connection(c).Attempts(ctx, job, 0)
	findings := diagnose.Job(status, history)
	if a.json {
		if err := report.JSON(a.stdout, report.NewDetails(status, history.GetLeaderChanges(), findings)); err != nil {
			return err
		}
	}
	advice := report.KeptAdvice(a.stderr, status)
	switch {
	case ended.State == client.Succeeded:
		if !a.json {
			report.Summary(a.stdout, status, findings)
		}
		return nil
	case ended.State == client.Cancelled:
		return fmt.Errorf("job %s was cancelled%s", job, advice)
	case len(a.cluster) > 0 && status.GetFailedAttempt() != 0:
		return fmt.Errorf("job %s failed: %s\n%s%s", job, status.GetFailure(), report.LogsHint(job), advice)
	default:
		return fmt.Errorf("job %s failed: %s%s", job, status.GetFailure(), advice)
	}
}
