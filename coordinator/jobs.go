package coordinator

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/coordinator/dispatch"
	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// jobs is the service that clients call.
type jobs struct{ *Coordinator }

var refusalCodes = map[fsm.Reason]connect.Code{
	fsm.NotFound: connect.CodeNotFound,
	fsm.Conflict: connect.CodeAlreadyExists,
	fsm.Full:     connect.CodeResourceExhausted,
	fsm.TooLate:  connect.CodeFailedPrecondition,
}

// query confirms that this node still leads, and then answers a call from its state.
func query[Reply any](ctx context.Context, c *Coordinator, f func(*leader, *fsm.State) (*Reply, error)) (reply *Reply, err error) {
	l, err := c.leading(ctx)
	if err != nil {
		return nil, err
	}
	if l.term.Verify(ctx) != nil {
		return nil, errDeposed()
	}
	l.locked(func(state *fsm.State) { reply, err = f(l, state) })
	return reply, err
}

// queryJob is query for a call about one job.
func queryJob[Reply any](ctx context.Context, c *Coordinator, prefix string, f func(*leader, *fsm.State, *fsm.Job) (*Reply, error)) (*Reply, error) {
	return query(ctx, c, func(l *leader, state *fsm.State) (*Reply, error) {
		job, err := findJob(state, prefix)
		if err != nil {
			return nil, err
		}
		return f(l, state, job)
	})
}

func findJob(state *fsm.State, prefix string) (*fsm.Job, error) {
	found := state.Job(id.Job(prefix))
	if found != nil {
		return found, nil
	}
	for _, job := range state.Jobs() {
		if prefix == "" || !strings.HasPrefix(string(job.ID()), prefix) {
			continue
		}
		if found != nil {
			return nil, connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("both %s and %s start with %q; give more of the id", found.ID(), job.ID(), prefix))
		}
		found = job
	}
	if found == nil {
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("there is no job %q; `raftmr job list` shows the last %d", prefix, fsm.KeptJobs))
	}
	return found, nil
}

// change logs a client's command, and returns the job's status after it.
func (j jobs) change(ctx context.Context, job id.Job, command *wire.Command) (*wire.JobStatus, error) {
	l, err := j.leading(ctx)
	if err != nil {
		return nil, err
	}
	var status *wire.JobStatus
	var refusal *fsm.Refusal
	err = l.propose(ctx, command, func(state *fsm.State, refused *fsm.Refusal) {
		if refusal = refused; state.Job(job) != nil {
			status = l.status(state, state.Job(job))
		}
		l.passMilestone(job)
	})
	switch {
	case err != nil:
		return nil, err
	case refusal != nil:
		return nil, connect.NewError(refusalCodes[refusal.Reason], refusal)
	default:
		return status, nil
	}
}

func (j jobs) Submit(ctx context.Context, spec *wire.JobSpec) (*wire.JobStatus, error) {
	if !id.Job(spec.GetId()).Valid() || spec.GetOutput() == "" || spec.GetStaging() == "" {
		return nil, connect.NewError(connect.CodeInvalidArgument, errors.New("a job needs an id of 16 hexadecimal digits, an output and a staging folder"))
	}
	return j.change(ctx, id.Job(spec.GetId()), &wire.Command{Kind: &wire.Command_Submit{Submit: spec}})
}

func (j jobs) Cancel(ctx context.Context, request *wire.JobRequest) (*wire.JobStatus, error) {
	status, err := j.GetJob(ctx, request)
	if err != nil {
		return nil, err
	}
	end := &wire.EndJob{Job: status.GetSpec().GetId(), State: wire.JobState_JOB_STATE_CANCELLED}
	return j.change(ctx, id.Job(end.GetJob()), &wire.Command{Kind: &wire.Command_EndJob{EndJob: end}})
}

func (j jobs) GetJob(ctx context.Context, request *wire.JobRequest) (*wire.JobStatus, error) {
	return queryJob(ctx, j.Coordinator, request.GetJob(), func(l *leader, state *fsm.State, job *fsm.Job) (*wire.JobStatus, error) {
		return l.status(state, job), nil
	})
}

func (j jobs) WatchJob(ctx context.Context, request *wire.JobRequest, stream *connect.ServerStream[wire.JobStatus]) error {
	first, err := j.GetJob(ctx, request)
	if err != nil {
		return err
	}
	l, err := j.leading(ctx)
	if err != nil {
		return err
	}
	ticker := time.NewTicker(dispatch.Tick)
	defer ticker.Stop()
	for sent := (&wire.JobStatus{}); ; {
		status, milestone := l.watch(id.Job(first.GetSpec().GetId()))
		if status == nil {
			return errDeposed()
		}
		// A status in which only the time has changed is sent once a second.
		stale := status.GetNowMs()-sent.GetNowMs() >= time.Second.Milliseconds()
		then := proto.CloneOf(sent)
		if then.NowMs = status.GetNowMs(); stale || !proto.Equal(status, then) {
			if err := stream.Send(status); err != nil || status.GetPhase() == wire.Phase_PHASE_DONE {
				return err
			}
			sent = status
		}
		select {
		case <-milestone:
		case <-ticker.C:
		case <-l.ctx.Done():
			return errDeposed()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// watch returns a job's status, or nil if it has left the history, and a
// channel that closes at its next milestone.
func (l *leader) watch(name id.Job) (status *wire.JobStatus, milestone chan struct{}) {
	l.locked(func(state *fsm.State) {
		job := state.Job(name)
		if job == nil {
			return
		}
		if status = l.status(state, job); l.milestones[name] == nil && job.GetPhase() != wire.Phase_PHASE_DONE {
			l.milestones[name] = make(chan struct{})
		}
		milestone = l.milestones[name]
	})
	return status, milestone
}
