package schedule

import (
	"cmp"
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// lookahead is how many tasks that must wait may be passed over.
	lookahead = 64
	// minControlTasks is how many control tasks a worker may have at once, if it
	// has fewer slots than that.
	minControlTasks = 4
)

// placeOne assigns the stage's first task that has somewhere to go. A worker may
// queue up to depth attempts for each slot, beyond those that it runs.
//
// A task that reads the same partition of an earlier stage goes to the worker
// that has it. It goes elsewhere only to use a slot that would otherwise be idle.
func (p *pass) placeOne(s *stageView, depth int) bool {
	best := emptiest(p.workersFor(s), s, depth, anyWorker)
	if best == nil || p.atLimit(s) {
		return false
	}
	if len(s.rescues) > 0 && depth == 0 {
		p.assign(s, s.rescues[0], best, true)
		s.rescues, s.unplaced = s.rescues[1:], s.unplaced-1
		return true
	}
	if s.next == nil {
		want := min(MaxAssignments, p.freeSlots+p.slotsOf(s)*p.queueDepth(s)) + lookahead
		for task := range s.Ready.All {
			if s.next = append(s.next, task); len(s.next) == want {
				break
			}
		}
	}
	for len(s.next) > 0 {
		task := s.next[0]
		if s.next = s.next[1:]; p.backingOff(s, task) {
			continue
		}
		switch home := p.home(s, task); {
		case home == nil:
			if p.place(s, task, p.workerFor(s, task, depth)) {
				return true
			}
		case hasRoom(home, s, depth):
			return p.place(s, task, home)
		default:
			s.displaced = append(s.displaced, task)
		}
	}
	// The last of them would have had the longest wait at home.
	if last := len(s.displaced) - 1; last >= 0 && depth == 0 {
		task := s.displaced[last]
		s.displaced = s.displaced[:last]
		return p.place(s, task, best)
	}
	return false
}

// place assigns a ready task to a worker, unless that is nil.
func (p *pass) place(s *stageView, task id.Task, to *workerView) bool {
	if to != nil {
		p.assign(s, task, to, false)
		s.unplaced--
	}
	return to != nil
}

// home returns the worker that holds a task's same-partition input. It is nil
// if the stage can't use that worker, or if the task has had trouble, which
// matters more to its placement.
func (p *pass) home(s *stageView, task id.Task) *workerView {
	if home := s.job.Home(s.Stage, task); home != "" && preference(s, task) == nil {
		return findWorker(p.workersFor(s), home)
	}
	return nil
}

func anyWorker(*workerView) bool { return true }

func hasRoom(w *workerView, s *stageView, depth int) bool {
	if s.Kind().TakesSlot() {
		return w.fits(s, depth) && w.heldAgainst(s.job) == nil
	}
	return w.controlLoad < max(minControlTasks, w.slots())
}

// fits reports whether the worker has the slot, cores and memory for one more of the stage's tasks.
func (w *workerView) fits(s *stageView, depth int) bool {
	return w.with(s).Within(w.Info.Capacity().Times(1 + depth))
}

// with is what the worker would use with one more of the stage's tasks.
func (w *workerView) with(s *stageView) wire.Resources { return w.used.Plus(w.Info.Cost(s.needs)) }

// emptiest returns the suitable worker with room for a task of the stage that has
// the fewest attempts for each slot.
func emptiest(workers []*workerView, s *stageView, depth int, suitable func(*workerView) bool) *workerView {
	var best *workerView
	for _, w := range workers {
		if (best == nil || (w.load()+w.controlLoad)*best.slots() < (best.load()+best.controlLoad)*w.slots()) && hasRoom(w, s, depth) && suitable(w) {
			best = w
		}
	}
	return best
}

// workerFor returns the worker with room where a task has the best chance, or nil.
// A task waits for a better worker if there is one, however busy, except that a
// retry may in time go back to where it failed.
func (p *pass) workerFor(s *stageView, task id.Task, depth int) *workerView {
	workers, preferred := p.workersFor(s), preference(s, task)
	if preferred != nil && slices.ContainsFunc(workers, preferred) {
		if to := emptiest(workers, s, depth, preferred); to != nil || !p.mayGoBack(s, task) {
			return to
		}
	}
	return emptiest(workers, s, depth, anyWorker)
}

// candidates returns the workers for which a task waits: those that it prefers, if there are any.
func (p *pass) candidates(s *stageView, task id.Task) []*workerView {
	workers := slices.Clone(p.workersFor(s))
	if preferred := preference(s, task); preferred != nil && slices.ContainsFunc(workers, preferred) {
		return slices.DeleteFunc(workers, func(w *workerView) bool { return !preferred(w) })
	}
	return workers
}

// preference returns nil for a task that is equally likely to succeed anywhere.
func preference(s *stageView, task id.Task) (preferred func(*workerView) bool) {
	job, record := s.job, s.Task(task)
	switch {
	case lastFailed(s, task).GetId() > record.GetWinner():
		preferred = func(w *workerView) bool {
			return !slices.ContainsFunc(record.GetFailed(), func(failed uint32) bool {
				return job.Attempt(id.Attempt(failed)).GetWorker() == w.Info.GetId()
			})
		}
	case record.GetOutput() == wire.OutputState_OUTPUT_STATE_LOST:
		// The disk that lost the output may do so again.
		preferred = func(w *workerView) bool { return w.Info.GetId() != job.Winner(s.Stage, task).GetWorker() }
	case s.Kind() == wire.StageKind_STAGE_KIND_CLEANUP:
		// To a worker that never saw the staging folder, it looks clean already.
		witness := job.Planner()
		if commit := job.LastStage(wire.StageKind_STAGE_KIND_COMMIT); commit != nil {
			witness = cmp.Or(job.Winner(commit, 0), witness)
		}
		preferred = func(w *workerView) bool { return w.Info.GetId() == witness.GetWorker() }
	}
	return preferred
}

// worthTrying reports whether a worker may well succeed at the stage's next task,
// even if the job would rather avoid it.
func (p *pass) worthTrying(s *stageView) func(*workerView) bool {
	return func(w *workerView) bool {
		_, declined := s.job.Declined[w.Info.GetId()]
		return !declined && !p.broken(w.ID()) && !s.persistent().hopeless(w.ID()) && !s.cannotFetch(w.ID())
	}
}

// workersFor returns the workers that can run the stage, less those that it
// avoids unless there is no other. It avoids those that are smaller than its tasks too.
func (p *pass) workersFor(s *stageView) []*workerView {
	if s.workers != nil {
		return s.workers
	}
	var trusted, avoided, askAgain []*workerView
	for _, w := range p.workers {
		_, declined := s.job.Declined[w.Info.GetId()]
		// A stalled attempt gives up its slot. More of its job would only stall
		// too, and take the slots that other jobs can use.
		stalled := p.stalledFor(s.job, w.ID())
		switch {
		case !wire.Accepts(w.Paused, s.Kind()) || stalled || mismatch(s.job.Job, w.Info) != "":
		case declined:
			if p.nowMS >= s.job.memory.of(w.ID()).askMS {
				askAgain = append(askAgain, w)
			}
		case p.avoids(s, w.ID()) || s.Kind().TakesSlot() && !w.Info.Has(s.needs):
			avoided = append(avoided, w)
		default:
			trusted = append(trusted, w)
		}
	}
	if s.workers, s.lastResort = trusted, len(trusted) == 0 && len(avoided) > 0; s.lastResort {
		if s.workers = avoided; slices.ContainsFunc(avoided, p.worthTrying(s)) {
			s.workers = slices.DeleteFunc(avoided, func(w *workerView) bool { return !p.worthTrying(s)(w) })
		}
	}
	s.workers = append(s.workers, askAgain...)
	return s.workers
}

func (p *pass) slotsOf(s *stageView) int {
	slots := 0
	for _, w := range p.workersFor(s) {
		slots += w.slots()
	}
	return slots
}
