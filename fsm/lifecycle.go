package fsm

import (
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// phaseOf gives the phase in which a job runs the stages of each kind. Planning
// stages after the first are the exception, and run beside the compute stages.
var phaseOf = map[wire.StageKind]wire.Phase{
	wire.StageKind_STAGE_KIND_PLAN:    wire.Phase_PHASE_PLANNING,
	wire.StageKind_STAGE_KIND_COMPUTE: wire.Phase_PHASE_RUNNING,
	wire.StageKind_STAGE_KIND_COMMIT:  wire.Phase_PHASE_COMMITTING,
	wire.StageKind_STAGE_KIND_SETTLE:  wire.Phase_PHASE_SETTLING,
	wire.StageKind_STAGE_KIND_CLEANUP: wire.Phase_PHASE_CLEANING_UP,
}

// open reports whether a stage's tasks may be assigned in the job's present phase.
func (j *Job) open(stage *Stage) bool {
	if j.Phase == wire.Phase_PHASE_RUNNING {
		return !stage.Void
	}
	return !stage.Void && phaseOf[stage.Kind()] == j.Phase
}

func controlStage(kind wire.StageKind) *wire.StageSpec {
	return &wire.StageSpec{Kind: kind, Name: kind.Word(), Tasks: 1}
}

// begin stops the job's attempts, and moves it on to the phase of a control stage.
func (s *State) begin(job *Job, kind wire.StageKind) {
	s.stopAll(job)
	job.Phase = phaseOf[kind]
	job.addStage(&wire.StageRecord{Spec: controlStage(kind)})
}

// commitIfFinished moves a running job on to its commit once every task has a
// winner. Stage output that is lost by then will never be missed.
func (s *State) commitIfFinished(job *Job) {
	if slices.ContainsFunc(job.Stages, func(stage *Stage) bool { return !stage.Void && stage.finished.Len() < stage.Total() }) {
		return
	}
	s.begin(job, wire.StageKind_STAGE_KIND_COMMIT)
	job.ReachedCommit = true
	for _, stage := range job.Stages {
		for task := range stage.dormant.All {
			job.setOutput(stage, task, wire.OutputState_OUTPUT_STATE_DELETED)
		}
	}
}

// fail gives up on the job's present phase.
func (s *State) fail(job *Job, message string, attempt id.Attempt) {
	switch {
	case job.Phase == wire.Phase_PHASE_DONE:
	case job.Phase == wire.Phase_PHASE_CLEANING_UP:
		job.note("the staging folder may be left behind: " + message)
		s.retire(job)
	case job.Phase == wire.Phase_PHASE_SETTLING:
		job.Failure = fmt.Sprintf("%s\nWhether its output was published is unknown (%s). It is whole if it has a _SUCCESS file.", job.Failure, message)
		// Cleaning up could remove the parts of a published output, so skip it.
		s.decide(job, wire.JobState_JOB_STATE_FAILED)
		s.retire(job)
	case job.MayHavePublished():
		// An attempt that seemed to fail, or was lost, may have published.
		job.Failure, job.FailedAttempt = message, uint32(attempt)
		s.begin(job, wire.StageKind_STAGE_KIND_SETTLE)
	default:
		job.Failure, job.FailedAttempt = message, uint32(attempt)
		s.conclude(job, wire.JobState_JOB_STATE_FAILED)
	}
}

// conclude fixes the job's outcome and moves it on to clean-up.
func (s *State) conclude(job *Job, state wire.JobState) {
	s.decide(job, state)
	s.begin(job, wire.StageKind_STAGE_KIND_CLEANUP)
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
