package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// An attempt is a straggler after stragglerMS, if that is also stragglerFactor
// times what its finished peers would have taken over a task of its size
// (section 3.6 of the MapReduce paper).
const (
	stragglerMS     = 10_000
	stragglerFactor = 3
)

// maxRacers bounds the attempts that race at one task. If that many are stalled,
// the cause is more likely the job's storage than the workers.
const maxRacers = 4

// rescues returns the stage's tasks whose attempts are all stalled. Those get a
// backup as if they had no attempt, without waiting for an idle slot. The stalled
// attempts go on, since their storage may only be slow.
func (p *pass) rescues(s *stageView) (tasks []id.Task) {
	stalled := p.stalled[s.job.Job]
	for _, attempt := range stalled {
		if s.job.StageOf(attempt) != s.Stage || !s.limits.Backups {
			continue
		}
		task := id.Task(attempt.GetTask())
		racers := s.LiveAttempts(task)
		if attempt == racers[0] && len(racers) < maxRacers && s.job.HasInput(s.Stage, task) && !p.backingOff(s, task) &&
			!slices.ContainsFunc(racers, func(racer *wire.Attempt) bool { return !slices.Contains(stalled, racer) }) {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// endStalledReader ends a stalled attempt that can have no backup because some
// of its input is lost, and reports whether it did. Lost output is made again
// only for a task that has no attempt.
func (p *pass) endStalledReader(job *jobView) bool {
	if slices.ContainsFunc(job.work, func(s *stageView) bool { return s.Ready.Len() > 0 }) {
		return false
	}
	for _, attempt := range p.stalled[job.Job] {
		s := job.work[slices.IndexFunc(job.work, func(s *stageView) bool { return s.Stage == job.StageOf(attempt) })]
		if s.limits.Backups && !job.HasInput(s.Stage, id.Task(attempt.GetTask())) && len(p.workersFor(s)) > 0 {
			return p.verdict(&wire.Command{Kind: &wire.Command_Finish{Finish: &wire.Result{
				Job: string(job.ID()), Attempt: attempt.GetId(), Outcome: wire.Outcome_OUTCOME_SYSTEM_ERROR, RanMs: max(0, p.nowMS-attempt.GetStartedMs()),
				Message: fmt.Sprintf("the worker stalled while %s", p.progress(job, attempt).GetStalled()),
			}}})
		}
	}
	return false
}

// backUp gives idle slots second attempts at the stragglers of a stage that has
// nothing else to assign.
func (p *pass) backUp(stages []*stageView) {
	for _, s := range stages {
		if p.freeSlots == 0 || !s.limits.Backups || s.Ready.Len() > 0 || s.GetDone() == 0 {
			continue
		}
		var stragglers []*wire.Attempt
		for attempt := range s.job.Live {
			if p.straggles(s, attempt) {
				stragglers = append(stragglers, attempt)
			}
		}
		slices.SortFunc(stragglers, func(a, b *wire.Attempt) int { return cmp.Compare(a.GetId(), b.GetId()) })
		for _, slow := range stragglers {
			task := id.Task(slow.GetTask())
			// A backup that fails must not use up the attempts of a task that is only slow.
			if lastFailed(s, task).GetBackup() || !s.job.HasInput(s.Stage, task) || p.atLimit(s) {
				continue
			}
			if to := emptiest(p.workersFor(s), s, 0, func(w *workerView) bool { return w.Info.GetId() != slow.GetWorker() }); to != nil {
				p.assign(s, task, to, true)
			}
		}
	}
}

func (p *pass) straggles(s *stageView, attempt *wire.Attempt) bool {
	ranMS, progress := p.nowMS-attempt.GetStartedMs(), p.progress(s.job, attempt)
	if s.job.StageOf(attempt) != s.Stage || attempt.GetStartedMs() == 0 || ranMS <= stragglerMS || progress.GetStalled() != "" ||
		len(s.LiveAttempts(id.Task(attempt.GetTask()))) > 1 || p.finishing[fsm.Change{Job: s.job.Job, Attempt: attempt}.Ref()] {
		return false
	}
	expectedMS := float64(s.GetWinnersMs()) / float64(s.GetDone())
	// A smaller task gets the mean too, since part of every task's time is fixed.
	meanBytes := max(1, float64(s.GetStats().GetSizeBytes())/float64(s.GetDone()))
	expectedMS *= max(1, float64(progress.GetSizeBytes())/meanBytes)
	return float64(ranMS) > stragglerFactor*expectedMS
}
