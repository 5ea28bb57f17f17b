package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Explain returns a sentence that says what a job is waiting for, or "" if the
// job is advancing or done.
func (s *Scheduler) Explain(state *fsm.State, situation Situation, job *fsm.Job) string {
	if job.GetPhase() == wire.Phase_PHASE_DONE {
		return ""
	}
	if job.GetPhase() == wire.Phase_PHASE_WAITING {
		var names []string
		for _, before := range state.Awaited(job) {
			names = append(names, describe(before))
		}
		return fmt.Sprintf("Waiting for %s to succeed.", strings.Join(names, " and "))
	}
	p := s.newPass(state, situation)
	view := p.newJobView(job)
	p.unqueue(view)
	return p.explain(view)
}

// unqueue counts a job's queued tasks as ready again, if one of them has waited for
// long. To its user, a task that waits on a worker is like any other that waits.
func (p *pass) unqueue(job *jobView) {
	overdue := func(a *wire.Attempt) bool { return a.GetStartedMs() == 0 && !p.within(a.GetAssignedMs(), shortTaskMS) }
	if !slices.ContainsFunc(slices.Collect(job.Live), overdue) {
		return
	}
	for s, queued := range p.queued(job.work) {
		w := findWorker(p.workers, id.Worker(queued.Attempt.GetWorker()))
		w.used, s.unplaced, job.load = w.used.Minus(w.Cost(queued)), s.unplaced+1, job.load-1
	}
}

func (p *pass) explain(job *jobView) string {
	if stalled := p.stalled[job.Job]; len(stalled) > 0 {
		return fmt.Sprintf("Waiting for %s, which is stalled on worker %s while %s.", stalled[0].TaskName(), stalled[0].GetWorker(), p.progress(job, stalled[0]).GetStalled())
	}
	retry := ""
	for _, s := range job.work {
		task, ready := p.firstReady(s)
		switch {
		case s.unplaced == 0:
		case job.load == 0 && len(p.workersFor(s)) == 0:
			return p.explainNoWorker(job)
		case !ready && s.unplaced == s.Ready.Len():
			retry = cmp.Or(retry, explainRetry(s, task))
		case job.load > 0:
			return p.explainIdleSlots(s)
		case !s.Kind().TakesSlot():
			return fmt.Sprintf("Waiting for a worker to take its %s task.", s.Kind().Word())
		default:
			return p.explainNoRoom(s, task)
		}
	}
	if job.load > 0 {
		return ""
	}
	return retry
}

// shownBytes bounds a job's name in a sentence, and shownErrorBytes an error.
const shownBytes, shownErrorBytes = 40, 300

func describe(job *fsm.Job) string {
	if name := job.GetSpec().GetName(); name != "" {
		return fmt.Sprintf("job %s (%s)", job.ID(), clip.Text(name, shownBytes))
	}
	return "job " + string(job.ID())
}

func explainRetry(s *stageView, task id.Task) string {
	last := lastFailed(s, task)
	if last.GetOutcome() != wire.Outcome_OUTCOME_SYSTEM_ERROR || last.GetId() < s.Task(task).GetWinner() {
		return "Waiting to try a failed task again."
	}
	cause, _, _ := strings.Cut(last.GetMessage(), "\n")
	return fmt.Sprintf("Waiting for failing storage or a failing worker to recover, to try %s again. The error was: %s", last.TaskName(), clip.Text(cause, shownErrorBytes))
}

// explainIdleSlots says why a job that is running leaves slots idle, although the
// stage has tasks ready. A job that has simply filled the workers is not waiting.
func (p *pass) explainIdleSlots(s *stageView) string {
	workers := p.workersFor(s)
	if slices.ContainsFunc(workers, func(w *workerView) bool { return w.fits(s, 0) }) {
		if p.atLimit(s) {
			return fmt.Sprintf("Waiting to start more tasks, as its --max-running allows only %d at once.", s.limits.Running)
		}
	} else if slices.ContainsFunc(workers, func(w *workerView) bool { return w.lacks(s) == memory }) {
		return fmt.Sprintf("Waiting for memory to start more tasks. Slots are free, but each task needs %s.", humanize.IBytes(uint64(s.needs.GetMemoryBytes())))
	}
	return ""
}

// resource is one of the things that a task takes of a worker.
type resource uint8

// A worker that lacks a later one of these is nearer to having room.
const (
	slot resource = iota
	cores
	memory
	nothing
)

// lacks returns the first resource of which the worker has too little for one more of the stage's tasks.
func (w *workerView) lacks(s *stageView) resource {
	switch wanted, capacity := w.with(s), w.Info.Capacity(); {
	case wanted.Slots > capacity.Slots:
		return slot
	case wanted.MilliCPUs > capacity.MilliCPUs:
		return cores
	case wanted.MemoryBytes > capacity.MemoryBytes:
		return memory
	default:
		return nothing
	}
}

// explainNoRoom says why a job that is running nothing can't start a task that is ready.
func (p *pass) explainNoRoom(s *stageView, task id.Task) string {
	if other := s.job.memory.yieldsTo; other != nil && other.GetSpec().GetPriority() > s.job.priority() {
		return fmt.Sprintf("Waiting behind %s, which has a higher priority.", describe(other))
	} else if other != nil {
		return fmt.Sprintf("Waiting while a worker makes room for a larger task of %s.", describe(other))
	}
	workers, lacking := p.candidates(s, task), slot
	for _, w := range workers {
		lacking = max(lacking, w.lacks(s))
	}
	var what string
	switch {
	case lacking == nothing:
		return "" // The next decision assigns the task.
	case lacking == memory:
		what = humanize.IBytes(uint64(s.needs.GetMemoryBytes())) + " of memory"
	case lacking == cores || s.needs.GetCpus() > 1:
		what = wire.Cores(max(1, s.needs.GetCpus()))
	default:
		what = "a slot"
	}
	switch other := p.occupant(workers, s.job); {
	case other == nil:
		return fmt.Sprintf("Waiting for %s.", what)
	case other.GetSpec().GetPriority() > s.job.priority():
		return fmt.Sprintf("Waiting for %s behind %s, which has a higher priority.", what, describe(other))
	default:
		return fmt.Sprintf("Waiting for %s, as the workers are busy with other jobs, such as %s.", what, describe(other))
	}
}

// occupant returns the other job of highest priority that has a slot on one of the
// workers, or nil. Among equals it is the oldest, so that the answer seldom changes.
func (p *pass) occupant(workers []*workerView, waiting *jobView) (found *fsm.Job) {
	for _, job := range p.state.LiveJobs() {
		if job == waiting.Job || found != nil && job.GetSpec().GetPriority() <= found.GetSpec().GetPriority() {
			continue
		}
		for attempt := range job.Live {
			if attempt.GetKind().TakesSlot() && findWorker(workers, id.Worker(attempt.GetWorker())) != nil {
				found = job
				break
			}
		}
	}
	return found
}

func (p *pass) explainNoWorker(job *jobView) string {
	if at := slices.IndexFunc(p.workers, func(w *workerView) bool { return Unfit(job.Job, w.Info) == "" }); at >= 0 {
		return fmt.Sprintf("Waiting for a worker with room. Worker %s is paused, because %s.", p.workers[at].ID(), p.workers[at].Paused)
	}
	if len(p.workers) > 0 {
		return fmt.Sprintf("No connected worker can run this job. Worker %s %s", p.workers[0].ID(), Unfit(job.Job, p.workers[0].Info))
	}
	if platform := job.Spec.GetPlatform(); platform != "" {
		return fmt.Sprintf("No worker is connected that can run this job, which is built for %s. It waits for one; see `raftmr status`.", platform)
	}
	return "No worker is connected that can run this job. It waits for one; start `raftmr worker`, or see `raftmr status`."
}
