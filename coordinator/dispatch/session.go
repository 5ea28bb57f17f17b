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
	// attempts mirrors the attempts that the worker has, or will once it has read orders.
	attempts map[fsm.Ref]*sentAttempt
	// jobs has the jobs for which the worker keeps anything. The value reports whether
	// this session has sent the job's spec.
	jobs map[id.Job]bool
	// advanced means that an attempt has succeeded since endUnstarted last looked.
	advanced bool
	// lateAt is the dispatcher's age when the worker was last found unresponsive.
	lateAt time.Duration
	// orders are waiting to be sent.
	orders *wire.Orders
	closed bool
	// notify is called when Orders has something new to return.
	notify func()
}

type sentAttempt struct {
	// started is also set for an attempt that has ended.
	started, recalled bool
	takesSlot         bool
	// overdue is how long the worker could have started the attempt, or given it back,
	// and has not.
	overdue time.Duration
}

// Orders returns the orders that are waiting to be sent, or nil, and clears them. If
// open is false, the caller must close the connection instead.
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
	// The worker needs an answer, even an empty one, to know that it has joined.
	s.next()
	for _, attempt := range hello.GetAttempts() {
		ref := fsm.RefOf(attempt)
		live, ok := state.Live(ref)
		s.attempts[ref] = &sentAttempt{takesSlot: live.Attempt.GetKind().TakesSlot()}
		if !ok || id.Worker(live.Attempt.GetWorker()) != s.Worker {
			s.drop(ref)
		}
	}
	for _, name := range hello.GetJobs() {
		s.jobs[id.Job(name)] = false
		if job := state.Job(id.Job(name)); job == nil || job.GetPhase() == wire.Phase_PHASE_DONE {
			s.forget(id.Job(name))
		} else {
			for _, stage := range job.Stages {
				if stage.GetDeletedThrough() > 0 {
					s.delete(job.Deletion(stage))
				}
			}
		}
	}
	for _, live := range state.Worker(s.Worker).Attempts() {
		if s.attempts[live.Ref()] == nil {
			s.assign(state, live)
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

func (s *Session) assign(state *fsm.State, live fsm.Change) {
	job, attempt, orders := live.Job, live.Attempt, s.next()
	if !s.jobs[job.ID()] {
		s.jobs[job.ID()] = true
		orders.Jobs = append(orders.Jobs, job.GetSpec())
	}
	s.attempts[live.Ref()] = &sentAttempt{takesSlot: attempt.GetKind().TakesSlot()}
	orders.Assign = append(orders.Assign, assignment(state, live))
}

func assignment(state *fsm.State, live fsm.Change) *wire.Assignment {
	job, attempt, stage := live.Job, live.Attempt, live.Stage()
	a := &wire.Assignment{
		Job:       string(job.ID()),
		Attempt:   attempt.GetId(),
		Kind:      attempt.GetKind(),
		Stage:     attempt.GetStage(),
		StageName: attempt.GetStageName(),
		Task:      attempt.GetTask(),
		Tasks:     stage.Spec.GetTasks(),
		Number:    attempt.GetNumber(),
		Timeouts:  job.TaskOf(attempt).GetTimeouts(),
		Needs:     job.Needs(stage),
		Plan:      stage.GetPlan(),
		Position:  stage.GetPosition(),
		Reads:     job.Reads(stage, live.Task()),
		Published: job.GetState() == wire.JobState_JOB_STATE_SUCCEEDED,
	}
	if a.Plan != nil {
		a.FirstPlan = job.Stages[1].GetPlan()
	}
	if a.Kind.RunsJobCode() {
		record := job.TaskOf(attempt)
		a.TryCheckpoint, a.Again = record.GetTryCheckpoint(), record.GetWinner() != 0
		a.InputGone = a.TryCheckpoint && !job.HasInput(stage, live.Task())
		a.StageNumber, a.InputCostMs = job.Number(stage), job.InputCostMS(stage)
	}
	if a.Kind == wire.StageKind_STAGE_KIND_COMMIT {
		a.Identity = job.GetPlan().GetIdentity()
	}
	if stage.Spec.GetRound() != nil && live.Task() == 0 {
		a.Superseded = job.Superseded()
	}
	if a.Kind == wire.StageKind_STAGE_KIND_PLAN {
		for worker := range state.Workers() {
			a.Slots += worker.Info.GetSlots()
		}
	}
	return a
}

// delete passes on an order to delete stage output, if the worker may have any.
func (s *Session) delete(deletion *wire.Deletion) {
	if _, known := s.jobs[id.Job(deletion.GetJob())]; known {
		s.next().Delete = append(s.next().Delete, deletion)
	}
}

func (s *Session) drop(ref fsm.Ref) {
	if s.attempts[ref] == nil {
		return
	}
	delete(s.attempts, ref)
	delete(s.Progress, ref)
	orders := s.next()
	// A worker handles drops before assignments. If this attempt's assignment is still
	// unsent, the worker would drop nothing and then run it.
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
	if sent := s.attempts[ref]; sent != nil && !sent.recalled {
		sent.recalled = true
		s.next().Recall = append(s.next().Recall, wireRef(ref))
	}
}

func wireRef(ref fsm.Ref) *wire.AttemptRef {
	return &wire.AttemptRef{Job: string(ref.Job), Attempt: uint32(ref.Attempt)}
}
