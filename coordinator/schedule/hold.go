package schedule

import (
	"slices"

	"github.com/raftmr/raftmr/fsm"
)

const (
	// A slot holds about holdMS of work ahead, and at least one task. That hides
	// the commit between two tasks, and lets many results share an entry.
	holdMS       = 150
	maxHoldDepth = 512
	// Tasks longer than shortTaskMS gain too little from being held.
	shortTaskMS = 1000
)

// holdDepth is how many of the job's tasks a slot should hold in reserve.
func (r *round) holdDepth(c *claim) int {
	tally := c.Tally(c.phase)
	done, totalMS := int64(tally.GetDone()), tally.GetWinnersMs()
	if done == 0 || totalMS > done*shortTaskMS {
		return 0
	}
	// Few tasks are weak evidence, so the depth grows with their number.
	return int(min(maxHoldDepth, done, max(1, holdMS*done/max(1, totalMS))))
}

// holdAhead queues short tasks on busy workers. It does so only for a job that
// is alone in wanting slots: a queue kept full would starve the others.
func (r *round) holdAhead(claims []*claim) {
	waiting := slices.DeleteFunc(slices.Clone(claims), func(c *claim) bool { return c.unplaced == 0 })
	if len(waiting) != 1 {
		return
	}
	depth := r.holdDepth(waiting[0])
	for depth > 0 && len(r.Commands) < MaxAssignments {
		if !r.placeOne(waiting[0], depth) {
			return
		}
	}
}

// recall asks for held attempts back when a slot that could run them is idle,
// or when they stand in another job's way.
func (r *round) recall(claims []*claim) {
	byJob, waiting := map[*fsm.Job]*claim{}, 0
	for _, c := range claims {
		byJob[c.Job] = c
		if c.unplaced > 0 {
			waiting++
		}
	}
	idle := r.freeSlots
	for _, s := range r.seats {
		if s.load <= s.slots() || (idle == 0 && waiting < 2) {
			continue
		}
		attempts := slices.DeleteFunc(s.Attempts(), func(held fsm.Change) bool {
			return r.finishing[held.Ref()] || !held.Attempt.GetPhase().TakesSlot() || slices.Contains(r.stalled[held.Job], held.Attempt)
		})
		for _, held := range slices.Backward(attempts[min(len(attempts), s.slots()):]) {
			c := byJob[held.Job]
			switch {
			case c == nil || held.Attempt.GetStartedMs() != 0:
			case waiting >= 2:
				r.Recalls = append(r.Recalls, held)
			case idle > 0 && r.seatFor(c, held.Task(), 0) != nil:
				r.Recalls = append(r.Recalls, held)
				idle--
			}
		}
	}
}
