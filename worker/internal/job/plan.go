package job

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"math"

	"github.com/raftmr/raftmr/internal/bundle"
	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
)

// makePlan runs a planning task. The plan goes to staging, and its summary to the log.
func (j *Job) makePlan(ctx context.Context, a *Attempt) (*wire.PlanSummary, error) {
	staged, err := j.admit(ctx, a)
	if err != nil {
		return nil, err
	}
	if a.assignment.GetPlan() == nil {
		return j.makeFirstPlan(ctx, a, staged)
	}
	return j.makeLaterPlan(ctx, a, staged)
}

// makeFirstPlan also cuts the job's input into splits.
func (j *Job) makeFirstPlan(ctx context.Context, a *Attempt, staged *bundle.Job) (*wire.PlanSummary, error) {
	// A job that waited for another has no listing until it has a plan.
	if listed := staged.Manifest.Input.Files; len(listed) > 0 {
		if err := j.checkInput(ctx, a, func() []manifest.File { return listed }); err != nil {
			return nil, err
		}
	}
	first, err := input.NewPlan(ctx, &staged.Manifest, int(a.assignment.GetSlots()), inputStaging(a, staged), func(planning taskproto.Planning) (taskproto.Planned, error) {
		return j.askProgram(ctx, a, staged, planning)
	})
	if err != nil {
		return nil, err
	}
	if err := j.sample(ctx, a, staged, first, first.Stages); err != nil {
		return nil, err
	}
	sum, err := staged.WritePlan(ctx, a.id(), first.Encode())
	return &wire.PlanSummary{
		Sha256: sum, Stages: stageSpecs(&first.Plan), InputFiles: int64(len(first.Files())), InputBytes: first.Bytes(), Notes: clipNotes(first.Notes),
	}, err
}

func inputStaging(a *Attempt, staged *bundle.Job) input.Staging {
	return input.Staging{Wait: a.Step, Save: func(ctx context.Context, name string, write func(io.Writer) error) (string, error) {
		return staged.Save(ctx, a.id(), name, write)
	}}
}

// makeLaterPlan runs the planning task that the previous plan asked for.
func (j *Job) makeLaterPlan(ctx context.Context, a *Attempt, staged *bundle.Job) (*wire.PlanSummary, error) {
	splits, previous, err := j.loadPlans(ctx, a, staged)
	if err != nil {
		return nil, err
	}
	planned, err := j.askProgram(ctx, a, staged, taskproto.Planning{InputBytes: splits.Bytes(), Stages: int(a.assignment.GetStageNumber()), State: previous.Next.State})
	if err != nil {
		return nil, err
	}
	if err := splits.CountTasks(planned.Stages); err != nil {
		return nil, err
	}
	if err := j.sample(ctx, a, staged, splits, planned.Stages); err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(planned.Plan); err != nil {
		return nil, err
	}
	sum, err := staged.WritePlan(ctx, a.id(), encoded.Bytes())
	return &wire.PlanSummary{Sha256: sum, Stages: stageSpecs(&planned.Plan), Notes: clipNotes(planned.Notes)}, err
}

func (j *Job) askProgram(ctx context.Context, a *Attempt, staged *bundle.Job, planning taskproto.Planning) (taskproto.Planned, error) {
	t := j.newTask(a, staged, taskproto.Plan)
	t.Planning = planning
	if err := t.findInputs(ctx); err != nil {
		return taskproto.Planned{}, err
	}
	result, err := t.run(ctx)
	return result.Planned, err
}

// sample sets the boundaries of the stages' ordered outputs that need a sample of the input files.
func (j *Job) sample(ctx context.Context, a *Attempt, staged *bundle.Job, splits *input.Plan, stages []plan.Stage) (err error) {
	for _, stage := range stages {
		if stage.SampledPartitions() == 0 {
			continue
		}
		t := j.newTask(a, staged, taskproto.Sample)
		t.Stage, t.Splits = stage, splits.Splits()
		t.SourceTasks, t.InputDigests = make([]int, len(stage.Inputs)), make([][]byte, len(stage.Inputs))
		if t.split, err = splits.Sources[stage.Source].Sample(ctx, stage.SampledPartitions()); err != nil {
			return err
		}
		result, err := t.run(ctx)
		if err != nil {
			return err
		}
		for i := range min(len(stage.Outputs), len(result.Boundaries)) {
			stage.Outputs[i].Boundaries = result.Boundaries[i]
		}
	}
	return nil
}

// loadPlans returns the job's first plan, which has the splits of its input, and
// the plan that appended the attempt's stage. A plan's file never changes.
func (j *Job) loadPlans(ctx context.Context, a *Attempt, staged *bundle.Job) (first *input.Plan, own *plan.Plan, err error) {
	firstRef, ownRef := a.assignment.GetFirstPlan(), a.assignment.GetPlan()
	first, err = j.firstPlan.get(ctx, func() (*input.Plan, error) {
		data, err := staged.ReadPlan(ctx, id.Attempt(firstRef.GetAttempt()), firstRef.GetSha256())
		if err != nil {
			return nil, err
		}
		return input.DecodePlan(data, &staged.Manifest)
	})
	if err != nil {
		return nil, nil, err
	}
	if ownRef.GetAttempt() == firstRef.GetAttempt() {
		return first, &first.Plan, nil
	}
	own, err = j.laterPlans.at(id.Attempt(ownRef.GetAttempt())).get(ctx, func() (*plan.Plan, error) {
		data, err := staged.ReadPlan(ctx, id.Attempt(ownRef.GetAttempt()), ownRef.GetSha256())
		if err != nil {
			return nil, err
		}
		later := &plan.Plan{}
		return later, gob.NewDecoder(bytes.NewReader(data)).Decode(later)
	})
	return first, own, err
}

// stageSpecs returns the shape of a plan, for the log. The state machine checks it.
func stageSpecs(p *plan.Plan) (specs []*wire.StageSpec) {
	for _, stage := range p.Stages {
		spec := &wire.StageSpec{
			Kind: wire.StageKind_STAGE_KIND_COMPUTE, Name: clip.Text(stage.Name, wire.MaxStageNameBytes), Tasks: saturate(stage.Tasks),
			Inputs: stageInputSpecs(stage.Inputs), Publishes: stage.WritesFiles(), ReadsFiles: stage.ReadsFiles,
		}
		if round := stage.Round; round != (plan.Round{}) {
			spec.Round = &wire.Round{Loop: clip.Text(round.Loop, wire.MaxStageNameBytes), Number: saturate(round.Number), Limit: saturate(round.Limit)}
		}
		for _, output := range stage.Outputs {
			spec.Outputs = append(spec.Outputs, saturate(output.Partitions))
		}
		specs = append(specs, spec)
	}
	if p.Next != nil {
		spec := &wire.StageSpec{Kind: wire.StageKind_STAGE_KIND_PLAN, Inputs: stageInputSpecs(p.Next.Inputs)}
		for _, stage := range p.Next.Keep {
			spec.Keep = append(spec.Keep, saturate(stage))
		}
		specs = append(specs, spec)
	}
	return specs
}

func stageInputSpecs(inputs []plan.Input) (specs []*wire.StageInput) {
	for _, in := range inputs {
		specs = append(specs, &wire.StageInput{Kind: wire.InputKind(in.Kind), Stage: saturate(in.Stage), Output: saturate(in.Output)})
	}
	return specs
}

// saturate turns a number that is out of range into one that is past every limit.
func saturate(n int) uint32 { return uint32(min(uint64(n), math.MaxUint32)) }
