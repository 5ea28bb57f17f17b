package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"unicode/utf8"

	"connectrpc.com/connect"

	coordinators "github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/bundle"
	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/commit"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/kept"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/sweep"
	"github.com/raftmr/raftmr/internal/wire"
)

// ErrOutputExists is in the error of a Submit whose output is already there.
var ErrOutputExists = commit.ErrOutputExists

// submission is what a client keeps of a job from Submit until the job ends.
//
// Its staging folder is removed only once the job is known to have ended or
// never to have existed. While that is unknown it stays, as the job may be running.
type submission struct {
	spec Spec
	// logged is what the coordinators get, and staged is what the workers get.
	logged *wire.JobSpec
	staged *bundle.Created
	// profileFolder is spec.Profile made absolute.
	profileFolder string
	// earlier holds the work that was kept for the same output when the job was submitted.
	earlier []*kept.Work
}

// Submit checks a job, builds it if it is Go source, puts its files beside its
// output, and returns once the cluster has it. The context bounds only this
// call, not the job. The client holds on to the job's staging folder until Wait
// sees the job end, or until Close.
func (c *Client) Submit(ctx context.Context, spec Spec) (Status, error) {
	if err := spec.Validate(); err != nil {
		return Status{}, err
	}
	if c.private() && len(spec.After) > 0 {
		return Status{}, &UsageError{errors.New("a job can outlive this command, or wait for another, only on a cluster: give --cluster")}
	}
	dir, err := os.Getwd()
	if err != nil {
		return Status{}, err
	}
	jobID, output := id.NewJob(), spec.Output
	if output == Stdio {
		if output, err = c.temporaryOutput(spec, jobID); err != nil {
			return Status{}, err
		}
	}
	if output, err = blob.Resolve(dir, output); err != nil {
		return Status{}, err
	}
	if !utf8.ValidString(output) {
		return Status{}, fmt.Errorf("the output's path %q is not valid UTF-8; choose another", output)
	}
	job := &submission{spec: spec, logged: spec.jobSpec(output)}
	job.logged.Command = spec.commandLine(dir)
	if skipped, err := job.skippable(ctx); err != nil {
		return Status{}, err
	} else if skipped {
		return doneStatus(job.logged), nil
	}
	request, err := job.newRequest(ctx, jobID, dir)
	if err != nil {
		return Status{}, err
	}
	if err := job.makeProfileFolder(); err != nil {
		return Status{}, err
	}
	return c.call(ctx, func(ctx context.Context, conn *connection) (Status, error) {
		status, err := c.send(ctx, conn, job, request)
		if spec.SkipIfDone && outputTaken(err) {
			return job.adopt(ctx, conn, err)
		}
		return status, err
	})
}

// newRequest lists the job's input, and says what to stage. Relative paths start from dir.
func (job *submission) newRequest(ctx context.Context, jobID id.Job, dir string) (request bundle.Request, err error) {
	request = bundle.Request{Job: jobID, Output: job.logged.GetOutput(), Manifest: job.spec.manifest(dir), Stdin: job.spec.stdin(ctx)}
	if request.Manifest.Options.WorkDir, err = job.spec.workDir(dir); err != nil {
		return request, err
	}
	if request.Manifest.Reuse, err = job.spec.reuse(dir, request.Output); err != nil {
		return request, err
	}
	if job.spec.Overwrite {
		request.Manifest.Input.Overwritten = request.Output
		shipped := job.spec.Files
		if job.spec.inPython() {
			shipped = append(slices.Clip(shipped), File{Path: job.spec.Job})
		}
		if job.spec.WorkDir != "" {
			shipped = append(slices.Clip(shipped), File{Path: job.spec.WorkDir})
		}
		if err := checkShippedOutside(request.Output, dir, shipped); err != nil {
			return request, err
		}
	}
	// The input of a job that waits for another may not exist yet, and is listed when it starts.
	if in := &request.Manifest.Input; len(job.logged.GetAfter()) == 0 {
		if in.Files, err = input.List(ctx, *in); err != nil {
			return request, err
		}
		in.Empty = len(in.Files) == 0
	}
	return request, nil
}

// checkShippedOutside fails if replacing the output would delete a file that the job ships.
func checkShippedOutside(output, dir string, shipped []File) error {
	var files []manifest.File
	for _, file := range shipped {
		location, _ := blob.Resolve(dir, file.Path) // A bad path is reported when it is shipped.
		files = append(files, manifest.File{Name: file.Path, Location: location})
	}
	return input.CheckOutside(output, files)
}

// send stages a job and hands it to the cluster.
func (c *Client) send(ctx context.Context, conn *connection, job *submission, request bundle.Request) (_ Status, err error) {
	if !c.private() {
		if request.Cluster, err = conn.Cluster(ctx); err != nil {
			return Status{}, err
		}
	}
	if job.logged.After, err = wholeIDs(ctx, conn, job.logged.GetAfter()); err != nil {
		return Status{}, fmt.Errorf("--after: %w", err)
	}
	if err := c.checkFit(ctx, conn, job.logged.GetRequired()); err != nil {
		return Status{}, err
	}
	platform := ownPlatform
	if !c.private() && request.Manifest.Builtin == "" {
		if platform, err = conn.platform(ctx); err != nil {
			return Status{}, err
		}
	}
	release, err := job.addCode(ctx, &request, platform)
	if err != nil {
		return Status{}, err
	}
	defer release()
	// A failure to remove what earlier runs left behind doesn't affect this job, and the next run tries again.
	_ = sweep.Beside(ctx, request.Output, request.Cluster, conn.isLive)
	if job.earlier, err = kept.For(ctx, request.Output); err != nil && job.spec.Resume {
		return Status{}, fmt.Errorf("looking for kept work beside the output: %w", err)
	}
	if !job.spec.Resume {
		if err := job.stage(ctx, request); err != nil {
			return Status{}, err
		}
		return c.hand(ctx, conn, job)
	}
	return c.resume(ctx, conn, job, request)
}

// hand gives a staged job to the cluster.
func (c *Client) hand(ctx context.Context, conn *connection, job *submission) (Status, error) {
	// This call ignores the end of ctx, so that a caller who gives up still learns whether there is a job to cancel.
	status, err := conn.Submit(conn.life, job.logged)
	if err != nil {
		defer job.staged.Release()
		if _, refused := errors.AsType[*coordinators.Refusal](err); refused || c.private() {
			return Status{}, errors.Join(err, job.abandon(ctx))
		}
		return Status{}, fmt.Errorf("%w\nJob %s may or may not have been accepted; `raftmr job show %[2]s` will tell", err, job.logged.GetId())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.submitted[job.logged.GetId()] = job
	return newStatus(status), nil
}

// wholeIDs completes ids that may be cut short, and drops repeats.
func wholeIDs(ctx context.Context, conn *connection, prefixes []string) ([]string, error) {
	var ids []string
	for _, prefix := range prefixes {
		status, err := conn.Job(ctx, id.Job(prefix))
		if err != nil {
			return nil, err
		}
		if job := status.GetSpec().GetId(); !slices.Contains(ids, job) {
			ids = append(ids, job)
		}
	}
	return ids, nil
}

func (conn *connection) isLive(ctx context.Context, job id.Job) (bool, error) {
	status, err := conn.Job(ctx, job)
	if refusal, ok := errors.AsType[*coordinators.Refusal](err); ok && refusal.Code == connect.CodeNotFound {
		return false, nil
	}
	return status.GetPhase() != wire.Phase_PHASE_DONE, err
}

// finish removes what workers left of an ended job's staging, such as the wrapper in a
// sticky folder, which another user can't remove. It returns what is kept for a later run.
func (job *submission) finish(ctx context.Context, state State) (checkpoint.Summary, error) {
	defer job.staged.Release()
	if state == Succeeded {
		return checkpoint.Summary{}, kept.FinishPublished(ctx, job.staged.Area, kept.Folders(job.earlier))
	}
	return kept.Abandon(context.WithoutCancel(ctx), job.staged.Area, false)
}

// abandon is finish for a job that will go no further.
func (job *submission) abandon(ctx context.Context) error {
	_, err := job.finish(ctx, Cancelled)
	return err
}
