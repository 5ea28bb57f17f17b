package job

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"io"
	"math"
	"slices"

	"github.com/raftmr/raftmr/internal/bundle"
	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/jobs"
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
	m := &staged.Manifest
	first, err := input.NewPlan(ctx, m, cmp.Or(m.Reuse.Slots, int(a.assignment.GetSlots())), inputStaging(a, staged), func(planning taskproto.Planning) (taskproto.Planned, error) {
		return j.newTask(a, staged, taskproto.Plan).ask(ctx, planning)
	})
	if err != nil {
		return nil, err
	}
	if err := j.sample(ctx, a, staged, first, first.Stages); err != nil {
		return nil, err
	}
	if m.Reuse.Cache != "" && slices.ContainsFunc(first.Stages, func(s plan.Stage) bool { return s.SampledPartitions() > 0 }) {
		first.Notes = append(first.Notes, "this job's reducers take ranges of keys that depend on all its input, so --cache helps only while no file changes; --reducers 1 avoids that")
	}
	if err := j.markRedone(ctx, m, first, nil, &first.Plan, 0); err != nil {
		return nil, err
	}
	sum, err := staged.WritePlan(ctx, a.id(), first.Encode())
	return &wire.PlanSummary{
		Identity: m.Identity(j.spec.GetCodeSha256(), first.Listed),
		Sha256:   sum, Stages: stageSpecs(&first.Plan), InputFiles: int64(len(first.Files())), InputBytes: first.Bytes(), Notes: clipNotes(first.Notes),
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
	t := j.newTask(a, staged, taskproto.Plan)
	if err := t.gatherInputs(ctx); err != nil {
		return nil, err
	}
	planned, err := t.ask(ctx, taskproto.Planning{InputBytes: splits.Bytes(), Stages: int(a.assignment.GetStageNumber()), State: previous.Next.State})
	if err != nil {
		return nil, err
	}
	if err := splits.CountTasks(planned.Stages); err != nil {
		return nil, err
	}
	if err := j.sample(ctx, a, staged, splits, planned.Stages); err != nil {
		return nil, err
	}
	if err := j.markRedone(ctx, &staged.Manifest, splits, previous, &planned.Plan, int(a.assignment.GetStageNumber())); err != nil {
		return nil, err
	}
	t.saveInputs(&planned.Plan)
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(planned.Plan); err != nil {
		return nil, err
	}
	sum, err := staged.WritePlan(ctx, a.id(), encoded.Bytes())
	return &wire.PlanSummary{Sha256: sum, Stages: stageSpecs(&planned.Plan), Notes: clipNotes(planned.Notes)}, err
}

// ask has the job's program make a plan.
func (t *task) ask(ctx context.Context, planning taskproto.Planning) (taskproto.Planned, error) {
	t.Planning = planning
	if program, ok := jobs.Lookup(t.staged.Manifest.Builtin); ok {
		return t.askBuiltin(program)
	}
	result, err := t.run(ctx)
	return result.Planned, err
}

// askBuiltin plans in the worker itself, which is safe as no user's code or data takes
// part. Starting a process first would keep all the other workers waiting for it.
func (t *task) askBuiltin(program mr.Program) (taskproto.Planned, error) {
	options := t.staged.Manifest.Options
	options.MemoryBytes = 1 // The plan doesn't depend on it, and the runner reserves that much.
	runner := mr.NewRunner(program, taskproto.Job{ID: t.job.id, Options: options})
	defer runner.Close()
	result := runner.Run(t.Task, t)
	if result.Failure != nil {
		return taskproto.Planned{}, result.Failure
	}
	return result.Planned, nil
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
	j.configureSaver(&staged.Manifest, first)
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
