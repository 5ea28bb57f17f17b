// Package schedule is the leader's policy: which task goes to which worker,
// and when to give up on a job.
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

// turnMS is how long a job goes before its equals. Passing a slot on after each
// short task would start a process for each.
const turnMS = 250

// Scheduler belongs to one leader's term.
type Scheduler struct {
	jobs map[id.Job]*jobMemory
}

// Situation is what the leader knows beyond the replicated state.
type Situation struct {
	NowMS int64
	// Available are the workers that are connected and want tasks, in a fixed order.
	Available []id.Worker
	// Finishing are results that will precede the decision in its entry. Their
	// slots count as free, so a completion and the next assignment share a commit.
	Finishing []*wire.Result
}

// Decision is what to do now.
type Decision struct {
	Commands []*wire.Command
	// Recalls are held attempts to ask back. They need no entry: an attempt
	// ends only when its worker answers that it has not started.
	Recalls []fsm.Change
}

// New returns a scheduler that remembers nothing.
func New() *Scheduler { return &Scheduler{jobs: map[id.Job]*jobMemory{}} }

// seat is an available worker during one decision.
type seat struct {
	*fsm.Worker
	load int
}

func (s *seat) slots() int { return int(s.Info.GetSlots()) }

// claim is a runnable job during one decision.
type claim struct {
	*fsm.Job
	memory *jobMemory
	phase  wire.Phase
	// load is its live attempts, and servedMS when it was last given one, or else submitted.
	load     int
	servedMS int64
	// queue holds the first of its pending tasks that this decision has not placed.
	queue []id.Task
	// unplaced counts all of those.
	unplaced int
	// seats are the workers that it may use.
	seats []*seat
}

// round is the making of one decision.
type round struct {
	Decision
	state     *fsm.State
	nowMS     int64
	seats     []*seat
	finishing map[fsm.Ref]bool
	freeSlots int
}

// Decide proposes the next commands. Call it again after each entry that
// changed anything, and every so often for the sake of time limits.
func (s *Scheduler) Decide(state *fsm.State, situation Situation) Decision {
	r := &round{state: state, nowMS: situation.NowMS, finishing: map[fsm.Ref]bool{}}
	freedOn, freedIn := map[id.Worker]int{}, map[*fsm.Job]int{}
	for _, result := range situation.Finishing {
		ref := fsm.RefOf(result)
		if live, ok := state.Live(ref); ok && !r.finishing[ref] {
			r.finishing[ref] = true
			freedOn[id.Worker(live.Attempt.GetWorker())]++
			freedIn[live.Job]++
		}
	}
	for _, available := range situation.Available {
		if worker := state.Worker(available); worker != nil {
			seat := &seat{Worker: worker, load: worker.Load() - freedOn[available]}
			r.seats = append(r.seats, seat)
			r.freeSlots += max(0, seat.slots()-seat.load)
		}
	}
	var claims []*claim
	for _, job := range state.LiveJobs() {
		memory := s.remember(job.ID())
		if phase, ok := job.Runnable(); ok && !r.giveUp(job, memory) {
			claim := &claim{Job: job, memory: memory, phase: phase, load: job.LiveCount() - freedIn[job], unplaced: job.PendingCount(phase)}
			if claim.servedMS = job.GetSubmittedMs(); len(job.Attempts) > 0 {
				claim.servedMS = job.Attempts[len(job.Attempts)-1].GetAssignedMs()
			}
			claims = append(claims, claim)
		}
	}
	r.fillSlots(claims)
	r.holdAhead(claims)
	r.recall(claims)
	r.backUp(claims)
	return r.Decision
}

// fillSlots gives each free slot to the job that has the least running.
func (r *round) fillSlots(claims []*claim) {
	hungry := slices.DeleteFunc(slices.Clone(claims), func(c *claim) bool { return c.unplaced == 0 })
	for r.freeSlots > 0 && len(hungry) > 0 && len(r.Commands) < MaxAssignments {
		neediest := slices.MinFunc(hungry, func(a, b *claim) int {
			// A job that only has to publish or clean up goes before its equals.
			return cmp.Or(cmp.Compare(a.load, b.load), cmp.Compare(max(b.phase, wire.Phase_PHASE_REDUCE), max(a.phase, wire.Phase_PHASE_REDUCE)), cmp.Compare(r.waitingSinceMS(a), r.waitingSinceMS(b)))
		})
		if !r.placeOne(neediest, 0) {
			hungry = slices.DeleteFunc(hungry, func(c *claim) bool { return c == neediest })
		}
	}
}

func (r *round) hasTurn(c *claim) bool {
	began := c.memory.turnBeganMS
	return began != 0 && began <= r.nowMS && r.nowMS < began+turnMS
}

// waitingSinceMS is a job's place in line, which is the front during its turn.
func (r *round) waitingSinceMS(c *claim) int64 {
	if r.hasTurn(c) {
		return 0
	}
	return c.servedMS
}

func (r *round) assign(c *claim, task id.Task, to *seat, backup bool) {
	r.Commands = append(r.Commands, &wire.Command{Kind: &wire.Command_Assign{Assign: &wire.Assign{
		Job: string(c.ID()), Phase: c.phase, Task: uint32(task), Worker: string(to.ID()), Backup: backup,
	}}})
	if to.load < to.slots() {
		r.freeSlots--
	}
	to.load++
	c.load++
	c.servedMS = r.nowMS
	if !r.hasTurn(c) {
		c.memory.turnBeganMS = r.nowMS
	}
}
