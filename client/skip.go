package client

import (
	"context"
	"errors"

	"connectrpc.com/connect"

	coordinators "github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/commit"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// DoneID is the id of every job that Spec.SkipIfDone or Spec.Resume skips. Status,
// Wait and Spec.After take it for a job that has succeeded. The job that really made the
// output may have run elsewhere or left the cluster's history, so its id can't
// serve. No real id starts like this one, as those are hexadecimal.
const DoneID = "done"

// doneStatus describes a skipped job. The spec may be nil.
func doneStatus(spec *wire.JobSpec) Status {
	return newStatus(&wire.JobStatus{
		Spec:  &wire.JobSpec{Id: DoneID, Name: spec.GetName(), Program: spec.GetProgram(), Output: spec.GetOutput()},
		State: wire.JobState_JOB_STATE_SUCCEEDED, Phase: wire.Phase_PHASE_DONE,
	})
}

// skippable reports whether the job has SkipIfDone and its output is complete.
func (job *submission) skippable(ctx context.Context) (bool, error) {
	if !job.spec.SkipIfDone {
		return false, nil
	}
	return commit.Done(ctx, job.logged.GetOutput())
}

// outputTaken reports whether a job was refused because its output exists or
// another job is writing it.
func outputTaken(err error) bool {
	refusal, refused := errors.AsType[*coordinators.Refusal](err)
	return errors.Is(err, ErrOutputExists) || refused && refusal.Code == connect.CodeAlreadyExists
}

// adopt handles a SkipIfDone job whose output was taken, usually by an earlier
// submission of the same Spec. The job that writes that output stands in for
// this one. If there is none and the output is not complete, it returns the refusal.
func (job *submission) adopt(ctx context.Context, conn *connection, refusal error) (Status, error) {
	if other, err := job.rival(ctx, conn); err != nil {
		return Status{}, errors.Join(refusal, err)
	} else if other != nil {
		return adoptedStatus(other), nil
	}
	// The other job may have succeeded just now.
	if skipped, err := job.skippable(ctx); err != nil {
		return Status{}, err
	} else if skipped {
		return doneStatus(job.logged), nil
	}
	return Status{}, refusal
}

// rival returns the cluster's job that is writing the same output, or nil.
func (job *submission) rival(ctx context.Context, conn *connection) (*wire.JobStatus, error) {
	others, err := conn.Jobs(ctx, 0)
	for _, other := range others {
		if !other.GetState().Ended() && other.GetSpec().GetOutput() == job.logged.GetOutput() {
			return conn.Job(ctx, id.Job(other.GetSpec().GetId()))
		}
	}
	return nil, err
}

func adoptedStatus(other *wire.JobStatus) Status {
	status := newStatus(other)
	status.Adopted = true
	return status
}
