package fsm

import (
	"slices"

	"github.com/raftmr/raftmr/internal/wire"
)

// Demand is what a job's graph calls for at one moment. It holds until the next entry.
type Demand struct {
	// Work lists, in the plan's order, each stage that has a task ready or a live attempt.
	Work []Work
	// Unneeded lists the stages whose output can be deleted.
	Unneeded []*Stage
}

// Work is one stage's part of a Demand.
type Work struct {
	*Stage
	// Ready holds the tasks that are needed, can start and have no live attempt.
	Ready TaskSet
}

// need is what later stages want of one stage.
type need struct {
	// keep means that some task which is waiting or running reads the stage.
	keep bool
	// all means that a waiting task reads all of its tasks. Otherwise, waiting
	// tasks read those in some.
	all  bool
	some TaskSet
}

// Demand walks the graph from its last stage to its first.
//
// A task is needed if it has never finished. One whose output is gone is needed
// only if a needed task reads that output and has no live attempt, since a
// running reader may already have fetched it. So recovery goes as far up the
// graph as it must, and no further.
func (j *Job) Demand() (demand Demand) {
	if j.Phase != wire.Phase_PHASE_RUNNING {
		if last := j.Stages[len(j.Stages)-1]; j.open(last) {
			demand.Work = []Work{{last, last.required}}
		}
		return demand
	}
	needs := make([]need, len(j.Stages))
	for _, stage := range slices.Backward(j.Stages) {
		waiting := stage.required
		if asked := needs[stage.ID]; asked.all {
			waiting = waiting.union(stage.dormant)
		} else {
			waiting = waiting.union(stage.dormant.intersection(asked.some))
		}
		if waiting.Len() == 0 && !stage.Active() {
			// A stage that is not deterministic keeps its output. Making that again
			// voids its readers, and two such stages could do so to each other for ever.
			if stage.HasOutput && (stage.Void || !needs[stage.ID].keep && !stage.Nondeterministic) {
				demand.Unneeded = append(demand.Unneeded, stage)
			}
			continue
		}
		if ready := j.askSources(stage, waiting, needs); ready.Len() > 0 || stage.Active() {
			demand.Work = append(demand.Work, Work{stage, ready})
		}
	}
	slices.Reverse(demand.Work)
	return demand
}

// askSources adds what a stage's waiting and running tasks need to needs, and
// returns the waiting tasks that can start. A task that may have a checkpoint needs
// only the digests of its input, until it has looked.
func (j *Job) askSources(stage *Stage, waiting TaskSet, needs []need) TaskSet {
	for _, kept := range stage.Spec.GetKeep() {
		needs[kept].keep = true
	}
	toRun, toLook := waiting.without(stage.mayRestore), waiting.intersection(stage.mayRestore)
	ready := toRun
	for _, input := range stage.Spec.GetInputs() {
		source, asked := j.source(input), &needs[input.GetStage()]
		asked.keep = true
		ready, toLook = served(ready, input, source, source.readable), served(toLook, input, source, source.finished)
		switch {
		case toRun.Len() == 0 || source.readable.Len() == source.Total():
		case samePartition(input):
			asked.some = asked.some.union(toRun)
		default:
			asked.all = true
		}
	}
	return ready.union(toLook)
}

// served returns those of the tasks that read, through one input, only the present tasks of its source.
func served(tasks TaskSet, input *wire.StageInput, source *Stage, present TaskSet) TaskSet {
	switch {
	case tasks.Len() == 0 || present.Len() == source.Total():
		return tasks
	case samePartition(input):
		return tasks.intersection(present)
	}
	return TaskSet{}
}
