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
	attempt.Digest = result.GetDigest()
	key := keyOf(attempt)
	for _, rival := range slices.Clone(job.live[key]) {
		s.end(job, rival, wire.Outcome_OUTCOME_STOPPED)
	}
	previous := job.Winner(key.phase, key.task)
	listed := len(job.Counters) + len(job.Notes)
	if s.replaceWinner(job, previous, attempt, result.GetStats()); listed != len(job.Counters)+len(job.Notes) {
		job.measureSummary()
	}
	if len(job.Counters) > MaxCounters && key.phase < wire.Phase_PHASE_COMMIT {
		s.fail(job, fmt.Sprintf("its tasks used more than %d counters between them; emit such counts as records instead", MaxCounters), id.Attempt(attempt.Id))
		return
	}
	switch key.phase {
	case wire.Phase_PHASE_PLAN:
		s.adoptPlan(job, attempt, result.GetPlan())
	case wire.Phase_PHASE_MAP, wire.Phase_PHASE_REDUCE:
		if job.Phase == wire.Phase_PHASE_REDUCE && previous != nil && !bytes.Equal(previous.Digest, attempt.Digest) {
			s.raiseEpoch(job)
		}
		s.advance(job)
	case wire.Phase_PHASE_COMMIT:
		s.conclude(job, wire.JobState_JOB_STATE_SUCCEEDED)
	case wire.Phase_PHASE_SETTLE:
		if result.GetPublished() {
			s.conclude(job, wire.JobState_JOB_STATE_SUCCEEDED)
		} else {
			s.conclude(job, wire.JobState_JOB_STATE_FAILED)
		}
	case wire.Phase_PHASE_CLEANUP:
		s.enter(job, wire.Phase_PHASE_DONE)
	}
}

func (s *State) adoptPlan(job *Job, attempt *wire.Attempt, plan *wire.PlanSummary) {
	if plan.GetMaps() > wire.MaxMaps || plan.GetReduces() > wire.MaxReduces {
		s.fail(job, fmt.Sprintf("the job has %d maps and %d reducers, past the limits of %d and %d; raise --split-size or lower --reducers",
			plan.GetMaps(), plan.GetReduces(), wire.MaxMaps, wire.MaxReduces), id.Attempt(attempt.Id))
		return
	}
	job.Plan = plan
	job.setTasks(wire.Phase_PHASE_MAP, plan.GetMaps())
	job.setTasks(wire.Phase_PHASE_REDUCE, plan.GetReduces())
	s.enter(job, wire.Phase_PHASE_MAP)
}

// raiseEpoch voids every reduce, running or done. A map that ran again gave
// other output, and no result may mix the two.
func (s *State) raiseEpoch(job *Job) {
	job.Epoch++
	s.stopAttempts(job, func(attempt *wire.Attempt) bool { return attempt.Phase == wire.Phase_PHASE_REDUCE })
	job.voidWinners(wire.Phase_PHASE_REDUCE, func(*wire.Attempt) bool { return true })
}

// voidWinners takes the chosen winners of a phase from their tasks. Those with
// pooled counters must all be among them, as their shares can't be told apart.
func (j *Job) voidWinners(phase wire.Phase, which func(*wire.Attempt) bool) {
	tally := j.Tally(phase)
	for task := range id.Task(tally.Total) {
		if which(j.Winner(phase, task)) {
			j.setWinner(taskKey{phase, task}, nil)
		}
	}
	addCounters(&j.Counters, tally.PooledCounters, -1)
	tally.PooledCounters = nil
}

// setWinner replaces a task's winner, and its share of the job's totals.
func (j *Job) setWinner(key taskKey, winner *wire.Attempt) {
	task, tally := j.Task(key.phase, key.task), j.Tally(key.phase)
	if settled(task) {
		tally.Done--
	}
	if previous := j.Winner(key.phase, key.task); previous != nil {
		j.addToTotals(previous, statsOf(previous), -1)
	}
	task.Winner, task.OutputLost = winner.GetId(), false
	if winner != nil {
		tally.Done++
		j.addToTotals(winner, statsOf(winner), +1)
	}
	if key.phase == wire.Phase_PHASE_MAP {
		j.WinnersVersion++
	}
	j.reindex(key)
}

func (j *Job) addToTotals(attempt *wire.Attempt, stats *wire.Stats, sign int64) {
	tally := j.Tally(attempt.Phase)
	if tally.Stats == nil {
		tally.Stats = &wire.Stats{}
	}
	tally.WinnersMs += sign * (attempt.EndedMs - attempt.StartedMs)
	tally.Stats.RecordsIn += sign * stats.GetRecordsIn()
	tally.Stats.BytesIn += sign * stats.GetBytesIn()
	tally.Stats.RecordsOut += sign * stats.GetRecordsOut()
	tally.Stats.BytesOut += sign * stats.GetBytesOut()
	tally.Stats.Spills += sign * stats.GetSpills()
	tally.Stats.SpilledBytes += sign * stats.GetSpilledBytes()
	tally.Stats.SizeBytes += sign * stats.GetSizeBytes()
	addCounters(&j.Counters, stats.GetCounters(), sign)
}

func (j *Job) note(note string) {
	if len(j.Notes) < keptNotes && !slices.Contains(j.Notes, note) {
		j.Notes = append(j.Notes, note)
	}
}
