package fsm

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// keptNotes bounds a job's notes.
	keptNotes = 100
	// MaxCounters bounds the names in a job's counters, which the history keeps.
	MaxCounters = 10_000
)

// win makes a successful attempt its task's one winner.
func (s *State) win(job *Job, attempt *wire.Attempt, result *wire.Result) {
	attempt.Digest, attempt.Checkpoint = result.GetDigest(), result.GetCheckpoint()
	stage, task := job.StageOf(attempt), id.Task(attempt.Task)
	if attempt.Checkpoint.GetRestored() {
		job.uncount(attempt)
		attempt.Reused = stage.Task(task).Started == 0
	}
	for _, loser := range slices.Clone(stage.live[task]) {
		s.end(job, loser, wire.Outcome_OUTCOME_STOPPED)
	}
	stage.HasOutput = stage.HasOutput || result.LeftOutput()
	listed := len(job.Counters) + len(job.Notes)
	if s.replaceWinner(job, attempt, result.GetStats()); listed != len(job.Counters)+len(job.Notes) {
		job.measureSummary()
	}
	if len(attempt.Digest) > 0 && !result.LeftOutput() {
		job.setOutput(stage, task, wire.OutputState_OUTPUT_STATE_DELETED)
	}
	if len(job.Counters) > MaxCounters && attempt.Kind.RunsJobCode() {
		s.fail(job, fmt.Sprintf("its tasks used more than %d counters between them; emit such counts as records instead", MaxCounters), id.Attempt(attempt.Id))
		return
	}
	switch attempt.Kind {
	case wire.StageKind_STAGE_KIND_PLAN:
		s.adoptPlan(job, attempt, result.GetPlan())
	case wire.StageKind_STAGE_KIND_COMPUTE:
		if stage.finished.Len() == stage.Total() {
			s.commitIfFinished(job)
		}
	case wire.StageKind_STAGE_KIND_COMMIT:
		s.conclude(job, wire.JobState_JOB_STATE_SUCCEEDED)
	case wire.StageKind_STAGE_KIND_SETTLE:
		if result.GetPublished() {
			s.conclude(job, wire.JobState_JOB_STATE_SUCCEEDED)
		} else {
			s.conclude(job, wire.JobState_JOB_STATE_FAILED)
		}
	case wire.StageKind_STAGE_KIND_CLEANUP:
		job.Kept = result.GetKept()
		s.retire(job)
	}
}

// replaceWinner gives a task its winner, in place of any that it had. If the new
// output differs from the old, all that was computed from the old is void.
func (s *State) replaceWinner(job *Job, winner *wire.Attempt, stats *wire.Stats) {
	stage, task := job.StageOf(winner), id.Task(winner.Task)
	previous := job.Winner(stage, task)
	for _, note := range stats.GetNotes() {
		job.note(note)
	}
	stats = job.keepSizes(stage, task, stats)
	changed, wasComplete := s.keepStats(job, previous, winner, stats), stage.Completed
	job.setWinner(stage, task, winner)
	differs := previous != nil && !bytes.Equal(previous.Digest, winner.Digest)
	if changed.set(task, differs); changed.Len() > 0 && (s.voidReaders(job, stage, changed) || differs && wasComplete) {
		job.Epoch++
	}
	stage.Nondeterministic = stage.Nondeterministic || differs
}

// setWinner replaces a task's winner, which may be nil, and its share of the job's totals.
func (j *Job) setWinner(stage *Stage, task id.Task, winner *wire.Attempt) {
	if previous := j.Winner(stage, task); previous != nil {
		j.addToTotals(previous, -1)
	}
	if winner != nil {
		j.addToTotals(winner, +1)
	}
	stage.Tasks[task].Winner = winner.GetId()
	j.setOutput(stage, task, wire.OutputState_OUTPUT_STATE_KEPT)
}

func (j *Job) addToTotals(attempt *wire.Attempt, sign int64) {
	stage, stats := j.StageOf(attempt), attempt.GetStats()
	if stage.Stats == nil {
		stage.Stats = &wire.Stats{}
	}
	stage.WinnersMs += sign * workMS(attempt)
	if attempt.Reused {
		stage.Reused += uint32(sign)
	}
	if attempt.Checkpoint.GetStored() {
		stage.Checkpointed += uint32(sign)
	}
	stage.Stats.Add(stats, sign)
	addCounters(&j.Counters, stats.GetCounters(), sign)
}

func (j *Job) note(note string) {
	if len(j.Notes) < keptNotes && !slices.Contains(j.Notes, note) {
		j.Notes = append(j.Notes, note)
	}
}
