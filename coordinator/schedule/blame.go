package schedule

import (
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// A worker that has failed strikeLimit tasks that others then completed, with
// no success in between, gets none of that job for avoidMS.
const (
	strikeLimit = 3
	avoidMS     = 30_000
)

// jobMemory is what the scheduler has learned while leading one job.
type jobMemory struct {
	strikes      map[id.Worker]int
	avoidUntilMS map[id.Worker]int64
	// apart holds the reduces that could not reach the refuge from elsewhere.
	apart map[id.Task]bool
	// strandedMS is when the job was first seen to fit no worker, or 0.
	strandedMS int64
	// turnBeganMS is when its latest turn did.
	turnBeganMS int64
}

func (s *Scheduler) remember(job id.Job) *jobMemory {
	if s.jobs[job] == nil {
		s.jobs[job] = &jobMemory{strikes: map[id.Worker]int{}, avoidUntilMS: map[id.Worker]int64{}, apart: map[id.Task]bool{}}
	}
	return s.jobs[job]
}

func (m *jobMemory) avoids(worker id.Worker, nowMS int64) bool { return nowMS < m.avoidUntilMS[worker] }

// Observe learns from an entry that has been applied.
func (s *Scheduler) Observe(entry *wire.Entry, effects fsm.Effects) {
	missing := map[fsm.Ref][]uint32{}
	for _, command := range entry.GetCommands() {
		if result := command.GetFinish(); len(result.GetMissing()) > 0 {
			missing[fsm.RefOf(result)] = result.GetMissing()
		}
	}
	for _, ended := range effects.Ended {
		job, memory, worker := ended.Job, s.remember(ended.Job.ID()), id.Worker(ended.Attempt.GetWorker())
		if ended.Attempt.GetOutcome() == wire.Outcome_OUTCOME_SUCCEEDED {
			delete(memory.strikes, worker)
			for _, failed := range job.Task(ended.Attempt.GetPhase(), ended.Task()).GetFailed() {
				if culprit := id.Worker(job.Attempt(id.Attempt(failed)).GetWorker()); culprit != worker {
					if memory.strikes[culprit]++; memory.strikes[culprit] >= strikeLimit {
						memory.avoidUntilMS[culprit] = entry.GetNowMs() + avoidMS
					}
				}
			}
		}
		memory.noteMissing(ended, missing[ended.Ref()], entry.GetNowMs())
	}
	for _, job := range effects.Retired {
		delete(s.jobs, job)
	}
}

// noteMissing learns from the map attempts whose output a reducer could not get.
func (m *jobMemory) noteMissing(reducer fsm.Change, missing []uint32, nowMS int64) {
	missedOn := func(host string) bool {
		return slices.ContainsFunc(missing, func(source uint32) bool { return reducer.Job.Attempt(id.Attempt(source)).GetWorker() == host })
	}
	switch worker := reducer.Attempt.GetWorker(); {
	case missedOn(worker):
		// Its own disk is at fault, which clears those who missed output there.
		clear(m.apart)
		m.avoidUntilMS = map[id.Worker]int64{id.Worker(worker): nowMS + avoidMS}
	case missedOn(reducer.Job.GetRefuge()):
		// A worker that can't reach the refuge would have its maps made again
		// for every reducer that it is given. So might all the others, if it is
		// the refuge that is cut off.
		m.avoidUntilMS[id.Worker(worker)], m.apart[reducer.Task()] = nowMS+avoidMS, true
	}
}
