package fsm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Job is a job's record, which snapshots hold, and indexes derived from it.
type Job struct {
	*wire.JobRecord
	// Stages wraps each of the record's stages. A stage's id is its index.
	Stages []*Stage

	// live holds the attempts that have no outcome yet.
	live map[id.Attempt]*wire.Attempt
	// taskCount counts the task records of all its stages.
	taskCount int
	// sizedPartitions counts the partitions whose sizes its stages keep.
	sizedPartitions int
	// endedBytes counts the messages and stats of its ended attempts, and
	// summaryBytes its own counters, notes and stages.
	endedBytes, summaryBytes int
}

func newJob(record *wire.JobRecord) *Job {
	job := &Job{JobRecord: record, live: map[id.Attempt]*wire.Attempt{}}
	for _, stage := range record.Stages {
		job.indexStage(stage)
	}
	return job
}

// ID is the job's id.
func (j *Job) ID() id.Job { return id.Job(j.Spec.GetId()) }

// Stage returns nil for a stage that doesn't exist.
func (j *Job) Stage(stage id.Stage) *Stage {
	if int(stage) < len(j.Stages) {
		return j.Stages[stage]
	}
	return nil
}

// StageOf returns the stage of one of the job's attempts.
func (j *Job) StageOf(attempt *wire.Attempt) *Stage { return j.Stages[attempt.GetStage()] }

// ComputeStages returns the stages that users see, in the plan's order.
func (j *Job) ComputeStages() []*Stage {
	return slices.DeleteFunc(slices.Clone(j.Stages), func(s *Stage) bool { return s.Void || s.Kind() != wire.StageKind_STAGE_KIND_COMPUTE })
}

// LastStage returns the latest stage of a kind, or nil.
func (j *Job) LastStage(kind wire.StageKind) *Stage {
	for _, stage := range slices.Backward(j.Stages) {
		if stage.Kind() == kind {
			return stage
		}
	}
	return nil
}

// TaskOf returns the task of one of the job's attempts.
func (j *Job) TaskOf(attempt *wire.Attempt) *wire.TaskRecord {
	return j.StageOf(attempt).Task(id.Task(attempt.GetTask()))
}

// Attempt returns nil for an attempt that doesn't exist.
func (j *Job) Attempt(attempt id.Attempt) *wire.Attempt {
	if attempt == 0 || int(attempt) > len(j.Attempts) {
		return nil
	}
	return j.Attempts[attempt-1]
}

// Winner returns the attempt that won a task, or nil. Its output may since have gone.
func (j *Job) Winner(stage *Stage, task id.Task) *wire.Attempt {
	return j.Attempt(id.Attempt(stage.Task(task).GetWinner()))
}

// Planner returns the attempt that made the job's first plan, or nil.
func (j *Job) Planner() *wire.Attempt { return j.Winner(j.Stages[0], 0) }

// MayHavePublished reports whether the job has got as far as its commit. That
// stays true when the job goes back to make a lost part again.
func (j *Job) MayHavePublished() bool {
	return j.Phase >= wire.Phase_PHASE_COMMITTING || j.ReachedCommit
}

// LiveCount is the number of attempts that are queued or running.
func (j *Job) LiveCount() int { return len(j.live) }

// Live yields the attempts that are queued or running, in no particular order.
func (j *Job) Live(yield func(*wire.Attempt) bool) { maps.Values(j.live)(yield) }

func (j *Job) sortedLive() []*wire.Attempt {
	return slices.SortedFunc(j.Live, func(a, b *wire.Attempt) int { return cmp.Compare(a.GetId(), b.GetId()) })
}

// Limits are the job's settings for the tasks of one stage.
type Limits struct {
	// UserErrors is how many of them in one task fail the job. Running caps the
	// job's attempts in slots. For both, 0 means no limit.
	UserErrors, Running uint32
	// Backups allows a second attempt at a task while the first still runs.
	Backups bool
}

// Limits gives a stage the job's settings for maps if it reads no other stage,
// and those for reduces if it does. A control task may always have a backup,
// because it calls none of the job's functions for their effects.
func (j *Job) Limits(stage *Stage) Limits {
	spec := j.Spec
	switch {
	case !stage.Kind().RunsJobCode():
		return Limits{UserErrors: controlAttempts, Backups: true}
	case stage.Kind() == wire.StageKind_STAGE_KIND_PLAN:
		return Limits{UserErrors: spec.GetMaxMapAttempts(), Backups: true}
	case stage.ReadsStages():
		return Limits{UserErrors: spec.GetMaxReduceAttempts(), Running: spec.GetMaxRunningReduces(), Backups: !spec.GetNoReduceBackups()}
	default:
		return Limits{UserErrors: spec.GetMaxMapAttempts(), Running: spec.GetMaxRunningMaps(), Backups: !spec.GetNoMapBackups()}
	}
}

// Needs are what a worker sets aside for each of the stage's tasks. They are
// chosen as Limits are.
func (j *Job) Needs(stage *Stage) *wire.Needs {
	if stage.ReadsStages() {
		return j.Spec.GetReduceNeeds()
	}
	return j.Spec.GetMapNeeds()
}
