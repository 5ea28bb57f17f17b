// Package schedule is the leader's policy: which task goes to which worker,
// and when to give up on a worker or a job.
//
// It reads the replicated state and proposes commands, which the state machine
// checks again. Like that machine it has no clock, randomness or I/O, so a
// simulation replays exactly. What it remembers is only advice, and a new
// leader starts without it.
package schedule

import (
	"cmp"
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// MaxAssignments bounds the assignments in one decision, and so an entry's size.
const MaxAssignments = 2000

const (
	// turnMS is how long a job goes before its equals. Passing a slot on after
	// each short task would start a process for each.
	turnMS = 250
	// firstTurnMS is longer, so that a small job ends in the first slot that it gets.
	firstTurnMS = 2000
)

// Scheduler belongs to one leader's term.
type Scheduler struct {
	jobs map[id.Job]*jobMemory
	// suspects are stuck workers whose tasks others have completed.
	suspects map[id.Worker]bool
	// overfilledMS is when jobs were first seen to have filled every disk, or 0.
	overfilledMS int64
}

// Situation is what the leader knows beyond the replicated state.
type Situation struct {
	NowMS int64
	// Connected are the workers that have a session, in a fixed order.
	Connected []*Condition
	// Finishing are results that will precede the decision in its entry. Their
	// slots count as free, so a completion and the next assignment share a commit.
	Finishing []*wire.Result
}

// Condition is how a connected worker is doing, mostly as in its last wire.Report.
type Condition struct {
	Worker  id.Worker
	Paused  string
	Stuck   bool
	Scratch []*wire.ScratchUse
	// Unresponsive is the leader's own finding that it has lately ignored orders.
	Unresponsive bool
	// Progress holds the running attempts that have reported any.
	Progress map[fsm.Ref]*wire.Progress
}

// Decision is what to do now.
type Decision struct {
	Commands []*wire.Command
	// Recalls are held attempts to ask back. They need no entry: an attempt
	// ends only when its worker answers that it has not started.
	Recalls []fsm.Change
}

// New returns a scheduler that remembers nothing.
func New() *Scheduler {
	return &Scheduler{jobs: map[id.Job]*jobMemory{}, suspects: map[id.Worker]bool{}}
}

// Decide proposes the next commands. Call it again after each entry that
// changed anything, and every so often for the sake of time limits.
func (s *Scheduler) Decide(state *fsm.State, situation Situation) Decision {
	r := s.newRound(state, situation)
	r.relieveFullDisks()
	r.boundState()
	var slotClaims []*claim
	for _, job := range state.LiveJobs() {
		c := r.newClaim(job)
		switch {
		case r.giveUp(c), r.discardUnreachableOutput(c), r.endStalledReducers(c), !c.runnable:
		case c.phase.TakesSlot():
			r.keepSlotsForReducers(c)
			slotClaims = append(slotClaims, c)
		case c.unplaced > 0:
			r.placeOne(c, 0)
		}
	}
	r.fillSlots(slotClaims)
	r.holdAhead(slotClaims)
	r.recall(slotClaims)
	r.backUp(slotClaims)
	return r.Decision
}

// keepSlotsForReducers leaves the slots of a job's last maps out of this
// decision. Its reducers can be assigned only in the next, and would otherwise
// find those slots taken by another job's long tasks.
func (r *round) keepSlotsForReducers(c *claim) {
	if c.phase != wire.Phase_PHASE_MAP || c.load > 0 || c.unplaced > 0 || c.Tally(wire.Phase_PHASE_REDUCE).GetTotal() == 0 {
		return
	}
	for attempt := range c.Live {
		if s := r.seatOf(attempt); s != nil {
			r.occupy(s)
		}
	}
}

// fillSlots gives each free slot to the job that has the least running.
func (r *round) fillSlots(claims []*claim) {
	hungry := slices.DeleteFunc(slices.Clone(claims), func(c *claim) bool { return c.unplaced == 0 })
	for r.freeSlots > 0 && len(hungry) > 0 && len(r.Commands) < MaxAssignments {
		neediest := slices.MinFunc(hungry, func(a, b *claim) int {
			return cmp.Or(cmp.Compare(a.load, b.load), cmp.Compare(r.waitingSinceMS(a), r.waitingSinceMS(b)))
		})
		if !r.placeOne(neediest, 0) {
			hungry = slices.DeleteFunc(hungry, func(c *claim) bool { return c == neediest })
		}
	}
}

func (r *round) hasTurn(c *claim) bool { return r.nowMS < c.memory.turnEndsMS }

// waitingSinceMS is a job's place in line, which is the front during its turn.
func (r *round) waitingSinceMS(c *claim) int64 {
	if r.hasTurn(c) {
		return 0
	}
	return c.servedMS
}

func (r *round) assign(c *claim, task id.Task, to *seat, backup bool) {
	_, declined := c.Declined[string(to.ID())]
	r.Commands = append(r.Commands, &wire.Command{Kind: &wire.Command_Assign{Assign: &wire.Assign{
		Job: string(c.ID()), Phase: c.phase, Task: uint32(task), Worker: string(to.ID()), Backup: backup, AskAgain: declined,
	}}})
	if declined {
		// One task is enough to find out whether the worker has recovered.
		c.memory.of(to.ID()).postponeAsking(r.nowMS)
		c.seats = slices.DeleteFunc(c.seats, func(s *seat) bool { return s == to })
	}
	if !c.phase.TakesSlot() {
		to.chores++
		return
	}
	r.occupy(to)
	c.load++
	c.servedMS = r.nowMS
	if c.memory.turnEndsMS == 0 {
		c.memory.turnEndsMS = r.nowMS + firstTurnMS
	} else if !r.hasTurn(c) {
		c.memory.turnEndsMS = r.nowMS + turnMS
	}
}
