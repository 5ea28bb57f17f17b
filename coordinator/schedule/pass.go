package schedule

import (
	"cmp"
	"maps"
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// pass is the making of one decision.
type pass struct {
	*Scheduler
	Decision
	state *fsm.State
	nowMS int64
	// workers are the connected workers that are not draining.
	workers   []*workerView
	freeSlots int
	// total adds up those workers' capacities, and largest is the most that one has of each resource.
	total, largest wire.Resources
	// conditions holds every connected worker's condition.
	conditions map[id.Worker]*Condition
	// finishing holds the attempts whose results will precede the decision in its entry.
	finishing      map[fsm.Ref]bool
	finishingInJob map[*fsm.Job]int
	// stalled holds each job's stalled attempts, in a fixed order.
	stalled map[*fsm.Job][]*wire.Attempt
	// verdicts counts the commands that end a job or give up on a worker.
	verdicts int
}

// workerView is a worker during one pass.
type workerView struct {
	*fsm.Worker
	*Condition
	// used is the cost of its attempts in slots, and controlLoad counts those outside
	// them. Both leave out attempts that are finishing or stalled.
	used        wire.Resources
	controlLoad int
	// free is the room that it had when the pass began.
	free wire.Resources
	// holds keep its room for tasks that are waiting.
	holds []hold
}

func (w *workerView) slots() int { return int(w.Info.GetSlots()) }
func (w *workerView) load() int  { return int(w.used.Slots) }

// jobView is a job during one pass.
type jobView struct {
	*fsm.Job
	memory *jobMemory
	// work holds its stages that have a task ready or a live attempt.
	work []*stageView
	// unneeded holds its stages whose output can be deleted.
	unneeded []*fsm.Stage
	// load counts its attempts that are neither finishing nor stalled.
	load int
	// assigned holds the worker of each slot that this pass has given it.
	assigned []id.Worker
	// taskShare is the fraction of the cluster that one of its tasks takes.
	taskShare float64
	// servedMS is when it last had a slot, or else was submitted.
	servedMS int64
}

// stageView is a stage that has work, during one pass.
type stageView struct {
	fsm.Work
	job    *jobView
	limits fsm.Limits
	needs  *wire.Needs
	// next holds the first of its ready tasks that this pass has not yet looked
	// at. displaced holds those that it has passed over because the worker with
	// their input is busy.
	next, displaced []id.Task
	// rescues are its tasks that need a backup because all their attempts are stalled.
	rescues []id.Task
	// unplaced counts the rescues and all the ready tasks that are left.
	unplaced int
	// workers are those that it may use, once workersFor has chosen them.
	// lastResort means that it would avoid every one of those if it could.
	workers    []*workerView
	lastResort bool
}

func (s *Scheduler) newPass(state *fsm.State, situation Situation) *pass {
	p := &pass{
		Scheduler: s, state: state, nowMS: situation.NowMS, conditions: make(map[id.Worker]*Condition, len(situation.Connected)),
		finishing: map[fsm.Ref]bool{}, finishingInJob: map[*fsm.Job]int{}, stalled: map[*fsm.Job][]*wire.Attempt{},
	}
	// idleOn holds each worker's attempts that no longer take up room there.
	idleOn := map[id.Worker][]fsm.Change{}
	for _, result := range situation.Finishing {
		ref := fsm.RefOf(result)
		if live, ok := state.Live(ref); ok && !p.finishing[ref] {
			p.finishing[ref] = true
			p.finishingInJob[live.Job]++
			worker := id.Worker(live.Attempt.GetWorker())
			idleOn[worker] = append(idleOn[worker], live)
		}
	}
	for _, condition := range situation.Connected {
		worker := state.Worker(condition.Worker)
		if worker == nil {
			continue
		}
		p.conditions[condition.Worker] = condition
		stalled := p.stalledOn(worker, condition)
		for _, live := range stalled {
			p.stalled[live.Job] = append(p.stalled[live.Job], live.Attempt)
		}
		if condition.Paused != wire.Draining {
			p.addWorker(worker, condition, append(stalled, idleOn[condition.Worker]...))
		}
	}
	for worker := range s.suspects {
		if condition := p.conditions[worker]; condition == nil || !condition.Stuck {
			delete(s.suspects, worker)
		}
	}
	return p
}

func (p *pass) stalledOn(worker *fsm.Worker, condition *Condition) []fsm.Change {
	if !condition.Stuck {
		return nil
	}
	return slices.DeleteFunc(worker.Attempts(), func(live fsm.Change) bool {
		return condition.Progress[live.Ref()].GetStalled() == "" || p.finishing[live.Ref()]
	})
}

// stalledFor reports whether the job has a stalled attempt on the worker.
func (p *pass) stalledFor(job *jobView, worker id.Worker) bool {
	return slices.ContainsFunc(p.stalled[job.Job], func(a *wire.Attempt) bool { return id.Worker(a.GetWorker()) == worker })
}

func (p *pass) addWorker(worker *fsm.Worker, condition *Condition, idle []fsm.Change) {
	w := &workerView{Worker: worker, Condition: condition, used: worker.Reserved(), controlLoad: worker.ControlLoad()}
	for _, live := range idle {
		if w.used = w.used.Minus(w.Cost(live)); !live.Attempt.GetKind().TakesSlot() {
			w.controlLoad--
		}
	}
	capacity := w.Info.Capacity()
	w.free, p.total, p.largest = capacity.Minus(w.used), p.total.Plus(capacity), p.largest.Max(capacity)
	if p.workers = append(p.workers, w); w.Paused == "" {
		p.freeSlots += max(0, w.slots()-w.load())
	}
}

// occupy adds one attempt to a worker's slots.
func (p *pass) occupy(w *workerView, needs *wire.Needs) {
	if w.Paused == "" && w.load() < w.slots() {
		p.freeSlots--
	}
	w.used = w.used.Plus(w.Info.Cost(needs))
}

// findWorker returns nil if the worker is not among the given ones.
func findWorker(workers []*workerView, worker id.Worker) *workerView {
	if at := slices.IndexFunc(workers, func(w *workerView) bool { return w.ID() == worker }); at >= 0 {
		return workers[at]
	}
	return nil
}

// progress is nil until the attempt's worker has reported some.
func (p *pass) progress(job *jobView, attempt *wire.Attempt) *wire.Progress {
	if condition := p.conditions[id.Worker(attempt.GetWorker())]; condition != nil {
		return condition.Progress[fsm.Change{Job: job.Job, Attempt: attempt}.Ref()]
	}
	return nil
}

func (p *pass) newJobView(job *fsm.Job) *jobView {
	demand := job.Demand()
	view := &jobView{Job: job, memory: p.remember(job), unneeded: demand.Unneeded, load: job.LiveCount() - p.finishingInJob[job] - len(p.stalled[job])}
	if view.servedMS = cmp.Or(view.memory.servedMS, min(job.GetSubmittedMs(), p.nowMS)); job.LiveCount() > 0 {
		view.servedMS = p.nowMS
	}
	for _, work := range demand.Work {
		s := &stageView{Work: work, job: view, limits: job.Limits(work.Stage), needs: job.Needs(work.Stage)}
		view.work, view.taskShare = append(view.work, s), max(view.taskShare, p.shareOf(s.needs))
		s.rescues = p.rescues(s)
		s.unplaced = work.Ready.Len() + len(s.rescues)
	}
	// Errors from a stage's earlier turn say nothing about the workers today.
	maps.DeleteFunc(view.memory.persistent, func(stage id.Stage, _ *persistentErrors) bool {
		return !slices.ContainsFunc(demand.Work, func(work fsm.Work) bool { return work.ID == stage })
	})
	return view
}

// atLimit reports whether the job runs as many attempts as its user allows.
// Stalled ones count, since they may still be using what the limit protects.
func (p *pass) atLimit(s *stageView) bool {
	return s.limits.Running > 0 && s.job.load+len(p.stalled[s.job.Job]) >= int(s.limits.Running)
}

// wantsSlot reports whether the stage has a task to place, and may place it.
func (p *pass) wantsSlot(s *stageView) bool { return s.unplaced > 0 && !p.atLimit(s) }

// within reports whether atMS lies in the last spanMS. A time in the future
// came from another leader's clock, and does not.
func (p *pass) within(atMS, spanMS int64) bool {
	return atMS <= p.nowMS && p.nowMS-atMS < spanMS
}
