package fsm

import (
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// The log never relies on a checkpoint. It only notes which tasks may have one. Such
// a task is assigned even if its input is gone, and its attempt looks for the
// checkpoint first. If there is none, the task loses its mark, and recovery goes
// one stage further up the graph.

// maxSuperseded bounds the list in an assignment. It covers the stages of a few rounds.
const maxSuperseded = 16

// mayReuse reports whether a new stage's tasks may have checkpoints from an earlier job.
func (j *Job) mayReuse(stage *wire.StageSpec) bool {
	switch j.Spec.GetReuse() {
	case wire.Reuse_REUSE_ALL:
		return stage.GetKind().TakesSlot() || len(stage.GetInputs()) > 0
	case wire.Reuse_REUSE_FILE_STAGES:
		return stage.GetReadsFiles()
	}
	return false
}

func (s *Stage) setTryCheckpoint(task id.Task, try bool) {
	s.Tasks[task].TryCheckpoint = try
	s.reindex(task)
}

// canStart reports whether an attempt at the task could achieve anything now. A
// look for a checkpoint needs only the digests of the task's input.
func (j *Job) canStart(stage *Stage, task id.Task) bool {
	if stage.mayRestore.Has(task) {
		return j.sourcesAre(stage, task, func(source *Stage) TaskSet { return source.finished })
	}
	return j.HasInput(stage, task)
}

// uncount takes an attempt that ran none of the job's code out of the counts of attempts.
func (j *Job) uncount(attempt *wire.Attempt) {
	j.TaskOf(attempt).Started--
	j.StageOf(attempt).Attempts--
}

// workMS is how long a winner's task took to run, which a restored one did elsewhere.
func workMS(winner *wire.Attempt) int64 {
	if checkpoint := winner.GetCheckpoint(); checkpoint.GetRestored() {
		return checkpoint.GetWorkMs()
	}
	return winner.EndedMs - winner.StartedMs
}

func (s *Stage) allCheckpointed() bool { return int(s.Checkpointed) == s.Total() }

// InputCostMS returns one task's share of the work that a checkpoint of its stage
// would protect, besides its own: that of the stages which lead to it since the
// latest one that is all in checkpoints.
func (j *Job) InputCostMS(stage *Stage) int64 {
	reached := make([]bool, stage.ID+1)
	markSources(stage, reached)
	var costMS int64
	for _, earlier := range slices.Backward(j.Stages[:stage.ID]) {
		if !reached[earlier.ID] || earlier.Total() == 0 {
			continue
		}
		if earlier.allCheckpointed() {
			break
		}
		costMS += earlier.WinnersMs * int64(earlier.Total()-int(earlier.Checkpointed)) / int64(earlier.Total())
		markSources(earlier, reached)
	}
	return costMS / int64(max(stage.Total(), 1))
}

// Superseded returns the latest stages of loops whose checkpoints no recovery
// would reach, because those of later rounds are complete. It numbers them as
// [Job.Number] does.
func (j *Job) Superseded() (numbers []uint32) {
	reached := make([]bool, len(j.Stages))
	for _, stage := range slices.Backward(j.Stages) {
		switch {
		case stage.Void:
		case stage.finished.Len() < stage.Total(), reached[stage.ID] && !stage.allCheckpointed():
			markSources(stage, reached)
		case !reached[stage.ID] && stage.Checkpointed > 0 && stage.Spec.GetRound() != nil && len(numbers) < maxSuperseded:
			numbers = append(numbers, j.Number(stage))
		}
	}
	return numbers
}

func markSources(stage *Stage, reached []bool) {
	for _, input := range stage.Spec.GetInputs() {
		reached[input.GetStage()] = true
	}
	for _, kept := range stage.Spec.GetKeep() {
		reached[kept] = true
	}
}

// Number counts the compute stages before this one. Unlike its id, it is the same in every run of a job.
func (j *Job) Number(stage *Stage) (number uint32) {
	for _, earlier := range j.Stages[:stage.ID] {
		if !earlier.Void && earlier.Kind().TakesSlot() {
			number++
		}
	}
	return number
}
