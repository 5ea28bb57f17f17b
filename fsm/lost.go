package fsm

import (
	"cmp"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// fetchFailed notes the output that an attempt needed and could not get. Each
// loss counts against the task that made the output, since one reader may meet
// any number of losses in turn.
func (s *State) fetchFailed(job *Job, reader *wire.Attempt, result *wire.Result) {
	if len(result.GetUnreachable()) > 0 {
		job.LastError = reader.Id
	}
	if len(result.GetMissing()) == 0 && job.HasInput(job.StageOf(reader), id.Task(reader.Task)) {
		s.countSystemError(job, reader, result.GetMessage())
	}
	lose := job.loseOutput
	if reader.Kind == wire.StageKind_STAGE_KIND_COMMIT {
		lose = func(source *wire.Attempt) bool { return s.losePart(job, source) }
	}
	for _, missing := range result.GetMissing() {
		if source := job.Attempt(id.Attempt(missing)); source != nil && job.TaskOf(source).Winner == source.Id && lose(source) {
			if source.Checkpoint.GetRestored() { // The checkpoint may be a true copy of damaged output.
				job.StageOf(source).setTryCheckpoint(id.Task(source.Task), false)
			}
			s.countSystemError(job, source, cmp.Or(result.GetMessage(), "its output was lost"))
		}
	}
}

// losePart takes a job back from its commit, to run a winner's task again.
func (s *State) losePart(job *Job, winner *wire.Attempt) bool {
	stage := job.StageOf(winner)
	if job.Phase > wire.Phase_PHASE_COMMITTING || !stage.Spec.GetPublishes() || !stage.finished.Has(id.Task(winner.Task)) {
		return false
	}
	if job.Phase == wire.Phase_PHASE_COMMITTING {
		s.voidStages(job, job.Stages[len(job.Stages)-1:])
		job.Phase = wire.Phase_PHASE_RUNNING
	}
	job.setOutput(stage, id.Task(winner.Task), wire.OutputState_OUTPUT_STATE_PART_LOST)
	return true
}

// loseOutputOn marks the job's stage output on a worker as gone, and reports
// whether the job may have been relying on any. A worker that is told to stop puts
// its output in checkpoints, of which the log hears nothing, so each task looks.
func (j *Job) loseOutputOn(worker id.Worker) (lost bool) {
	for winner := range j.StageOutputs {
		if id.Worker(winner.Worker) == worker && j.loseOutput(winner) {
			j.StageOf(winner).setTryCheckpoint(id.Task(winner.Task), j.Format > 1)
			lost = true
		}
	}
	return lost
}

// loseOutput marks a winner's stage output as gone, and reports whether the job
// may have been relying on it. A job that is committing relies on none, but must
// still know what is gone in case it goes back for a lost part.
func (j *Job) loseOutput(winner *wire.Attempt) bool {
	stage, task := j.StageOf(winner), id.Task(winner.Task)
	switch {
	case len(winner.Digest) == 0 || !stage.readable.Has(task):
	case j.Phase == wire.Phase_PHASE_RUNNING:
		j.setOutput(stage, task, wire.OutputState_OUTPUT_STATE_LOST)
		return true
	case j.Phase == wire.Phase_PHASE_COMMITTING:
		j.setOutput(stage, task, wire.OutputState_OUTPUT_STATE_DELETED)
	}
	return false
}

// deleteOutput is safe whenever it comes, since a task that needs the output
// later makes the stage run again.
func (s *State) deleteOutput(deletion *wire.DeleteOutput) {
	job := s.jobs[id.Job(deletion.GetJob())]
	if job == nil || job.Phase != wire.Phase_PHASE_RUNNING {
		return
	}
	stage := job.Stage(id.Stage(deletion.GetStage()))
	// A live attempt could yet win with output that its worker was told to delete.
	if stage == nil || !stage.HasOutput || stage.Active() {
		return
	}
	for task := range stage.finished.All {
		if len(job.Winner(stage, task).Digest) > 0 {
			job.setOutput(stage, task, wire.OutputState_OUTPUT_STATE_DELETED)
		}
	}
	stage.HasOutput, stage.DeletedThrough = false, uint32(len(job.Attempts))
	s.effects.Deleted = append(s.effects.Deleted, job.Deletion(stage))
}

// Deletion is the order to delete what has been deleted of a stage so far.
func (j *Job) Deletion(stage *Stage) *wire.Deletion {
	return &wire.Deletion{Job: j.Spec.GetId(), Stage: uint32(stage.ID), ThroughAttempt: stage.DeletedThrough}
}
