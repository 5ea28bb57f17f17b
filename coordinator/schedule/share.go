package schedule

// This file decides which job gets the room that is free.

import (
	"cmp"
	"math"
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// turnMS is how long a job goes before its equals. Passing a slot on after
	// each short task would start a process for each.
	turnMS = 250
	// firstTurnMS is longer, so that a small job ends in the first slot that it gets.
	firstTurnMS = 2000
)

func (j *jobView) priority() int32 { return j.GetSpec().GetPriority() }

// byPriority sorts the highest priority first.
func byPriority(a, b *jobView) int { return cmp.Compare(b.priority(), a.priority()) }

// share is the fraction of the cluster that the job is using.
func (j *jobView) share() float64 { return float64(j.load) * j.taskShare }

// shareOf is the fraction of the cluster that one task takes, in the resource of
// which it takes the most. For ordinary tasks that is a slot.
func (p *pass) shareOf(needs *wire.Needs) float64 {
	return wire.Resources{
		Slots: 1, MilliCPUs: min(1000*int64(needs.GetCpus()), p.largest.MilliCPUs), MemoryBytes: min(needs.GetMemoryBytes(), p.largest.MemoryBytes),
	}.ShareOf(p.total)
}

// fillSlots gives each free slot to the job of highest priority, among equals to the
// one with the smallest share of the cluster, and within that job to its earliest stage.
func (p *pass) fillSlots(stages []*stageView) {
	waiting := slices.DeleteFunc(slices.Clone(stages), func(s *stageView) bool { return !p.wantsSlot(s) })
	if p.freeSlots > 0 && len(waiting) > 0 {
		p.holdForQueuedTasks(stages, waiting)
	}
	for p.freeSlots > 0 && len(waiting) > 0 && len(p.Commands) < MaxAssignments {
		next := slices.MinFunc(waiting, func(a, b *stageView) int {
			return cmp.Or(byPriority(a.job, b.job), cmp.Compare(a.job.share(), b.job.share()), cmp.Compare(p.waitingSinceMS(a.job), p.waitingSinceMS(b.job)))
		})
		if p.placeOne(next, 0) {
			continue
		}
		if waiting = slices.DeleteFunc(waiting, func(s *stageView) bool { return s == next }); !p.wantsSlot(next) {
			continue
		}
		if task, ready := p.firstReady(next); ready {
			p.holdForLargeTasks(next, task)
		}
	}
}

func (p *pass) hasTurn(job *jobView) bool { return p.nowMS < job.memory.turnEndsMS }

// waitingSinceMS is a job's place in line, which is the front during its turn.
func (p *pass) waitingSinceMS(job *jobView) int64 {
	if p.hasTurn(job) {
		return 0
	}
	return job.servedMS
}

// hold keeps a worker's free room for one job, until the end of the pass. It shuts
// out all jobs of lower priority, and those of the same priority whose share of
// the cluster is at least minShare.
type hold struct {
	job      *jobView
	minShare float64
}

// heldAgainst returns the job for which the worker is closed to this one, or nil.
func (w *workerView) heldAgainst(job *jobView) *jobView {
	for _, h := range w.holds {
		if order := byPriority(h.job, job); order < 0 || order == 0 && h.job != job && job.share() >= h.minShare {
			return h.job
		}
	}
	return nil
}

// holdForLargeTasks has workers make room for a stage whose turn has come, but
// whose tasks don't fit. Smaller tasks would otherwise take each slot as it came
// free, for ever. It chooses the workers that are nearest to having room. Those
// only get nearer while they are held, so later passes choose them again.
func (p *pass) holdForLargeTasks(s *stageView, task id.Task) {
	job, own := s.job, p.tasksByWorker(s.job)
	var workers []*workerView
	for _, w := range p.candidates(s, task) {
		switch holder := w.heldAgainst(job); {
		case w.load() >= w.slots():
		case holder != nil && w.fits(s, 0):
			job.memory.yieldsTo = holder.Job
		// If the job's own tasks leave too little room, other jobs may as well use the rest.
		case holder == nil && w.Info.Cost(s.needs).Times(own[w.ID()]+1).Within(w.Info.Capacity()):
			workers = append(workers, w)
		}
	}
	fullness := func(w *workerView) float64 { return w.with(s).ShareOf(w.Info.Capacity()) }
	slices.SortStableFunc(workers, func(a, b *workerView) int { return cmp.Compare(fullness(a), fullness(b)) })
	wanted := s.unplaced
	if s.limits.Running > 0 {
		wanted = min(wanted, int(s.limits.Running)-job.load)
	}
	for i, w := range workers[:min(wanted, len(workers))] {
		// A job is owed its first task, and more until it has as large a share as its equal.
		h := hold{job, float64(job.load+i+1) * job.taskShare}
		if w.Info.Cost(s.needs).Within(w.free) {
			// The room was there, and went to a job whose turn came first. Emptying the
			// worker again at once would leave most of it idle for the whole of that turn.
			h.minShare = math.Inf(1)
		} else if job.load+i == 0 {
			h.minShare = 0
		}
		w.holds = append(w.holds, h)
	}
}

// tasksByWorker counts the slots that a job will have on each worker after this decision so far.
func (p *pass) tasksByWorker(job *jobView) map[id.Worker]int {
	counts := map[id.Worker]int{}
	for _, worker := range job.assigned {
		counts[worker]++
	}
	for attempt := range job.Live {
		if attempt.GetKind().TakesSlot() && !p.finishing[fsm.Change{Job: job.Job, Attempt: attempt}.Ref()] {
			counts[id.Worker(attempt.GetWorker())]++
		}
	}
	return counts
}

// holdForQueuedTasks keeps jobs of lower priority out of the room in which a queued
// task could run, until that task has been recalled from its busy worker.
func (p *pass) holdForQueuedTasks(stages, waiting []*stageView) {
	lowest := slices.MaxFunc(waiting, func(a, b *stageView) int { return byPriority(a.job, b.job) }).job.priority()
	higher := slices.DeleteFunc(slices.Clone(stages), func(s *stageView) bool { return s.job.priority() <= lowest })
	if len(higher) == 0 {
		return
	}
	held := map[*stageView]bool{}
	for s := range p.queued(higher) {
		if held[s] {
			continue
		}
		held[s] = true
		for _, w := range p.workersFor(s) {
			if w.fits(s, 0) {
				w.holds = append(w.holds, hold{s.job, math.Inf(1)})
			}
		}
	}
}
