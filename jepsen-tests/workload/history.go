package workload

import (
	"context"
	"errors"
	"time"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Action is what a client asked for.
type Action string

// The actions in a history.
const (
	Submit Action = "submit"
	Cancel Action = "cancel"
	Read   Action = "read"
)

// Answer is what it was told.
type Answer string

// The answers. After Unknown, the action may take effect at any later time.
const (
	OK       Answer = "ok"
	Unknown  Answer = "unknown"
	NotFound Answer = "not found"
	Conflict Answer = "conflict"
	TooLate  Answer = "too late"
)

// Progress is how far a job was seen to be.
type Progress struct {
	State wire.JobState
	Phase wire.Phase
	// Ended counts the attempts that have run and ended in the job's stages. It may
	// fall with a new Epoch, which can take stages out of the job. Running attempts
	// are left out, because one that only reads a checkpoint stops counting when it ends.
	Epoch, Ended uint32
}

// Operation is one call, timed from the start of the workload.
type Operation struct {
	Client         string
	Action         Action
	Output         string
	Contender, Run int
	Call, Return   time.Duration
	Answer         Answer
	// Seen is what a Read showed.
	Seen Progress
}

// Concerns reports whether the call was about this job.
func (op Operation) Concerns(job *Job) bool {
	return op.Output == job.Output && op.Contender == job.Contender && op.Run == job.Run
}

// Record is all that the clients saw.
type Record struct {
	Jobs    []*Job
	Series  []*Series
	History []Operation
	// Attempts holds the attempts that were listed while their jobs ran.
	Attempts map[id.Job][]*wire.Attempt `json:"-"`
	// FirstSight holds each output's files as they were when it appeared.
	FirstSight map[string]Files `json:"-"`
}

func (w *Workload) begin(who string, action Action, job *Job) Operation {
	return Operation{Client: who, Action: action, Output: job.Output, Contender: job.Contender, Run: job.Run, Call: w.Elapsed()}
}

// end logs an operation. A read that got no answer says nothing.
func (w *Workload) end(op Operation, answer Answer) {
	op.Return, op.Answer = w.Elapsed(), answer
	w.mu.Lock()
	defer w.mu.Unlock()
	if op.Action != Read || answer != Unknown {
		w.record.History = append(w.record.History, op)
	}
}

// call logs a call to the API. The status that a change returns may be from a
// retry, and so from later than the change: it is logged as a read of its own.
func (w *Workload) call(who string, action Action, job *Job, f func() (*wire.JobStatus, error)) *wire.JobStatus {
	op := w.begin(who, action, job)
	status, err := f()
	if err != nil || action != Read {
		w.end(op, answerOf(err))
	}
	if err != nil {
		return nil
	}
	op.Action = Read
	all := wire.Sum(status.GetStages())
	op.Seen = Progress{status.GetState(), status.GetPhase(), status.GetEpoch(), all.GetAttempts() - all.GetRunning()}
	w.end(op, OK)
	return status
}

func answerOf(err error) Answer {
	if err == nil {
		return OK
	}
	code := connect.CodeOf(err)
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		code = refusal.Code
	}
	switch code {
	case connect.CodeNotFound:
		return NotFound
	case connect.CodeAlreadyExists:
		return Conflict
	case connect.CodeFailedPrecondition:
		return TooLate
	default:
		return Unknown
	}
}

// Final is a job as the cluster has it in the end.
type Final struct {
	Status   *wire.JobStatus
	Attempts []*wire.Attempt
}

// Conclude reads every job one last time, and returns those that the cluster
// has, by name. The clients must have ended.
func (w *Workload) Conclude(ctx context.Context) (*Record, map[string][]Final, error) {
	w.Close()
	listed, err := w.rig.Client.Jobs(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	finals := map[string][]Final{}
	for _, summary := range listed {
		name, job := summary.GetSpec().GetName(), id.Job(summary.GetSpec().GetId())
		status, readErr := w.rig.Client.Job(ctx, job)
		attempts, listErr := w.rig.Client.Attempts(ctx, job, 0)
		if err := errors.Join(readErr, listErr); err != nil {
			return nil, nil, err
		}
		finals[name] = append(finals[name], Final{status, attempts.GetAttempts()})
	}
	for _, job := range w.record.Jobs {
		w.call("final", Read, job, func() (*wire.JobStatus, error) {
			if len(finals[job.Name]) == 0 {
				return nil, &client.Refusal{Code: connect.CodeNotFound}
			}
			return finals[job.Name][0].Status, nil
		})
	}
	return &w.record, finals, w.trouble
}
