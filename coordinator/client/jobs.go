package client

import (
	"cmp"
	"context"
	"errors"
	"io"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Refusal is the leader's answer that a request can't be met. Unlike other
// errors, it proves that the request changed nothing.
type Refusal struct {
	Code    connect.Code
	Message string
}

func (r *Refusal) Error() string { return r.Message }

func asRefusal(err error) error {
	if failure, ok := errors.AsType[*connect.Error](err); ok && connect.IsWireError(err) && !errors.Is(err, ErrNoLeader) &&
		failure.Code() != connect.CodeDeadlineExceeded && failure.Code() != connect.CodeCanceled && failure.Code() != connect.CodeUnavailable {
		return &Refusal{Code: failure.Code(), Message: failure.Message()}
	}
	return err
}

// call makes one request to whichever node leads.
func call[Reply any](ctx context.Context, c *Client, f func(context.Context, *Leader) (Reply, error)) (reply Reply, err error) {
	err = c.OnLeader(ctx, func(ctx context.Context, leader *Leader) error {
		reply, err = f(ctx, leader)
		return err
	})
	return reply, asRefusal(err)
}

// Cluster waits for a leader and returns the id of its cluster.
func (c *Client) Cluster(ctx context.Context) (id.Cluster, error) {
	return call(ctx, c, func(_ context.Context, l *Leader) (id.Cluster, error) { return l.Cluster, nil })
}

// Submit returns once the job is in the log. After an error that is no Refusal
// the job may or may not exist, and submitting it again is safe.
func (c *Client) Submit(ctx context.Context, spec *wire.JobSpec) (*wire.JobStatus, error) {
	return call(ctx, c, func(ctx context.Context, l *Leader) (*wire.JobStatus, error) {
		return l.Jobs.Submit(ctx, spec)
	})
}

// Job returns a job's status. Here and below, a unique prefix of an id is enough.
func (c *Client) Job(ctx context.Context, job id.Job) (*wire.JobStatus, error) {
	return call(ctx, c, func(ctx context.Context, l *Leader) (*wire.JobStatus, error) {
		return l.Jobs.GetJob(ctx, &wire.JobRequest{Job: string(job)})
	})
}

// Cancel stops a job, unless it has ended or begun to commit.
func (c *Client) Cancel(ctx context.Context, job id.Job) (*wire.JobStatus, error) {
	return call(ctx, c, func(ctx context.Context, l *Leader) (*wire.JobStatus, error) {
		return l.Jobs.Cancel(ctx, &wire.JobRequest{Job: string(job)})
	})
}

// Jobs returns the newest jobs, or all of them if limit is 0.
func (c *Client) Jobs(ctx context.Context, limit uint32) ([]*wire.JobStatus, error) {
	list, err := c.FindJobs(ctx, &wire.ListJobsRequest{Limit: limit})
	return list.GetJobs(), err
}

// FindJobs returns the jobs that a request chooses, newest first.
func (c *Client) FindJobs(ctx context.Context, request *wire.ListJobsRequest) (*wire.JobList, error) {
	return call(ctx, c, func(ctx context.Context, l *Leader) (*wire.JobList, error) { return l.Jobs.ListJobs(ctx, request) })
}

// Workers returns the workers that the log knows.
func (c *Client) Workers(ctx context.Context) ([]*wire.WorkerStatus, error) {
	list, err := call(ctx, c, func(ctx context.Context, l *Leader) (*wire.WorkerList, error) {
		return l.Jobs.ListWorkers(ctx, &wire.ListWorkersRequest{})
	})
	return list.GetWorkers(), err
}

// againPerPage keeps a request for attempts within wire.MaxSpecBytes.
const againPerPage = 4096

// Attempts returns all of a job's attempts that come after the given one, in
// order. To follow a job cheaply, name in again the earlier ones that had not
// ended; they come too.
func (c *Client) Attempts(ctx context.Context, job id.Job, after id.Attempt, again ...id.Attempt) (*wire.AttemptList, error) {
	var attempts []*wire.Attempt
	for next := uint32(after); ; {
		request := &wire.ListAttemptsRequest{Job: string(job), After: next}
		for ; len(again) > 0 && len(request.Again) < againPerPage; again = again[1:] {
			request.Again = append(request.Again, uint32(again[0]))
		}
		page, err := call(ctx, c, func(ctx context.Context, l *Leader) (*wire.AttemptList, error) {
			return l.Jobs.ListAttempts(ctx, request)
		})
		if err != nil {
			return nil, err
		}
		attempts = append(attempts, page.GetAttempts()...)
		if !page.GetMore() && len(again) == 0 {
			page.Attempts = attempts
			return page, nil
		}
		if len(attempts) > 0 {
			next = max(next, attempts[len(attempts)-1].GetId())
		}
	}
}

// Log returns what an attempt wrote to stderr, from the worker that ran it.
func (c *Client) Log(ctx context.Context, job id.Job, attempt id.Attempt) ([]byte, error) {
	return c.getLog(ctx, &wire.LogRequest{Job: string(job), Attempt: uint32(attempt)})
}

// Profile returns an ended attempt's CPU profile, or nothing if it left none.
func (c *Client) Profile(ctx context.Context, job id.Job, attempt id.Attempt) ([]byte, error) {
	return c.getLog(ctx, &wire.LogRequest{Job: string(job), Attempt: uint32(attempt), Profile: true})
}

func (c *Client) getLog(ctx context.Context, request *wire.LogRequest) ([]byte, error) {
	log, err := call(ctx, c, func(ctx context.Context, l *Leader) (*wire.AttemptLog, error) { return l.Jobs.GetLog(ctx, request) })
	return log.GetText(), err
}

// cleanupPatienceMS is how long Wait gives a job that has ended to be cleaned up.
// The outcome is already known, and the cluster goes on trying without the client.
const cleanupPatienceMS = 5000

// Wait returns a job's status once it has ended and been cleaned up, or has ended
// and its clean-up is slow or has no worker. It keeps waiting through any loss of
// the leader. If seen is not nil, Wait calls it with each status.
func (c *Client) Wait(ctx context.Context, job id.Job, seen func(*wire.JobStatus)) (status *wire.JobStatus, err error) {
	err = c.onLeader(ctx, 0, func(ctx context.Context, l *Leader) error {
		stream, err := l.Jobs.WatchJob(ctx, &wire.JobRequest{Job: string(job)})
		if err != nil {
			return err
		}
		defer stream.Close()
		for stream.Receive() {
			status = stream.Msg()
			job = id.Job(status.GetSpec().GetId())
			if seen != nil {
				seen(status)
			}
			cleanupDelayed := status.GetWorkers() == 0 || status.GetNowMs()-status.GetEndedMs() >= cleanupPatienceMS
			if status.GetPhase() == wire.Phase_PHASE_DONE || (status.GetState().Ended() && cleanupDelayed) {
				return nil
			}
		}
		return cmp.Or[error](stream.Err(), connect.NewError(connect.CodeUnavailable, io.EOF))
	})
	return status, asRefusal(err)
}
