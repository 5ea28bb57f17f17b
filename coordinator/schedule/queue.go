package schedule

import (
	"cmp"
	"iter"
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// A slot has about queuedWorkMS of work queued, and at least one task. That hides
	// the log's commit between two tasks, and lets a worker report its results only at its ticks.
	queuedWorkMS  = 600
	maxQueueDepth = 512
	depthPerDone  = 4
	// Tasks longer than shortTaskMS gain too little from being queued.
	shortTaskMS = 1000
	// A worker fetches the input of queued tasks in advance. With minFetchDepth of them,
	// a link stays busy even if a round trip takes longer than one task's data.
	minFetchDepth = 3
)

// queueDepth is how many of the stage's tasks a slot should have in reserve.
func (p *pass) queueDepth(s *stageView) int {
	done, totalMS := int64(s.GetDone()), s.GetWinnersMs()
	if done == 0 || totalMS > done*shortTaskMS {
		return 0
	}
	// Few tasks are weak evidence, so the depth grows with their number.
	depth := int(min(maxQueueDepth, depthPerDone*done, max(1, queuedWorkMS*done/max(1, totalMS))))
	if len(p.finishing) == 0 {
		depth = 1 // A deeper queue is not worth an entry of its own.
	}
	if s.ReadsStages() {
		return max(depth, minFetchDepth)
	}
	return depth
}

// waitingJobs holds the two jobs of highest priority among those that want a slot,
// or fewer. That is enough to know every job's strongest rival.
type waitingJobs []*jobView

func (p *pass) firstWaiting(stages []*stageView) (waiting waitingJobs) {
	for _, s := range stages {
		if p.wantsSlot(s) && !slices.Contains(waiting, s.job) {
			waiting = append(waiting, s.job)
			slices.SortFunc(waiting, byPriority)
			waiting = waiting[:min(2, len(waiting))]
		}
	}
	return waiting
}

// rivals reports whether another job, of no lower priority, wants a slot.
func (w waitingJobs) rivals(job *jobView) bool {
	return slices.ContainsFunc(w, func(other *jobView) bool { return other != job && other.priority() >= job.priority() })
}

// queueAhead queues short tasks on busy workers. It does so only for a job that
// has no rival, because a queue kept full would shut out the others.
func (p *pass) queueAhead(stages []*stageView, waiting waitingJobs) {
	for _, s := range stages {
		if waiting.rivals(s.job) {
			continue
		}
		// A task whose home had no free slot may fit in its queue.
		if len(s.displaced) > 0 {
			s.next, s.displaced = append(s.displaced, s.next...), nil
		}
		for depth := p.queueDepth(s); depth > 0 && s.unplaced > 0 && len(p.Commands) < MaxAssignments; {
			if !p.placeOne(s, depth) {
				break
			}
		}
	}
}

// recall asks for queued attempts back when they stand in a rival's way, or when
// another worker has room for them.
func (p *pass) recall(stages []*stageView, waiting waitingJobs) {
	contested := slices.ContainsFunc(stages, func(s *stageView) bool { return waiting.rivals(s.job) })
	if p.freeSlots == 0 && !contested {
		return
	}
	// An idle slot takes half of a long queue, since each recall costs it a round trip.
	alsoFrom := map[string]int{}
	for s, queued := range p.queued(stages) {
		switch from := queued.Attempt.GetWorker(); {
		case waiting.rivals(s.job):
			p.Recalls = append(p.Recalls, queued)
		case alsoFrom[from] > 0 && p.home(s, queued.Task()) == nil:
			p.Recalls = append(p.Recalls, queued)
			alsoFrom[from]--
		case p.freeSlots > 0:
			if to := p.workerFor(s, queued.Task(), 0); to != nil {
				p.Recalls = append(p.Recalls, queued)
				p.occupy(to, s.needs)
				owner := findWorker(p.workers, id.Worker(from))
				alsoFrom[from] = (owner.load()/owner.slots()-1)/2 - 1
			}
		}
	}
}

// queued yields the stages' attempts that wait on a worker for room, each worker's last first.
func (p *pass) queued(stages []*stageView) iter.Seq2[*stageView, fsm.Change] {
	views := map[*fsm.Stage]*stageView{}
	for _, s := range stages {
		views[s.Stage] = s
	}
	return func(yield func(*stageView, fsm.Change) bool) {
		for _, w := range p.workers {
			for _, live := range slices.Backward(p.beyondCapacity(w)) {
				if s := views[live.Stage()]; s != nil && live.Attempt.GetStartedMs() == 0 && !yield(s, live) {
					return
				}
			}
		}
	}
}

// beyondCapacity returns a worker's attempts from the first that doesn't fit beside the earlier ones.
func (p *pass) beyondCapacity(w *workerView) []fsm.Change {
	capacity := w.Info.Capacity()
	if w.used.Within(capacity) {
		return nil
	}
	attempts := slices.DeleteFunc(w.Attempts(), func(live fsm.Change) bool {
		return p.finishing[live.Ref()] || !live.Attempt.GetKind().TakesSlot() || slices.Contains(p.stalled[live.Job], live.Attempt)
	})
	// Attempts that one entry assigned are not listed in the order in which the worker got them.
	notStarted := func(live fsm.Change) int64 { return 1 - min(1, live.Attempt.GetStartedMs()) }
	slices.SortStableFunc(attempts, func(a, b fsm.Change) int { return cmp.Compare(notStarted(a), notStarted(b)) })
	var used wire.Resources
	for i, live := range attempts {
		if used = used.Plus(w.Cost(live)); !used.Within(capacity) {
			return attempts[i:]
		}
	}
	return nil
}
