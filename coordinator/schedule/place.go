package schedule

import (
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// lookahead is how many tasks that must wait may be passed over.
	lookahead = 64
	// A retry waits firstRetryMS, doubling up to maxRetryMS, so that the
	// cluster's limit of faults outlasts a few minutes without storage.
	firstRetryMS = 50
	maxRetryMS   = 10_000
	// promptRetries is how many of a job's own failures are retried at once.
	promptRetries = 8
	// elsewhereMS is how long a retry waits for a worker where it has not failed.
	elsewhereMS = 5_000
)

// placeOne assigns the job's first task that has somewhere to go. A worker may
// hold up to ahead attempts a slot beyond those that it runs.
func (r *round) placeOne(c *claim, ahead int) bool {
	seats := r.seatsFor(c)
	if emptiest(seats, ahead, func(*seat) bool { return true }) == nil {
		return false
	}
	if c.queue == nil {
		want := min(MaxAssignments, r.freeSlots+r.slotsOf(c)*r.holdDepth(c)) + lookahead
		for task := range c.Pending(c.phase) {
			if c.queue = append(c.queue, task); len(c.queue) == want {
				break
			}
		}
	}
	for len(c.queue) > 0 {
		task := c.queue[0]
		c.queue = c.queue[1:]
		if r.resting(c, task) {
			continue
		}
		if to := emptiest(seats, ahead, r.suits(c, task)); to != nil {
			r.assign(c, task, to, false)
			c.unplaced--
			return true
		}
	}
	return false
}

// emptiest returns the suitable seat with room that has the least load a slot.
func emptiest(seats []*seat, ahead int, suitable func(*seat) bool) *seat {
	var best *seat
	for _, s := range seats {
		if s.load < s.slots()*(1+ahead) && (best == nil || s.load*best.slots() < best.load*s.slots()) && suitable(s) {
			best = s
		}
	}
	return best
}

// suits narrows a task to the workers where it has the best chance. It waits
// for one of those if any is available, however busy.
func (r *round) suits(c *claim, task id.Task) func(*seat) bool {
	var preferred func(*seat) bool
	record := c.Task(c.phase, task)
	switch {
	case lastFailed(c, task).GetId() > record.GetWinner() && !r.mayGoBack(c, task):
		preferred = func(s *seat) bool {
			return !slices.ContainsFunc(record.GetFailed(), func(failed uint32) bool {
				return c.Attempt(id.Attempt(failed)).GetWorker() == s.Info.GetId()
			})
		}
	case record.GetOutputLost() && r.state.Worker(id.Worker(c.Winner(c.phase, task).GetWorker())) != nil,
		c.phase == wire.Phase_PHASE_REDUCE && c.memory.apart[task]:
		preferred = func(s *seat) bool { return s.Info.GetId() == c.GetRefuge() }
	case c.phase == wire.Phase_PHASE_CLEANUP:
		// To a worker that never saw the staging folder, it looks clean already.
		witness := c.Winner(wire.Phase_PHASE_COMMIT, 0)
		if witness == nil {
			witness = c.Winner(wire.Phase_PHASE_PLAN, 0)
		}
		preferred = func(s *seat) bool { return s.Info.GetId() == witness.GetWorker() }
	}
	if preferred != nil && slices.ContainsFunc(c.seats, preferred) {
		return preferred
	}
	return func(*seat) bool { return true }
}

// mayGoBack reports whether a failed task has waited long enough for another
// worker. Its last attempt always waits, so one bad worker can't fail a job.
func (r *round) mayGoBack(c *claim, task id.Task) bool {
	record := c.Task(c.phase, task)
	lastChance := record.GetFailures()+1 == c.FailureLimit(c.phase) || record.GetFaults()+1 == fsm.MaxFaults
	return !lastChance && !r.failedWithin(lastFailed(c, task), elsewhereMS)
}

// failedWithin is false for a time in the future. That came from another
// leader's clock, and is no reason to wait.
func (r *round) failedWithin(failed *wire.Attempt, spanMS int64) bool {
	agoMS := r.nowMS - failed.GetEndedMs()
	return agoMS >= 0 && agoMS < spanMS
}

// lastFailed is nil for a task that has never failed.
func lastFailed(c *claim, task id.Task) *wire.Attempt {
	failed := c.Task(c.phase, task).GetFailed()
	if len(failed) == 0 {
		return nil
	}
	return c.Attempt(id.Attempt(failed[len(failed)-1]))
}

// resting reports whether a task failed, or lost its output, too recently to be tried again.
func (r *round) resting(c *claim, task id.Task) bool {
	record, last := c.Task(c.phase, task), lastFailed(c, task)
	if record.GetOutputLost() && record.GetWinner() > last.GetId() {
		last = c.Winner(c.phase, task)
	}
	if last == nil {
		return false
	}
	doublings := int(record.GetFaults()) - 1
	if last.GetOutcome() == wire.Outcome_OUTCOME_FAILED {
		doublings = int(record.GetFailures()) - promptRetries
	}
	if doublings < 0 {
		return false
	}
	return r.failedWithin(last, min(int64(firstRetryMS)<<min(doublings, 10), maxRetryMS))
}

// seatsFor returns the workers that can run the job, less those that it avoids
// unless there is no other.
func (r *round) seatsFor(c *claim) []*seat {
	if c.seats != nil {
		return c.seats
	}
	var trusted, avoided []*seat
	for _, s := range r.seats {
		switch {
		case Unfit(c.Job, s.Info) != "":
		case c.memory.avoids(s.ID(), r.nowMS):
			avoided = append(avoided, s)
		default:
			trusted = append(trusted, s)
		}
	}
	if c.seats = trusted; len(trusted) == 0 {
		c.seats = avoided
	}
	return c.seats
}

func (r *round) slotsOf(c *claim) int {
	slots := 0
	for _, s := range r.seatsFor(c) {
		slots += s.slots()
	}
	return slots
}
