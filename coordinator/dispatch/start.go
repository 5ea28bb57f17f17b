package dispatch

import (
	"fmt"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// startLimit is how long a worker that sends heartbeats may leave an attempt
	// waiting without a reason. It is longer than silenceLimit, so that a worker
	// which is only frozen or cut off is judged by that rule instead.
	startLimit = silenceLimit + silenceLimit/2
	// unresponsiveFor is how long every job then avoids the worker, unless it
	// shows sooner that it takes orders again.
	unresponsiveFor = 8 * startLimit
	// startCheckGap is the time between two checks. Each visits every queued attempt,
	// which is too costly for every tick.
	startCheckGap = 5 * Tick
)

// endUnstarted ends the attempts that a worker should long since have started
// or given back. The only reason to wait is that other attempts leave no room.
func (d *Dispatcher) endUnstarted(state *fsm.State, s *Session) {
	worker := state.Worker(s.Worker)
	if worker == nil {
		return
	}
	// A worker starts attempts in order, so the largest that waits may hold up all the others.
	var running, largest wire.Resources
	for ref, sent := range s.attempts {
		switch live, ok := state.Live(ref); {
		case !ok:
		case !sent.started:
			largest = largest.Max(worker.Cost(live))
		case s.Progress[ref].GetStalled() == "":
			running = running.Plus(worker.Cost(live))
		}
	}
	busy, late := s.advanced || !running.Plus(largest).Within(worker.Info.Capacity()), false
	s.advanced = false
	for _, sent := range s.attempts {
		if sent.started || (sent.takesSlot && !sent.recalled && busy) {
			sent.overdue = 0
		} else if sent.overdue += startCheckGap; sent.overdue >= startLimit {
			late = true
		}
	}
	if !late {
		s.Unresponsive = s.Unresponsive && d.age < s.lateAt+unresponsiveFor
		return
	}
	s.Unresponsive, s.lateAt = true, d.age
	for _, live := range worker.Attempts() {
		if sent := s.attempts[live.Ref()]; sent != nil && sent.overdue >= startLimit {
			sent.overdue = 0
			d.Propose(&wire.Command{Kind: &wire.Command_Finish{Finish: &wire.Result{
				Job: string(live.Job.ID()), Attempt: live.Attempt.GetId(), Outcome: wire.Outcome_OUTCOME_SYSTEM_ERROR,
				Message: fmt.Sprintf("the worker did not start the attempt within %v", startLimit),
			}}}, nil)
		}
	}
}
