package schedule

import (
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/backoff"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// A job avoids a worker for avoidMS once that worker has failed strikeLimit
	// tasks which others then completed, with no success in between, or once
	// stage output has been found damaged there damageLimit times.
	strikeLimit = 3
	damageLimit = 2
	avoidMS     = 30_000
	// A worker that has declined a job is asked again after firstAskMS, and then
	// after twice as long each time, up to maxAskMS.
	firstAskMS = 2_000
	maxAskMS   = 300_000
)

// jobMemory is what the scheduler has learned while leading one job.
type jobMemory struct {
	workers map[id.Worker]*standing
	// failedFetches are in the order in which they were reported.
	failedFetches []failedFetch
	// persistent describes the persistent errors of each stage that has work.
	persistent map[id.Stage]*persistentErrors
	// strandedMS is when the job was first seen to fit no worker, or 0.
	strandedMS int64
	// servedMS is when the job last gave up a slot, and turnEndsMS when its
	// latest turn is over. Both are 0 until it has had a slot.
	servedMS, turnEndsMS int64
	// yieldsTo is the job for which the last decision held room that this one could have used.
	yieldsTo *fsm.Job
}

// standing is how one worker has done in one job.
type standing struct {
	strikes int
	// damaged holds the last few attempts whose output was lost there.
	damaged      []uint32
	avoidUntilMS int64
	// After declining the job, the worker is asked again at askMS. asked counts
	// the times that this has been put off.
	askMS int64
	asked int
}

func (s *standing) avoidUntil(atMS int64) { s.avoidUntilMS = max(s.avoidUntilMS, atMS) }

func (s *standing) postponeAsking(nowMS int64) {
	if nowMS >= s.askMS {
		s.askMS = nowMS + backoff.Delay[int64](firstAskMS, maxAskMS, s.asked)
		s.asked++
	}
}

func (s *Scheduler) remember(job *fsm.Job) *jobMemory {
	memory := s.jobs[job.ID()]
	if memory == nil {
		memory = &jobMemory{workers: map[id.Worker]*standing{}, persistent: map[id.Stage]*persistentErrors{}}
		if job.GetPhase() != wire.Phase_PHASE_DONE {
			s.jobs[job.ID()] = memory
		}
	}
	return memory
}

func (m *jobMemory) of(worker id.Worker) *standing {
	if m.workers[worker] == nil {
		m.workers[worker] = &standing{}
	}
	return m.workers[worker]
}

func (m *jobMemory) errorsOf(stage id.Stage) *persistentErrors {
	if m.persistent[stage] == nil {
		m.persistent[stage] = &persistentErrors{}
	}
	return m.persistent[stage]
}

func (s *stageView) persistent() *persistentErrors { return s.job.memory.errorsOf(s.ID) }

// avoids reports whether the stage should use the worker only if it has no other.
func (p *pass) avoids(s *stageView, worker id.Worker) bool {
	if standing := s.job.memory.workers[worker]; standing != nil && p.nowMS < standing.avoidUntilMS {
		return true
	}
	if run, met := s.persistent().runs[worker]; met && p.within(run.lastMS, avoidMS) {
		return true
	}
	return p.broken(worker) || s.cannotFetch(worker)
}

// broken reports whether a worker is known to be of no use to any job for now.
func (p *pass) broken(worker id.Worker) bool {
	condition := p.conditions[worker]
	return p.suspects[worker] || (condition != nil && condition.Unresponsive)
}

// Observe learns from an entry that has been applied.
func (s *Scheduler) Observe(entry *wire.Entry, effects fsm.Effects) {
	failures := map[fsm.Ref]*wire.Result{}
	for _, command := range entry.GetCommands() {
		if result := command.GetFinish(); result != nil && result.GetOutcome() != wire.Outcome_OUTCOME_SUCCEEDED {
			failures[fsm.RefOf(result)] = result
		}
	}
	for _, ended := range effects.Ended {
		s.observeAttempt(ended, failures[ended.Ref()], entry.GetNowMs())
	}
	for _, job := range effects.Retired {
		delete(s.jobs, job)
	}
}

func (s *Scheduler) observeAttempt(ended fsm.Change, failure *wire.Result, nowMS int64) {
	job, attempt := ended.Job, ended.Attempt
	memory, worker := s.remember(job), id.Worker(attempt.GetWorker())
	task := job.TaskOf(attempt)
	if attempt.GetKind().TakesSlot() {
		memory.servedMS = nowMS
	}
	switch attempt.GetOutcome() {
	case wire.Outcome_OUTCOME_SUCCEEDED:
		memory.clear(ended)
		// This success shows that the task itself was not at fault.
		for _, failed := range task.GetFailed() {
			if culprit := id.Worker(job.Attempt(id.Attempt(failed)).GetWorker()); culprit != worker {
				s.suspects[culprit] = true
				if memory.of(culprit).strikes++; memory.of(culprit).strikes >= strikeLimit {
					memory.of(culprit).avoidUntil(nowMS + avoidMS)
				}
			}
		}
	case wire.Outcome_OUTCOME_STOPPED:
		if task.GetWinner() > attempt.GetId() {
			s.suspects[worker] = true
		}
	case wire.Outcome_OUTCOME_DECLINED:
		memory.of(worker).postponeAsking(nowMS)
	case wire.Outcome_OUTCOME_SYSTEM_ERROR:
		if failure.GetPersistent() {
			memory.errorsOf(ended.Stage().ID).add(worker, failure.GetMessage(), task.GetSystemErrors(), nowMS)
		}
	case wire.Outcome_OUTCOME_FETCH_FAILED:
		memory.noteFailedFetches(worker, failure.GetUnreachable(), nowMS)
		if ended.Stage().ReadsStages() {
			memory.noteDamage(job, failure.GetMissing(), nowMS)
		}
	}
}

// clear forgets what a successful attempt disproves about its worker.
func (m *jobMemory) clear(success fsm.Change) {
	worker := id.Worker(success.Attempt.GetWorker())
	if s := m.workers[worker]; s != nil {
		s.strikes = 0
	}
	delete(m.errorsOf(success.Stage().ID).runs, worker)
	if success.Stage().ReadsStages() && !success.Attempt.GetCheckpoint().GetRestored() {
		m.failedFetches = slices.DeleteFunc(m.failedFetches, func(f failedFetch) bool { return f.reader == worker })
	}
}

// noteDamage counts each attempt's lost output once, however many readers miss it.
func (m *jobMemory) noteDamage(job *fsm.Job, missing []uint32, nowMS int64) {
	for _, number := range missing {
		source := job.Attempt(id.Attempt(number))
		if source == nil {
			continue
		}
		if holder := m.of(id.Worker(source.GetWorker())); !slices.Contains(holder.damaged, number) {
			if holder.damaged = append(holder.damaged[max(0, len(holder.damaged)-damageLimit+1):], number); len(holder.damaged) == damageLimit {
				holder.avoidUntil(nowMS + avoidMS)
			}
		}
	}
}
