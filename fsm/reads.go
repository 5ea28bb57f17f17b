package fsm

import (
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Reads returns what a task reads of earlier stages: a range of tasks and
// partitions for each of its stage's inputs. A commit reads the winners of every
// stage that publishes.
func (j *Job) Reads(stage *Stage, task id.Task) (reads []*wire.StageRead) {
	if stage.Kind() == wire.StageKind_STAGE_KIND_COMMIT {
		for _, source := range j.ComputeStages() {
			if source.Spec.GetPublishes() {
				reads = append(reads, source.wholeRead())
			}
		}
	}
	for _, input := range stage.Spec.GetInputs() {
		source := j.source(input)
		read, outputs := source.wholeRead(), source.Spec.GetOutputs()
		read.FirstPartition, read.Partitions = uint32(sum(outputs[:input.GetOutput()])), outputs[input.GetOutput()]
		switch input.GetKind() {
		case wire.InputKind_INPUT_KIND_SHUFFLE:
			first, end := stage.share(task, int(read.Partitions)), stage.share(task+1, int(read.Partitions))
			read.FirstPartition, read.Partitions = read.FirstPartition+first, end-first
		case wire.InputKind_INPUT_KIND_SAME_PARTITION:
			read.FirstTask, read.Tasks = uint32(task), 1
			read.Version = source.Version(read)
		}
		reads = append(reads, read)
	}
	return reads
}

// share returns the first of a shuffle's partitions that a task reads.
func (s *Stage) share(task id.Task, partitions int) uint32 {
	return uint32(uint64(task) * uint64(partitions) / uint64(s.Total()))
}

func (s *Stage) wholeRead() *wire.StageRead {
	read := &wire.StageRead{Stage: uint32(s.ID), StageName: s.Spec.GetName(), Tasks: s.Spec.GetTasks()}
	read.Version = s.Version(read)
	return read
}

func (j *Job) source(input *wire.StageInput) *Stage { return j.Stages[input.GetStage()] }

// samePartition reports whether each task reads just one task of the earlier
// stage. With the other kinds of input, each task reads all of them.
func samePartition(input *wire.StageInput) bool {
	return input.GetKind() == wire.InputKind_INPUT_KIND_SAME_PARTITION
}

// HasInput reports whether all that a task reads of earlier stages is there.
func (j *Job) HasInput(stage *Stage, task id.Task) bool {
	return j.sourcesAre(stage, task, func(source *Stage) TaskSet { return source.readable })
}

// sourcesAre reports whether each task that this one reads is in its stage's set.
func (j *Job) sourcesAre(stage *Stage, task id.Task, setOf func(source *Stage) TaskSet) bool {
	return !slices.ContainsFunc(stage.Spec.GetInputs(), func(input *wire.StageInput) bool {
		source := j.source(input)
		set := setOf(source)
		return set.Len() < source.Total() && (!samePartition(input) || !set.Has(task))
	})
}

// HasWinners reports whether all the tasks of a request, which are one or all of
// a stage's, have what it asks for: their stage output, their digests or their parts.
func (j *Job) HasWinners(request *wire.ListWinnersRequest) bool {
	read := request.GetRead()
	stage := j.Stage(id.Stage(read.GetStage()))
	switch {
	case stage == nil || stage.Void || uint64(read.GetFirstTask())+uint64(read.GetTasks()) > uint64(stage.Total()):
		return false
	case request.GetParts():
		return j.Phase == wire.Phase_PHASE_COMMITTING
	case j.Phase != wire.Phase_PHASE_RUNNING:
		return false
	}
	present := stage.readable
	if request.GetDigestsOnly() {
		present = stage.finished
	}
	return present.Len() == stage.Total() || read.GetTasks() == 1 && present.Has(id.Task(read.GetFirstTask()))
}

// Home returns the worker that holds a task's first same-partition input, or ""
// if it has none. The task runs best there.
func (j *Job) Home(stage *Stage, task id.Task) id.Worker {
	for _, input := range stage.Spec.GetInputs() {
		if winner := j.Winner(j.source(input), task); samePartition(input) && len(winner.GetDigest()) > 0 {
			return id.Worker(winner.GetWorker())
		}
	}
	return ""
}

// StageOutputs yields the winners whose stage output is on a worker's disk.
func (j *Job) StageOutputs(yield func(*wire.Attempt) bool) {
	for _, stage := range j.Stages {
		if !stage.HasOutput {
			continue
		}
		for task := range stage.readable.All {
			if winner := j.Winner(stage, task); len(winner.Digest) > 0 && !yield(winner) {
				return
			}
		}
	}
}

func sum(counts []uint32) (total uint64) {
	for _, count := range counts {
		total += uint64(count)
	}
	return total
}
