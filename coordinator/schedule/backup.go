package schedule

import (
	"cmp"
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// An attempt is a straggler after stragglerMS, if that is also stragglerFactor
// times its finished peers' mean (section 3.6 of the MapReduce paper).
const (
	stragglerMS     = 10_000
	stragglerFactor = 3
)

// backUp gives idle slots second attempts at the stragglers of a phase that has
// nothing else left to assign.
func (r *round) backUp(claims []*claim) {
	for _, c := range claims {
		tally := c.Tally(c.phase)
		wanted := (c.phase == wire.Phase_PHASE_MAP && !c.Spec.GetNoMapBackups()) || (c.phase == wire.Phase_PHASE_REDUCE && !c.Spec.GetNoReduceBackups())
		if r.freeSlots == 0 || !wanted || c.PendingCount(c.phase) > 0 || tally.GetDone() == 0 {
			continue
		}
		limitMS := max(stragglerMS, stragglerFactor*tally.GetWinnersMs()/int64(tally.GetDone()))
		var stragglers []*wire.Attempt
		for attempt := range c.Live {
			if attempt.GetPhase() == c.phase && attempt.GetStartedMs() != 0 && r.nowMS-attempt.GetStartedMs() > limitMS &&
				len(c.Rivals(c.phase, id.Task(attempt.GetTask()))) == 1 && !r.finishing[fsm.Change{Job: c.Job, Attempt: attempt}.Ref()] {
				stragglers = append(stragglers, attempt)
			}
		}
		slices.SortFunc(stragglers, func(a, b *wire.Attempt) int { return cmp.Compare(a.GetId(), b.GetId()) })
		for _, slow := range stragglers {
			task := id.Task(slow.GetTask())
			// A backup that fails must not use up the attempts of a task that is only slow.
			if lastFailed(c, task).GetBackup() {
				continue
			}
			if to := emptiest(r.seatsFor(c), 0, func(s *seat) bool { return s.Info.GetId() != slow.GetWorker() }); to != nil {
				r.assign(c, task, to, true)
			}
		}
	}
}
