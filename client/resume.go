package client

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/bundle"
	"github.com/raftmr/raftmr/internal/commit"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/kept"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/sweep"
	"github.com/raftmr/raftmr/internal/wire"
)

// reuse derives where the job looks for finished work, except for the earlier runs.
func (s Spec) reuse(dir, output string) (reuse manifest.Reuse, err error) {
	reuse = manifest.Reuse{Resume: s.Resume, CacheStages: kept.AllStages}
	if s.redoes() {
		reuse.Redo = s.Redo
	}
	if s.Cache == "" {
		return reuse, nil
	}
	if reuse.Cache, err = blob.Resolve(dir, s.Cache); err == nil && strings.HasPrefix(reuse.Cache+"/", output+"/") {
		err = &UsageError{errors.New("--cache must outlive the output, so it can't be within it")}
	}
	return reuse, err
}

// resume does the rest of send for a job with Spec.Resume.
func (c *Client) resume(ctx context.Context, conn *connection, job *submission, request bundle.Request) (Status, error) {
	m := &request.Manifest
	executable, files, err := request.Hash(ctx)
	if err != nil {
		return Status{}, fmt.Errorf("reading the job's code and files: %w", err)
	}
	m.FilesSHA256 = files
	same, err := job.identities(ctx, conn, request, executable)
	if err != nil {
		return Status{}, err
	}
	if status, found, err := job.findSame(ctx, conn, same); found || err != nil {
		return status, err
	}
	choice, err := kept.Choose(ctx, job.earlier, m.Code(executable), job.spec.Redo)
	if err != nil {
		return Status{}, err
	}
	err = sweep.TakeOver(ctx, request.Output, request.Cluster, conn.isLive, job.earlier, func(other id.Job) {
		c.config.notice("Job %s, which runs without a cluster, is still writing %s. Waiting for it to end.", other, request.Output)
	})
	if err != nil {
		return Status{}, fmt.Errorf("taking over from an earlier run: %w", err)
	}
	m.Reuse.Earlier, m.Reuse.Slots, m.Reuse.CacheStages = choice.Earlier, choice.Slots, choice.Limit
	if job.spec.redoes() && choice.Redone == "" && job.spec.Redo != StageReduce {
		m.Reuse.CacheStages = 0 // With no kept work, the stage's number is unknown.
	}
	// The run that was taken over, or one that was started at the same time, may have done the job.
	if status, found, err := job.findSame(ctx, conn, same); found || err != nil {
		return status, err
	}
	if err := job.stage(ctx, request); err != nil {
		return Status{}, job.explainExisting(ctx, err, same)
	}
	if job.staged.Manifest.Code(job.staged.CodeSHA256) != m.Code(executable) {
		return Status{}, errors.Join(errors.New("the job's files changed while it was being submitted; try again"), job.abandon(ctx))
	}
	if choice.Redone != "" {
		c.config.notice("Resuming from the work that was kept before the stage %q.", choice.Redone)
	} else if len(choice.Earlier) > 0 {
		c.config.notice("Resuming from kept work.")
	}
	status, err := c.hand(ctx, conn, job)
	if outputTaken(err) {
		if status, found, err := job.findSame(ctx, conn, same); found || err != nil {
			return status, err
		}
	}
	return status, err
}

func (s Spec) redoes() bool { return s.Redo != "" && s.Redo != RedoNone }

// identities holds the hashes by which another job is known to be the same as this one.
// One that can't be known yet is nil, as both are for a job that reads standard input.
type identities struct {
	// submitted is as in wire.JobSpec, and planned is as in wire.PlanSummary. They
	// differ only for a job whose input is listed after the jobs that it waits for.
	submitted, planned []byte
}

func (job *submission) identities(ctx context.Context, conn *connection, request bundle.Request, executable []byte) (same identities, err error) {
	m := &request.Manifest
	if request.Stdin != nil {
		return same, nil
	}
	same.submitted = m.Identity(executable, m.Input.Files)
	if len(job.logged.GetAfter()) == 0 {
		return identities{same.submitted, same.submitted}, nil
	}
	for _, before := range job.logged.GetAfter() {
		if status, err := conn.Job(ctx, id.Job(before)); status.GetState() != wire.JobState_JOB_STATE_SUCCEEDED {
			return same, err
		}
	}
	files, err := input.List(ctx, m.Input)
	return identities{same.submitted, m.Identity(executable, files)}, err
}

// findSame returns the status of the same job, if that is running on the cluster or has made the output.
func (job *submission) findSame(ctx context.Context, conn *connection, same identities) (_ Status, found bool, err error) {
	output := job.logged.GetOutput()
	other, err := job.rival(ctx, conn)
	if err != nil {
		return Status{}, false, err
	} else if other == nil {
		made := same.planned != nil && !job.spec.redoes() && commit.IdentityOf(ctx, output) == hex.EncodeToString(same.planned)
		for _, work := range job.earlier {
			// As after any success. A run may have been killed between its commit and its clean-up.
			if made && !work.Unfinished {
				_ = kept.Discard(ctx, work.Area) // Otherwise it expires.
			}
		}
		return doneStatus(job.logged), made, nil
	}
	if same.submitted != nil && bytes.Equal(other.GetSpec().GetIdentity(), same.submitted) && slices.Equal(other.GetSpec().GetAfter(), job.logged.GetAfter()) ||
		same.planned != nil && bytes.Equal(other.GetPlan().GetIdentity(), same.planned) {
		return adoptedStatus(other), true, nil
	}
	return Status{}, false, fmt.Errorf("job %s is writing %s, and its code, settings or input may not be this one's; wait for it, or end it with `raftmr job cancel %[1]s`",
		other.GetSpec().GetId(), output)
}

// explainExisting says why a complete output doesn't count as this job's.
func (job *submission) explainExisting(ctx context.Context, err error, same identities) error {
	output := job.logged.GetOutput()
	if done, _ := commit.Done(ctx, output); !done || !errors.Is(err, ErrOutputExists) {
		return err
	}
	why := "it was made with other code, settings or input"
	switch {
	case job.spec.redoes():
		why = "--redo asks to make it again"
	case same.planned == nil:
		why = "this job's input can't be compared with that job's before it starts"
	case commit.IdentityOf(ctx, output) == "":
		why = "it doesn't record which job made it"
	}
	return fmt.Errorf("%w: %s is complete, but %s; add --overwrite to replace it, or --skip-if-done to keep it", ErrOutputExists, output, why)
}
