package fsm

import (
	"cmp"
	"fmt"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"google.golang.org/protobuf/proto"
)

// maxTasks bounds the tasks of all of a job's stages together.
const maxTasks = wire.MaxMaps + wire.MaxReduces + wire.MaxStages

// adoptPlan appends the stages of a planning task's winner. A plan that makes no
// sense fails the job, so the rest of the package can trust the graph.
func (s *State) adoptPlan(job *Job, attempt *wire.Attempt, plan *wire.PlanSummary) {
	specs, err := job.resolve(plan.GetStages())
	if err != nil {
		s.fail(job, err.Error(), id.Attempt(attempt.Id))
		return
	}
	for position, spec := range specs {
		job.addStage(&wire.StageRecord{Spec: spec, Plan: &wire.PlanRef{Attempt: attempt.Id, Sha256: plan.GetSha256()}, Position: uint32(position)})
	}
	if job.Phase == wire.Phase_PHASE_PLANNING {
		job.Plan = &wire.PlanSummary{InputFiles: plan.GetInputFiles(), InputBytes: plan.GetInputBytes(), Notes: plan.GetNotes(), Identity: plan.GetIdentity()}
		job.Phase = wire.Phase_PHASE_RUNNING
	} else {
		for _, note := range plan.GetNotes() {
			job.note(note)
		}
	}
	job.measureSummary()
	s.commitIfFinished(job)
}

// planned is a stage that later stages of a plan may name.
type planned struct {
	id   id.Stage
	spec *wire.StageSpec
}

// resolve checks a plan's stages, and returns copies that name other stages by id.
func (j *Job) resolve(stages []*wire.StageSpec) (specs []*wire.StageSpec, err error) {
	if len(j.Stages)+len(stages) > wire.MaxStages {
		return nil, fmt.Errorf("it has more than the limit of %d stages; split it into several jobs", wire.MaxStages)
	}
	var earlier []planned
	for _, stage := range j.ComputeStages() {
		earlier = append(earlier, planned{stage.ID, stage.Spec})
	}
	tasks := j.taskCount
	for i, spec := range stages {
		spec = proto.CloneOf(spec)
		if spec.GetKind() == wire.StageKind_STAGE_KIND_PLAN && i == len(stages)-1 {
			spec.Name, spec.Tasks, spec.Outputs, spec.Publishes = spec.Kind.Word(), 1, nil, false
		} else if spec.GetKind() != wire.StageKind_STAGE_KIND_COMPUTE {
			return nil, fmt.Errorf("its plan has a stage of the kind %q out of place", spec.GetKind().Word())
		}
		if len(spec.Name) == 0 || len(spec.Name) > wire.MaxStageNameBytes {
			return nil, fmt.Errorf("the name of stage %.40q must have from 1 to %d bytes", spec.Name, wire.MaxStageNameBytes)
		}
		if r := spec.Round; r != nil && (r.Loop == "" || len(r.Loop) > wire.MaxStageNameBytes || r.Number == 0 || r.Number > r.Limit) {
			return nil, fmt.Errorf("stage %q is in round %d of %d of the loop %.40q; a round counts from 1 to its limit, and a loop's name must have from 1 to %d bytes",
				spec.Name, r.Number, r.Limit, r.Loop, wire.MaxStageNameBytes)
		}
		if err := resolveInputs(spec, earlier); err != nil {
			return nil, fmt.Errorf("stage %q %w", spec.Name, err)
		}
		if partitions := sum(spec.Outputs); spec.Tasks > wire.MaxMaps || partitions > wire.MaxReduces {
			return nil, fmt.Errorf("stage %q has %d tasks and %d partitions, past the limits of %d and %d; raise --split-size or lower --reducers",
				spec.Name, spec.Tasks, partitions, wire.MaxMaps, wire.MaxReduces)
		}
		if tasks += int(spec.Tasks); tasks > maxTasks {
			return nil, fmt.Errorf("its stages have more than the limit of %d tasks between them; raise --split-size, or split it into several jobs", maxTasks)
		}
		specs, earlier = append(specs, spec), append(earlier, planned{id.Stage(len(j.Stages) + i), spec})
	}
	return specs, nil
}

// resolveInputs changes a spec to name stages by id. Its error continues a
// sentence whose subject is the stage.
func resolveInputs(spec *wire.StageSpec, earlier []planned) error {
	for i, kept := range spec.Keep {
		if int(kept) >= len(earlier) {
			return fmt.Errorf("keeps stage %d, which doesn't come before it", kept)
		}
		spec.Keep[i] = uint32(earlier[kept].id)
	}
	for _, input := range spec.Inputs {
		if int(input.GetStage()) >= len(earlier) {
			return fmt.Errorf("reads stage %d, which doesn't come before it", input.GetStage())
		}
		source := earlier[input.Stage]
		input.Stage = uint32(source.id)
		if samePartition(input) {
			spec.Tasks = cmp.Or(spec.Tasks, source.spec.Tasks)
		}
		switch {
		case input.Kind < wire.InputKind_INPUT_KIND_SHUFFLE || input.Kind > wire.InputKind_INPUT_KIND_BROADCAST:
			return fmt.Errorf("has an input of the unknown kind %d", input.Kind)
		case int(input.Output) >= len(source.spec.Outputs):
			return fmt.Errorf("reads output %d of stage %q, which has %d", input.Output, source.spec.Name, len(source.spec.Outputs))
		case samePartition(input) && spec.Tasks != source.spec.Tasks:
			return fmt.Errorf("has %d tasks, so it can't read the same partitions as the %d tasks of stage %q", spec.Tasks, source.spec.Tasks, source.spec.Name)
		}
	}
	return nil
}
