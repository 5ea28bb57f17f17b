package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// One of these is in the error of Wait and Watch when a job has ended without success.
var (
	ErrFailed    = errors.New("failed")
	ErrCancelled = errors.New("was cancelled")
)

// Status returns a job's status now. Here and in Wait, Watch and Cancel, an id
// may be cut to any start that no other job shares.
func (c *Client) Status(ctx context.Context, job string) (Status, error) {
	if job == DoneID {
		return doneStatus(nil), nil
	}
	return c.call(ctx, func(ctx context.Context, conn *connection) (Status, error) {
		status, err := conn.Job(ctx, id.Job(job))
		return newStatus(status), err
	})
}

// Cancel stops a job, unless it has ended or has begun to commit its output. It
// returns before the job has been cleaned up; Wait waits for that.
func (c *Client) Cancel(ctx context.Context, job string) (Status, error) {
	return c.call(ctx, func(ctx context.Context, conn *connection) (Status, error) {
		status, err := conn.Cancel(ctx, id.Job(job))
		return newStatus(status), err
	})
}

// Wait returns a job's last status once it has ended. The error is nil only if
// the job succeeded. Wait outlasts any loss of the cluster's leader. If the
// context ends first, the job goes on.
func (c *Client) Wait(ctx context.Context, job string) (Status, error) {
	return c.Watch(ctx, job, func(Status) {})
}

// Watch is Wait, but also passes each status on the way to seen, which must not call Close.
func (c *Client) Watch(ctx context.Context, job string, seen func(Status)) (Status, error) {
	if job == DoneID {
		return doneStatus(nil), nil
	}
	status, err := c.call(ctx, func(ctx context.Context, conn *connection) (Status, error) {
		last, err := conn.Wait(ctx, id.Job(job), func(status *wire.JobStatus) { seen(newStatus(status)) })
		if err != nil {
			return newStatus(last), err
		}
		return c.finish(ctx, conn, newStatus(last))
	})
	switch {
	case err != nil:
		return status, err
	case status.State == Failed:
		return status, fmt.Errorf("job %s %w: %s", status.ID, ErrFailed, status.Failure)
	case status.State == Cancelled:
		return status, fmt.Errorf("job %s %w", status.ID, ErrCancelled)
	}
	return status, nil
}

// finish does the submitter's part for a job that has ended, if this client submitted it.
func (c *Client) finish(ctx context.Context, conn *connection, status Status) (Status, error) {
	c.mu.Lock()
	job := c.submitted[status.ID]
	delete(c.submitted, status.ID)
	c.mu.Unlock()
	if job == nil {
		return status, nil
	}
	var skipped atomic.Bool
	var left atomic.Pointer[wire.KeptWork]
	state := status.State
	cleanupErr := whileAnswering(job.logged.GetOutput(), func() error {
		summary, err := job.finish(ctx, state)
		left.Store(summary.Wire())
		if state == Failed {
			// A run on another cluster, or without one, may have published the output first.
			done, _ := job.skippable(ctx)
			skipped.Store(done)
		}
		return err
	})
	if skipped.Load() {
		status = doneStatus(job.logged)
	} else if work := left.Load(); work != nil { // No worker may have been left to clean up.
		status.wire.Kept = work
		status = newStatus(status.wire)
	}
	status.CleanupErr = cleanupErr
	if job.profileFolder != "" {
		note, err := job.saveProfile(ctx, conn)
		if err != nil { // The job's outcome stands.
			note = fmt.Sprintf("no CPU profile was saved: %v", err)
		}
		status.addNotes(note)
	}
	if job.spec.Output != Stdio || state != Succeeded {
		return status, nil
	}
	notes, err := job.printOutput(ctx)
	status.wire.Spec.Output, status.Output = Stdio, Stdio
	status.addNotes(notes...)
	if err != nil {
		return status, fmt.Errorf("printing the output of job %s: %w", status.ID, err)
	}
	return status, nil
}
