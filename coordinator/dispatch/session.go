package dispatch

import (
	"slices"
	"time"

	"github.com/raftmr/raftmr/coordinator/schedule"
	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Session is one connection of one worker.
type Session struct {
	schedule.Condition
	// held mirrors the attempts that the worker has, or will once it has read orders.
	held map[fsm.Ref]*heldAttempt
	// jobs holds those that it keeps anything for, and whether it was sent their spec.
	jobs map[id.Job]bool
	// advanced means that an attempt has succeeded since endUnstarted last looked.
	advanced bool
	// lateAt is the dispatcher's age when the worker was last found unresponsive.
	lateAt time.Duration
	// orders are waiting to be sent.
	orders *wire.Orders
	closed bool
	// notify says that Orders has something new.
	notify func()
}

type heldAttempt struct {
	// started is also set for an attempt that has ended.
	started, recalled bool
	takesSlot         bool
	// overdue is how long the worker has been free to start it or to give it back.
	overdue time.Duration
}

// Orders takes what is to be sent, which may be nil. Once open is false, the
// connection is to be ended instead.
func (s *Session) Orders() (orders *wire.Orders, open bool) {
	orders, s.orders = s.orders, nil
	return orders, !s.closed
}

func (s *Session) close() {
	s.closed = true
	s.notify()
}

// reconcile orders whatever it takes to make the worker's state match the log's.
func (s *Session) reconcile(state *fsm.State, hello *wire.Hello) {
	// Even empty orders tell the worker that it is in.
	s.next()
	for _, attempt := range hello.GetAttempts() {
		ref := fsm.RefOf(attempt)
		live, ok := state.Live(ref)
		s.held[ref] = &heldAttempt{takesSlot: live.Attempt.GetPhase().TakesSlot()}
		if !ok || id.Worker(live.Attempt.GetWorker()) != s.Worker {
			s.drop(ref)
		}
	}
	for _, name := range hello.GetJobs() {
		s.jobs[id.Job(name)] = false
		if job := state.Job(id.Job(name)); job == nil || job.GetPhase() == wire.Phase_PHASE_DONE {
			s.forget(id.Job(name))
		}
	}
	for _, live := range state.Worker(s.Worker).Attempts() {
		if s.held[live.Ref()] == nil {
			s.assign(live)
		}
	}
}

func (s *Session) next() *wire.Orders {
	if s.orders == nil {
		s.orders = &wire.Orders{}
		s.notify()
	}
	return s.orders
}

func (s *Session) assign(live fsm.Change) {
	job, attempt, orders := live.Job, live.Attempt, s.next()
	if !s.jobs[job.ID()] {
		s.jobs[job.ID()] = true
		orders.Jobs = append(orders.Jobs, job.GetSpec())
	}
	s.held[live.Ref()] = &heldAttempt{takesSlot: attempt.GetPhase().TakesSlot()}
	orders.Assign = append(orders.Assign, &wire.Assignment{
		Job:            string(job.ID()),
		Attempt:        attempt.GetId(),
		Phase:          attempt.GetPhase(),
		Task:           attempt.GetTask(),
		Number:         attempt.GetNumber(),
		Timeouts:       job.Task(attempt.GetPhase(), live.Task()).GetTimeouts(),
		PlanAttempt:    job.Winner(wire.Phase_PHASE_PLAN, 0).GetId(),
		PlanSha256:     job.GetPlan().GetSha256(),
		WinnersVersion: job.GetWinnersVersion(),
		Published:      job.GetState() == wire.JobState_JOB_STATE_SUCCEEDED,
	})
}

func (s *Session) drop(ref fsm.Ref) {
	if s.held[ref] == nil {
		return
	}
	delete(s.held, ref)
	delete(s.Progress, ref)
	orders := s.next()
	// A worker drops before it takes assignments, so an unsent one must not follow.
	orders.Assign = slices.DeleteFunc(orders.Assign, func(a *wire.Assignment) bool { return fsm.RefOf(a) == ref })
	orders.Drop = append(orders.Drop, wireRef(ref))
}

func (s *Session) forget(job id.Job) {
	if _, known := s.jobs[job]; !known {
		return
	}
	delete(s.jobs, job)
	orders := s.next()
	orders.Jobs = slices.DeleteFunc(orders.Jobs, func(spec *wire.JobSpec) bool { return id.Job(spec.GetId()) == job })
	orders.Forget = append(orders.Forget, string(job))
}

func (s *Session) recall(ref fsm.Ref) {
	if held := s.held[ref]; held != nil && !held.recalled {
		held.recalled = true
		s.next().Recall = append(s.next().Recall, wireRef(ref))
	}
}

func wireRef(ref fsm.Ref) *wire.AttemptRef {
	return &wire.AttemptRef{Job: string(ref.Job), Attempt: uint32(ref.Attempt)}
}
