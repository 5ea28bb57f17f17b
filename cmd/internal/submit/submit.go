// Package submit is the client's part in a job's life: it checks the job,
// stages it beside its output, and hands it to a cluster.
//
// Staging is removed only once the job is known to have ended or never to have
// existed. While that is unknown it stays, as the job may be running.
package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/staging"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
)

// The log shows people only this much of a job's inputs and program.
const (
	shownInputs = 8
	shownBytes  = 512
)

// Job is a job as a user described it.
type Job struct {
	// Spec holds the name, the program's description, the output as typed, and
	// the policy. This package fills in the rest.
	Spec     *wire.JobSpec
	Manifest manifest.Manifest
	// Code is the path of the job's executable, unless it is built in.
	Code  string
	Files []staging.Shipped
}

// ResolveOutput makes the output's path absolute.
func (j *Job) ResolveOutput() (err error) {
	if j.Manifest.Input.Dir, err = os.Getwd(); err != nil {
		return err
	}
	if j.Spec.Output, err = blob.Resolve(j.Manifest.Input.Dir, j.Spec.GetOutput()); err != nil {
		return err
	}
	if !utf8.ValidString(j.Spec.GetOutput()) {
		return fmt.Errorf("the output's path %q is not valid UTF-8; choose another", j.Spec.GetOutput())
	}
	return nil
}

// ListInput finds the input's files. Those of a job that waits for another may
// not exist yet, and are found when it starts.
func (j *Job) ListInput(ctx context.Context) (err error) {
	if len(j.Spec.GetAfter()) > 0 {
		return nil
	}
	j.Manifest.Input.Files, err = input.List(ctx, j.Manifest.Input)
	j.Manifest.Input.Empty = len(j.Manifest.Input.Files) == 0
	return err
}

// Staged is a job whose files are in place.
type Staged struct {
	Spec    *wire.JobSpec
	created *staging.Created
}

// Stage puts the job's files beside its output. A private cluster is one that
// dies with this process. Release the result when done.
func (j *Job) Stage(ctx context.Context, c *client.Client, private bool) (*Staged, error) {
	spec := j.Spec
	request := staging.Request{Job: id.NewJob(), Output: spec.GetOutput(), Manifest: j.Manifest, Code: j.Code, Files: j.Files}
	var live func(context.Context, id.Job) (bool, error)
	if !private {
		var err error
		if request.Cluster, err = c.Cluster(ctx); err != nil {
			return nil, err
		}
		live = func(ctx context.Context, job id.Job) (bool, error) { return isLive(ctx, c, job) }
	}
	var after []string
	for _, prefix := range spec.GetAfter() {
		before, err := c.Job(ctx, id.Job(prefix))
		if err != nil {
			return nil, fmt.Errorf("--after: %w", err)
		}
		if job := before.GetSpec().GetId(); !slices.Contains(after, job) {
			after = append(after, job)
		}
	}
	spec.After = after
	// What dead runs left is no concern of this job's, and the next run tries again.
	_ = staging.Sweep(ctx, request.Output, request.Cluster, live)
	created, err := staging.Create(ctx, request)
	if err != nil {
		return nil, err
	}
	spec.Id, spec.Staging, spec.Protocol = string(request.Job), created.Staging, taskproto.Version
	spec.ManifestSha256, spec.CodeSha256 = created.ManifestSHA256, created.CodeSHA256
	spec.Name, spec.Program = shown(spec.GetName()), shown(spec.GetProgram())
	patterns := j.Manifest.Input.Patterns
	for _, pattern := range patterns[:min(len(patterns), shownInputs)] {
		spec.Inputs = append(spec.Inputs, shown(pattern))
	}
	if len(patterns) > shownInputs {
		spec.Inputs = append(spec.Inputs, fmt.Sprintf("and %d more", len(patterns)-shownInputs))
	}
	return &Staged{Spec: spec, created: created}, nil
}

func isLive(ctx context.Context, c *client.Client, job id.Job) (bool, error) {
	status, err := c.Job(ctx, job)
	if refusal, ok := errors.AsType[*client.Refusal](err); ok && refusal.Code == connect.CodeNotFound {
		return false, nil
	}
	return status.GetPhase() != wire.Phase_PHASE_DONE, err
}

func shown(text string) string {
	if len(text) > shownBytes {
		text = text[:shownBytes] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Submit returns once the job is in the log.
func (s *Staged) Submit(ctx context.Context, c *client.Client) (*wire.JobStatus, error) {
	status, err := c.Submit(ctx, s.Spec)
	if _, refused := errors.AsType[*client.Refusal](err); refused {
		return nil, errors.Join(err, s.Abandon(ctx))
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nJob %s may or may not have been accepted; `raftmr job show %[2]s` will tell", err, s.Spec.GetId())
	}
	return status, nil
}

// Finish removes what workers left of an ended job's staging.
func (s *Staged) Finish(ctx context.Context, status *wire.JobStatus) error {
	if status.GetState() != wire.JobState_JOB_STATE_SUCCEEDED {
		return s.Abandon(ctx)
	}
	return s.created.Cleanup(ctx, true)
}

// Abandon removes the staging of a job that will go no further. Whatever it
// has published stays.
func (s *Staged) Abandon(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	published, err := s.created.Settle(ctx)
	if err != nil && !errors.Is(err, staging.ErrNotVisible) {
		return err
	}
	return s.created.Cleanup(ctx, published)
}

// Release lets later runs sweep the staging folder, once its job is not live.
func (s *Staged) Release() { s.created.Release() }
