package fsm

import (
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// enter moves a job to a later phase, and stops what is left of earlier ones.
func (s *State) enter(job *Job, phase wire.Phase) {
	s.stopAttempts(job, func(*wire.Attempt) bool { return true })
	job.Phase = phase
	switch phase {
	case wire.Phase_PHASE_MAP, wire.Phase_PHASE_REDUCE:
		s.advance(job)
	case wire.Phase_PHASE_DONE:
		s.retire(job)
	default:
		job.setTasks(phase, 1)
	}
}

// advance leaves the map or reduce phase once its tasks are all done.
func (s *State) advance(job *Job) {
	if !job.Complete(job.Phase) {
		return
	}
	if job.Phase == wire.Phase_PHASE_REDUCE {
		// Every reducer has had its input, so no map output is missed now.
		maps := job.Tally(wire.Phase_PHASE_MAP)
		for task, record := range maps.Tasks {
			record.OutputLost = false
			job.reindex(taskKey{wire.Phase_PHASE_MAP, id.Task(task)})
		}
		maps.Done = maps.Total
	}
	s.enter(job, job.Phase+1)
}

// fail gives up on the job's present phase.
func (s *State) fail(job *Job, message string, attempt id.Attempt) {
	switch {
	case job.Phase == wire.Phase_PHASE_DONE:
	case job.Phase == wire.Phase_PHASE_CLEANUP:
		job.note("the staging folder may be left behind: " + message)
		s.enter(job, wire.Phase_PHASE_DONE)
	case job.Phase == wire.Phase_PHASE_SETTLE:
		job.Failure = fmt.Sprintf("%s\nWhether its output was published is unknown (%s). It is whole if it has a _SUCCESS file.", job.Failure, message)
		// Cleaning up could remove the parts of a published output, so skip it.
		s.decide(job, wire.JobState_JOB_STATE_FAILED)
		s.enter(job, wire.Phase_PHASE_DONE)
	case job.MayHavePublished():
		// An attempt that seemed to fail, or was lost, may have published.
		job.Failure, job.FailedAttempt = message, uint32(attempt)
		s.enter(job, wire.Phase_PHASE_SETTLE)
	default:
		job.Failure, job.FailedAttempt = message, uint32(attempt)
		s.conclude(job, wire.JobState_JOB_STATE_FAILED)
	}
}

// conclude fixes the job's outcome and moves it on to clean-up.
func (s *State) conclude(job *Job, state wire.JobState) {
	s.decide(job, state)
	s.enter(job, wire.Phase_PHASE_CLEANUP)
}

func (s *State) decide(job *Job, state wire.JobState) {
	job.State, job.EndedMs = state, s.nowMS
	if state == wire.JobState_JOB_STATE_SUCCEEDED {
		job.Failure, job.FailedAttempt = "", 0
	}
	for _, next := range s.live {
		if slices.Contains(next.Spec.GetAfter(), job.Spec.GetId()) {
			s.release(next)
		}
	}
}
