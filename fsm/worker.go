package fsm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Worker is a worker that has joined and is not known to be lost.
type Worker struct {
	Info *wire.WorkerInfo
	live map[Ref]Change
	// reserved adds up the attempts of live that take a slot.
	reserved wire.Resources
}

func (w *Worker) add(attempt Change) {
	w.live[attempt.Ref()] = attempt
	w.reserved = w.reserved.Plus(w.Cost(attempt))
}

func (w *Worker) remove(attempt Change) {
	delete(w.live, attempt.Ref())
	w.reserved = w.reserved.Minus(w.Cost(attempt))
}

// Cost is what an attempt takes of the worker. A control task takes nothing.
func (w *Worker) Cost(attempt Change) wire.Resources {
	if !attempt.Attempt.GetKind().TakesSlot() {
		return wire.Resources{}
	}
	return w.Info.Cost(attempt.Job.Needs(attempt.Stage()))
}

// Reserved is the cost of all the attempts that it has queued or running.
func (w *Worker) Reserved() wire.Resources { return w.reserved }

// ID is the worker's id.
func (w *Worker) ID() id.Worker { return id.Worker(w.Info.GetId()) }

// Load is the number of compute attempts that it has queued or running.
func (w *Worker) Load() int { return int(w.reserved.Slots) }

// ControlLoad is the number of its other attempts, which take no slot.
func (w *Worker) ControlLoad() int { return len(w.live) - w.Load() }

// Attempts returns the attempts of both kinds, oldest first.
func (w *Worker) Attempts() []Change {
	return slices.SortedFunc(maps.Values(w.live), func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Attempt.AssignedMs, b.Attempt.AssignedMs), cmp.Compare(a.Job.ID(), b.Job.ID()), cmp.Compare(a.Attempt.Id, b.Attempt.Id))
	})
}

func (s *State) sortedWorkers() []*Worker {
	return slices.SortedFunc(s.Workers(), func(a, b *Worker) int { return cmp.Compare(a.ID(), b.ID()) })
}

func (s *State) join(info *wire.WorkerInfo) {
	worker := s.workers[id.Worker(info.GetId())]
	if worker == nil {
		worker = &Worker{live: map[Ref]Change{}}
		s.workers[id.Worker(info.GetId())] = worker
	}
	// Costs depend on the worker's size.
	worker.Info, worker.reserved = info, wire.Resources{}
	for _, attempt := range worker.live {
		worker.add(attempt)
	}
}

func (s *State) loseWorker(lost id.Worker) {
	worker := s.workers[lost]
	if worker == nil {
		return
	}
	affected := map[*Job]bool{}
	for _, live := range worker.Attempts() {
		job, attempt := live.Job, live.Attempt
		// An earlier turn of this loop may have failed the job.
		if attempt.Outcome != wire.Outcome_OUTCOME_UNSPECIFIED {
			continue
		}
		affected[job] = true
		s.end(job, attempt, wire.Outcome_OUTCOME_WORKER_LOST)
		if attempt.StartedMs != 0 {
			s.countSystemError(job, attempt, fmt.Sprintf("worker %s was lost", lost))
		}
	}
	for _, job := range s.live {
		if job.loseOutputOn(lost) || affected[job] {
			job.WorkersLost++
		}
		delete(job.Declined, string(lost))
	}
	delete(s.workers, lost)
}
