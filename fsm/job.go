package fsm

import (
	"iter"
	"maps"
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// phaseCount is the number of phases that have tasks.
const phaseCount = int(wire.Phase_PHASE_CLEANUP)

// Job is a job's record, which snapshots hold, and indexes derived from it. Its
// attempts' Stats are nil until they have crossed the wire: see keepStats.
type Job struct {
	*wire.JobRecord

	// pending holds, by phase, the tasks with no usable winner and no live attempt.
	pending [phaseCount]taskSet
	// live holds the attempts without an outcome, oldest first within a task.
	live      map[taskKey][]*wire.Attempt
	liveCount int
	// endedBytes counts the messages and stats of its ended attempts, and
	// summaryBytes its own counters and notes.
	endedBytes, summaryBytes int
}

type taskKey struct {
	phase wire.Phase
	task  id.Task
}

func keyOf(attempt *wire.Attempt) taskKey {
	return taskKey{attempt.GetPhase(), id.Task(attempt.GetTask())}
}

// ID is the job's id.
func (j *Job) ID() id.Job { return id.Job(j.Spec.GetId()) }

// Tally returns the record of one phase, or nil if that phase has no tasks.
func (j *Job) Tally(phase wire.Phase) *wire.PhaseRecord {
	if phase < wire.Phase_PHASE_PLAN || phase > wire.Phase_PHASE_CLEANUP {
		return nil
	}
	return j.Phases[phase-1]
}

// Task returns nil for a task that doesn't exist.
func (j *Job) Task(phase wire.Phase, task id.Task) *wire.TaskRecord {
	if tasks := j.Tally(phase).GetTasks(); int(task) < len(tasks) {
		return tasks[task]
	}
	return nil
}

func (j *Job) taskOf(attempt *wire.Attempt) *wire.TaskRecord {
	return j.Task(attempt.GetPhase(), id.Task(attempt.GetTask()))
}

// Attempt returns nil for an attempt that doesn't exist.
func (j *Job) Attempt(attempt id.Attempt) *wire.Attempt {
	if attempt == 0 || int(attempt) > len(j.Attempts) {
		return nil
	}
	return j.Attempts[attempt-1]
}

// Winner returns the attempt that won a task, or nil. A map's output may since
// have been lost.
func (j *Job) Winner(phase wire.Phase, task id.Task) *wire.Attempt {
	return j.Attempt(id.Attempt(j.Task(phase, task).GetWinner()))
}

// Complete reports whether every task of a phase has a usable winner.
func (j *Job) Complete(phase wire.Phase) bool {
	return j.Tally(phase).GetDone() == j.Tally(phase).GetTotal()
}

// Runnable returns the phase whose tasks may be assigned now, if any. Lost map
// output is made again only once a reducer is waiting for it.
func (j *Job) Runnable() (wire.Phase, bool) {
	if j.Phase == wire.Phase_PHASE_REDUCE && !j.Complete(wire.Phase_PHASE_MAP) {
		return wire.Phase_PHASE_MAP, j.PendingCount(wire.Phase_PHASE_REDUCE) > 0
	}
	return j.Phase, j.Phase != wire.Phase_PHASE_DONE && !j.blocked()
}

// blocked reports whether the job is waiting for another to succeed.
func (j *Job) blocked() bool {
	return j.State == wire.JobState_JOB_STATE_WAITING && j.Phase == wire.Phase_PHASE_PLAN
}

// MayHavePublished reports whether the job has got as far as its commit. That
// stays true when the job goes back to make a lost part again.
func (j *Job) MayHavePublished() bool {
	return j.Phase >= wire.Phase_PHASE_COMMIT || j.Tally(wire.Phase_PHASE_COMMIT).GetTotal() > 0
}

// Pending yields, in order, the tasks of a phase that need an attempt.
func (j *Job) Pending(phase wire.Phase) iter.Seq[id.Task] { return j.pending[phase-1].all }

// PendingCount is the number of tasks that Pending yields.
func (j *Job) PendingCount(phase wire.Phase) int { return j.pending[phase-1].count }

// LiveCount is the number of attempts that are held or running.
func (j *Job) LiveCount() int { return j.liveCount }

// Live yields the attempts that are held or running, in no particular order.
func (j *Job) Live(yield func(*wire.Attempt) bool) {
	for attempts := range maps.Values(j.live) {
		for _, attempt := range attempts {
			if !yield(attempt) {
				return
			}
		}
	}
}

// Rivals returns the live attempts at one task.
func (j *Job) Rivals(phase wire.Phase, task id.Task) []*wire.Attempt {
	return j.live[taskKey{phase, task}]
}

func (j *Job) sortedLive() []*wire.Attempt {
	return slices.SortedFunc(j.Live, func(a, b *wire.Attempt) int { return int(a.GetId()) - int(b.GetId()) })
}

func (j *Job) setTasks(phase wire.Phase, count uint32) {
	tally := j.Tally(phase)
	tally.Total, tally.Tasks = count, make([]*wire.TaskRecord, count)
	for task := range id.Task(count) {
		tally.Tasks[task] = &wire.TaskRecord{}
		j.reindex(taskKey{phase, task})
	}
}

// reindex must follow every change to a task's winner or live attempts.
func (j *Job) reindex(key taskKey) {
	j.pending[key.phase-1].set(key.task, !settled(j.Task(key.phase, key.task)) && len(j.live[key]) == 0)
}

// settled reports whether a task has a winner whose output can be used.
func settled(task *wire.TaskRecord) bool { return task.GetWinner() != 0 && !task.GetOutputLost() }
