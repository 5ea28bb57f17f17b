package schedule

import (
	"cmp"
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// round is the making of one decision.
type round struct {
	*Scheduler
	Decision
	state *fsm.State
	nowMS int64
	// seats are the connected workers that are not draining.
	seats     []*seat
	freeSlots int
	// conditions holds every connected worker's.
	conditions map[id.Worker]*Condition
	finishing  map[fsm.Ref]bool
	// stalled holds each job's stalled attempts, in a fixed order.
	stalled map[*fsm.Job][]*wire.Attempt
	// idle counts each job's attempts that are finishing or stalled.
	idle map[*fsm.Job]int
	// verdicts counts the commands that end a job or give up on a worker.
	verdicts int
}

// seat is a worker during one decision.
type seat struct {
	*fsm.Worker
	*Condition
	// load and chores count its attempts in slots and outside them, less those
	// that are finishing or stalled.
	load, chores int
}

func (s *seat) slots() int { return int(s.Info.GetSlots()) }

// claim is a job during one decision.
type claim struct {
	*fsm.Job
	memory *jobMemory
	// phase is the one whose tasks may be assigned, if runnable is set.
	phase    wire.Phase
	runnable bool
	// load is its attempts that are neither finishing nor stalled.
	load int
	// servedMS is when it last had a slot, or else was submitted.
	servedMS int64
	// queue holds the first of its pending tasks that this decision has not placed.
	queue []id.Task
	// rescues are its tasks that need a backup because all their attempts are stalled.
	rescues []id.Task
	// unplaced counts the rescues and all the pending tasks that are left.
	unplaced int
	// seats are the workers that it may use, once seatsFor has chosen them.
	// lastResort means that it would avoid every one of those if it could.
	seats      []*seat
	lastResort bool
}

func (s *Scheduler) newRound(state *fsm.State, situation Situation) *round {
	r := &round{
		Scheduler: s, state: state, nowMS: situation.NowMS, conditions: make(map[id.Worker]*Condition, len(situation.Connected)),
		finishing: map[fsm.Ref]bool{}, stalled: map[*fsm.Job][]*wire.Attempt{}, idle: map[*fsm.Job]int{},
	}
	idleOn := map[id.Worker][]wire.Phase{}
	countIdle := func(live fsm.Change) {
		worker := id.Worker(live.Attempt.GetWorker())
		idleOn[worker] = append(idleOn[worker], live.Attempt.GetPhase())
		r.idle[live.Job]++
	}
	for _, result := range situation.Finishing {
		ref := fsm.RefOf(result)
		if live, ok := state.Live(ref); ok && !r.finishing[ref] {
			r.finishing[ref] = true
			countIdle(live)
		}
	}
	for _, condition := range situation.Connected {
		worker := state.Worker(condition.Worker)
		if worker == nil {
			continue
		}
		r.conditions[condition.Worker] = condition
		for _, live := range r.stalledOn(worker, condition) {
			r.stalled[live.Job] = append(r.stalled[live.Job], live.Attempt)
			countIdle(live)
		}
		if condition.Paused != wire.Draining {
			r.addSeat(&seat{Worker: worker, Condition: condition, load: worker.Load(), chores: worker.Chores()}, idleOn[condition.Worker])
		}
	}
	for worker := range s.suspects {
		if condition := r.conditions[worker]; condition == nil || !condition.Stuck {
			delete(s.suspects, worker)
		}
	}
	return r
}

func (r *round) stalledOn(worker *fsm.Worker, condition *Condition) []fsm.Change {
	if !condition.Stuck {
		return nil
	}
	return slices.DeleteFunc(worker.Attempts(), func(live fsm.Change) bool {
		return condition.Progress[live.Ref()].GetStalled() == "" || r.finishing[live.Ref()]
	})
}

// stalledFor reports whether the job has a stalled attempt on the worker.
func (r *round) stalledFor(c *claim, worker id.Worker) bool {
	return slices.ContainsFunc(r.stalled[c.Job], func(a *wire.Attempt) bool { return id.Worker(a.GetWorker()) == worker })
}

func (r *round) addSeat(s *seat, idle []wire.Phase) {
	for _, phase := range idle {
		if phase.TakesSlot() {
			s.load--
		} else {
			s.chores--
		}
	}
	if r.seats = append(r.seats, s); s.Paused == "" {
		r.freeSlots += max(0, s.slots()-s.load)
	}
}

// occupy adds one attempt to a worker's slots.
func (r *round) occupy(s *seat) {
	if s.Paused == "" && s.load < s.slots() {
		r.freeSlots--
	}
	s.load++
}

// seatOf returns nil if the attempt's worker has no seat.
func (r *round) seatOf(attempt *wire.Attempt) *seat {
	if at := slices.IndexFunc(r.seats, func(s *seat) bool { return s.Info.GetId() == attempt.GetWorker() }); at >= 0 {
		return r.seats[at]
	}
	return nil
}

// progress is nil until the attempt's worker has reported some.
func (r *round) progress(c *claim, attempt *wire.Attempt) *wire.Progress {
	if condition := r.conditions[id.Worker(attempt.GetWorker())]; condition != nil {
		return condition.Progress[fsm.Change{Job: c.Job, Attempt: attempt}.Ref()]
	}
	return nil
}

func (r *round) newClaim(job *fsm.Job) *claim {
	c := &claim{Job: job, memory: r.remember(job), load: job.LiveCount() - r.idle[job]}
	if c.servedMS = cmp.Or(c.memory.servedMS, min(job.GetSubmittedMs(), r.nowMS)); job.LiveCount() > 0 {
		c.servedMS = r.nowMS
	}
	if c.phase, c.runnable = job.Runnable(); c.runnable {
		c.rescues = r.rescues(c)
		c.unplaced = job.PendingCount(c.phase) + len(c.rescues)
	}
	return c
}

// within reports whether atMS lies in the last spanMS. A time in the future
// came from another leader's clock, and does not.
func (r *round) within(atMS, spanMS int64) bool {
	return atMS <= r.nowMS && r.nowMS-atMS < spanMS
}
