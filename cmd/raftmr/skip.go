package main

import (
	"context"
	"errors"
	"fmt"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/staging"
	"github.com/raftmr/raftmr/internal/wire"
)

// doneID is the id of every job that --skip-if-done skips. The job that really
// made the output may have run elsewhere or left the cluster's history, so its
// id can't serve. No real id starts like this one, as those are hexadecimal.
const doneID = "done"

// doneStatus describes a skipped job.
func doneStatus(spec *wire.JobSpec) *wire.JobStatus {
	return &wire.JobStatus{
		Spec:  &wire.JobSpec{Id: doneID, Name: spec.GetName(), Program: spec.GetProgram(), Output: spec.GetOutput()},
		State: wire.JobState_JOB_STATE_SUCCEEDED, Phase: wire.Phase_PHASE_DONE,
	}
}

// skip carries out --skip-if-done: it prints the result and returns true if the
// output is complete.
func (a *app) skip(ctx context.Context, l *launch) (bool, error) {
	if !l.skipIfDone {
		return false, nil
	}
	if done, err := staging.Done(ctx, l.Spec.GetOutput()); err != nil || !done {
		return false, err
	}
	fmt.Fprintf(a.stderr, "Nothing to do: %s has its _SUCCESS.\n", report.Text(l.Spec.GetOutput()))
	if l.detach || a.json {
		return true, a.printID(doneStatus(l.Spec))
	}
	return true, nil
}

// outputTaken reports whether a job was refused because its output exists or
// another job is writing it.
func outputTaken(err error) bool {
	refusal, refused := errors.AsType[*client.Refusal](err)
	return errors.Is(err, staging.ErrOutputExists) || refused && refusal.Code == connect.CodeAlreadyExists
}

// adopt handles a --skip-if-done job whose output was taken, usually by an
// earlier run of the same command. The job that writes that output stands in
// for this one. If there is none and the output is not complete, the refusal stands.
func (a *app) adopt(ctx, wanted context.Context, c *client.Client, l *launch, refusal error) error {
	jobs, err := c.Jobs(wanted, 0)
	if err != nil {
		return errors.Join(refusal, err)
	}
	for _, other := range jobs {
		if other.GetState().Ended() || other.GetSpec().GetOutput() != l.Spec.GetOutput() {
			continue
		}
		job := id.Job(other.GetSpec().GetId())
		fmt.Fprintf(a.stderr, "Job %s is already writing %s, so no second job is started.\n", job, report.Text(l.Spec.GetOutput()))
		if l.detach {
			return a.printID(other)
		}
		return a.await(ctx, wanted, c, job)
	}
	// The other job may have succeeded just now.
	if skipped, err := a.skip(wanted, l); skipped || err != nil {
		return err
	}
	return refusal
}

// acceptDone lets a command that shows one job take doneID, as a script can't
// know whether its job was skipped.
func (a *app) acceptDone(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		switch {
		case args[0] != doneID:
			return run(command, args)
		case a.json:
			return report.JSON(a.stdout, report.NewDetails(doneStatus(nil), nil, nil))
		default:
			_, err := fmt.Fprintln(a.stdout, "The job was skipped, as its output was already complete.")
			return err
		}
	}
}
