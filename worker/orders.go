package worker

import (
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/job"
)

// obey never waits for a process or a disk. An order given twice changes nothing.
func (a *agenda) obey(orders *wire.Orders) {
	a.mu.Lock()
	defer a.unlock()
	for _, ref := range orders.GetDrop() {
		if h := a.attempts[keyOf(ref)]; h != nil {
			a.drop(h)
		}
	}
	for _, job := range orders.GetForget() {
		a.forget(id.Job(job))
	}
	for _, spec := range orders.GetJobs() {
		if name := id.Job(spec.GetId()); a.jobs[name] == nil && name.Valid() {
			a.jobs[name] = &keptJob{Job: job.New(a.site, spec)}
		}
	}
	for _, assignment := range orders.GetAssign() {
		a.accept(assignment)
	}
	for _, ref := range orders.GetRecall() {
		if h := a.attempts[keyOf(ref)]; h != nil && h.waits() {
			a.refuse(h, wire.Outcome_OUTCOME_RETURNED, "")
		}
	}
}

func (a *agenda) accept(assignment *wire.Assignment) {
	k := keyOf(assignment)
	if a.attempts[k] != nil {
		return
	}
	h := &held{assignment: assignment, job: a.jobs[k.job]}
	a.attempts[k] = h
	a.waiting++
	switch {
	case h.job == nil:
		a.refuse(h, wire.Outcome_OUTCOME_FAULTED, "the leader sent a task without its job")
	case a.paused() != "":
		a.refuse(h, wire.Outcome_OUTCOME_RETURNED, "")
	default:
		a.queue = append(a.queue, h)
		a.work.Signal()
	}
}

// refuse ends a waiting attempt.
func (a *agenda) refuse(h *held, outcome wire.Outcome, message string) {
	a.waiting--
	a.record(h, &wire.Result{Job: h.assignment.GetJob(), Attempt: h.assignment.GetAttempt(), Outcome: outcome, Message: message})
}

func (a *agenda) drop(h *held) {
	if h.waits() {
		a.waiting--
	}
	if h.attempt != nil {
		h.attempt.Stop()
	}
	h.dropped = true
	delete(a.attempts, keyOf(h.assignment))
}

func (a *agenda) forget(name id.Job) {
	for k, h := range a.attempts {
		if k.job == name {
			a.drop(h)
		}
	}
	if j := a.jobs[name]; j != nil {
		delete(a.jobs, name)
		a.closing.Go(func() {
			j.users.Wait()
			j.Close()
		})
	}
}
