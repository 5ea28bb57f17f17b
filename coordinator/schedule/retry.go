package schedule

import (
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/backoff"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// A retry waits firstRetryMS, doubling up to maxRetryMS, so that a task's
	// limit of system errors outlasts a few minutes without storage.
	firstRetryMS = 50
	maxRetryMS   = 10_000
	// A task that met a persistent error waits at most nextWorkerMS to try a
	// worker that has not, and sameWorkerMS to try one again whose error may
	// have been brief. So a large cluster too gives up in seconds.
	nextWorkerMS = 200
	sameWorkerMS = 500
	// promptRetries is how many of a task's user errors are retried at once.
	promptRetries = 8
	// elsewhereMS is how long a retry waits for a worker where it has not failed.
	elsewhereMS = 5_000
)

// mayGoBack reports whether a failed task has waited long enough for another
// worker. Its last attempt always waits, so one bad worker can't fail a job.
func (p *pass) mayGoBack(s *stageView, task id.Task) bool {
	record, last := s.Task(task), lastFailed(s, task)
	lastChance := record.GetUserErrors()+1 == s.limits.UserErrors || record.GetSystemErrors()+1 == fsm.MaxSystemErrors
	return last.GetId() > record.GetWinner() && !lastChance && !p.within(last.GetEndedMs(), elsewhereMS)
}

// lastFailed is nil for a task that has never failed.
func lastFailed(s *stageView, task id.Task) *wire.Attempt {
	failed := s.Task(task).GetFailed()
	if len(failed) == 0 {
		return nil
	}
	return s.job.Attempt(id.Attempt(failed[len(failed)-1]))
}

// backingOff reports whether a task failed, or lost its output, too recently to be tried again.
func (p *pass) backingOff(s *stageView, task id.Task) bool {
	record, last := s.Task(task), lastFailed(s, task)
	if record.GetOutput() != wire.OutputState_OUTPUT_STATE_KEPT && record.GetWinner() > last.GetId() {
		last = s.job.Winner(s.Stage, task)
	}
	if last == nil {
		return false
	}
	doublings := int(record.GetSystemErrors()) - 1
	if last.GetOutcome() == wire.Outcome_OUTCOME_USER_ERROR {
		doublings = int(record.GetUserErrors()) - promptRetries
	}
	if doublings < 0 {
		return false
	}
	pauseMS := backoff.Delay[int64](firstRetryMS, maxRetryMS, doublings)
	if _, met := s.persistent().runs[id.Worker(last.GetWorker())]; met && slices.ContainsFunc(p.workersFor(s), p.worthTrying(s)) {
		if s.lastResort {
			pauseMS = min(pauseMS, sameWorkerMS)
		} else {
			pauseMS = min(pauseMS, nextWorkerMS)
		}
	}
	return p.within(last.GetEndedMs(), pauseMS)
}

// firstReady returns the first of a stage's ready tasks that is not backing off.
// If all of them are, it returns one of those, and false.
func (p *pass) firstReady(s *stageView) (task id.Task, ok bool) {
	for task = range s.Ready.All {
		if !p.backingOff(s, task) {
			return task, true
		}
	}
	return task, false
}
