package client

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/raftmr/raftmr/client/internal/embedded"
	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/builtin"
	"github.com/raftmr/raftmr/internal/bundle"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/worker"
)

// Plan is what a job would do, as DryRun finds it.
type Plan struct {
	// InputFiles and InputBytes describe the input as it is stored.
	InputFiles, InputBytes int64
	Stages                 []PlannedStage
	// Continues means that the job would plan more stages once these had run.
	Continues bool
	// Notes are lines for the user, such as that a large file can't be split.
	Notes []string
}

// PlannedStage is one stage of a Plan.
type PlannedStage struct {
	Name  string
	Tasks int
	// ReadsFiles means that the stage reads the named Input or, if that is empty, the Spec's Inputs.
	ReadsFiles bool
	Input      string
	// Reads holds the indexes of the earlier stages whose output it reads.
	Reads []int
	// Loop names the loop that the stage is part of, if any. Round counts from 1 to at most MaxRounds.
	Loop             string
	Round, MaxRounds int
}

// DryRun checks a job, builds it if it is Go source, and plans it. It runs none
// of the job's stages, and writes only in the temporary folder.
//
// The job is planned on this machine. A cluster is only asked how many slots it
// has, because a small one may give a task several splits. The input must exist
// already, even for a job that would wait for another.
func (c *Client) DryRun(ctx context.Context, spec Spec) (Plan, error) {
	if err := spec.Validate(); err != nil {
		return Plan{}, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return Plan{}, err
	}
	output, err := blob.Resolve(dir, spec.Output)
	if err != nil {
		return Plan{}, err
	}
	slots, err := c.slots(ctx)
	if err != nil {
		return Plan{}, err
	}
	spec.Encryption = Encryption{} // Nothing is written to S3.
	job := &submission{spec: spec, logged: spec.jobSpec(output)}
	request, err := job.newRequest(ctx, id.NewJob(), dir)
	if err != nil {
		return Plan{}, err
	}
	first, err := job.planHere(ctx, request, slots)
	if err != nil {
		return Plan{}, err
	}
	planned := newPlan(first)
	if _, err := blob.Stat(ctx, output); err == nil && spec.Output != Stdio {
		planned.Notes = append(planned.Notes, fmt.Sprintf("the output %s already exists", spec.Output))
	}
	return planned, nil
}

// slots returns how many tasks can run at once.
func (c *Client) slots(ctx context.Context) (slots int, err error) {
	if c.private() {
		return c.config.privateSlots()
	}
	_, err = c.call(ctx, func(ctx context.Context, conn *connection) (Status, error) {
		workers, err := conn.Workers(ctx)
		for _, w := range workers {
			if w.GetConnected() {
				slots += int(w.GetInfo().GetSlots())
			}
		}
		return Status{}, err
	})
	return slots, err
}

// planHere stages the job beside a temporary output, and plans it.
func (job *submission) planHere(ctx context.Context, request bundle.Request, slots int) (*input.Plan, error) {
	command, err := builtin.Command()
	if err != nil {
		return nil, err
	}
	temp, remove, err := embedded.MakeFolder()
	if err != nil {
		return nil, err
	}
	defer remove()
	request.Output = filepath.Join(temp, "output")
	job.logged.Output = request.Output
	request.Manifest.Reuse = manifest.Reuse{}
	release, err := job.addCode(ctx, &request, ownPlatform)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := job.stage(ctx, request); err != nil {
		return nil, err
	}
	defer job.staged.Release()
	return worker.DryRun(ctx, worker.Config{Dir: filepath.Join(temp, "worker"), Builtin: command, Slots: slots}, job.logged)
}

func newPlan(first *input.Plan) Plan {
	p := Plan{InputFiles: int64(len(first.Files())), InputBytes: first.Bytes(), Continues: first.Next != nil, Notes: first.Notes}
	for i, stage := range first.Stages {
		planned := PlannedStage{Name: stage.Name, Tasks: stage.Tasks, ReadsFiles: stage.ReadsFiles, Loop: stage.Round.Loop, Round: stage.Round.Number, MaxRounds: stage.Round.Limit}
		if stage.ReadsFiles {
			planned.Input = first.Sources[stage.Source].Input()
		}
		for _, in := range stage.Inputs {
			if in.Kind == plan.SamePartition && in.Stage < i {
				planned.Tasks = cmp.Or(planned.Tasks, p.Stages[in.Stage].Tasks)
			}
			if !slices.Contains(planned.Reads, in.Stage) {
				planned.Reads = append(planned.Reads, in.Stage)
			}
		}
		p.Stages = append(p.Stages, planned)
	}
	return p
}
