package fsm

import (
	"cmp"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// miss notes the output that an attempt needed and could not get. Each loss
// counts against the task that made the output, since one reducer may meet any
// number of losses in turn.
func (s *State) miss(job *Job, reader *wire.Attempt, result *wire.Result) {
	if len(result.GetUnreachable()) > 0 {
		job.LastError = reader.Id
	}
	if len(result.GetMissing()) == 0 && job.Complete(wire.Phase_PHASE_MAP) {
		s.countFault(job, reader, result.GetMessage())
	}
	lose := job.loseMapOutput
	if reader.Phase == wire.Phase_PHASE_COMMIT {
		lose = func(source *wire.Attempt) bool { return s.losePart(job, source) }
	}
	for _, missing := range result.GetMissing() {
		if source := job.Attempt(id.Attempt(missing)); source != nil && lose(source) {
			s.countFault(job, source, cmp.Or(result.GetMessage(), "its output was lost"))
		}
	}
}

// losePart takes a job back from its commit, to make a part of its output again.
func (s *State) losePart(job *Job, source *wire.Attempt) bool {
	last := wire.Phase_PHASE_REDUCE
	if job.Tally(last).Total == 0 {
		last = wire.Phase_PHASE_MAP
	}
	if source.Phase != last || job.Phase > wire.Phase_PHASE_COMMIT || !job.markLost(source) {
		return false
	}
	if job.Phase == wire.Phase_PHASE_COMMIT {
		s.enter(job, last)
		// Workers that were lost since the reducers ended took map output with them.
		job.loseMapOutputs(func(holder id.Worker) bool { return s.workers[holder] == nil })
	}
	return true
}

// loseOutputOn marks the job's map output on a worker as gone, and reports
// whether the job was relying on any.
func (j *Job) loseOutputOn(worker id.Worker) bool {
	return j.loseMapOutputs(func(holder id.Worker) bool { return holder == worker })
}

func (j *Job) loseMapOutputs(gone func(holder id.Worker) bool) (lost bool) {
	for task := range id.Task(len(j.Tally(wire.Phase_PHASE_MAP).Tasks)) {
		if winner := j.Winner(wire.Phase_PHASE_MAP, task); winner != nil && gone(id.Worker(winner.Worker)) && j.loseMapOutput(winner) {
			lost = true
		}
	}
	return lost
}

func (j *Job) loseMapOutput(attempt *wire.Attempt) bool {
	return attempt.Phase == wire.Phase_PHASE_MAP && j.Phase <= wire.Phase_PHASE_REDUCE && len(attempt.Digest) > 0 && j.markLost(attempt)
}

// markLost marks an attempt's output as gone, if the job was relying on it.
func (j *Job) markLost(attempt *wire.Attempt) bool {
	task := j.taskOf(attempt)
	if task.Winner != attempt.Id || task.OutputLost {
		return false
	}
	task.OutputLost = true
	j.Tally(attempt.Phase).Done--
	j.WinnersVersion++
	j.reindex(keyOf(attempt))
	return true
}
