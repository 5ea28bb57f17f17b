// Package schedule is the leader's policy: which task goes to which worker,
// and when to give up on a worker or a job.
//
// It reads the replicated state and proposes commands, which the state machine
// checks again. Like that machine it has no clock, randomness or I/O, so a
// simulation replays exactly. What it remembers is only advice, and a new
// leader starts without it.
package schedule

import (
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// MaxAssignments bounds the assignments in one decision, and so an entry's size.
const MaxAssignments = 2000

// Scheduler belongs to one leader's term.
type Scheduler struct {
	jobs map[id.Job]*jobMemory
	// suspects are stuck workers whose tasks others have completed.
	suspects map[id.Worker]bool
	// overfilledMS is when jobs were first seen to have filled every disk, or 0.
	overfilledMS int64
}

// Situation is what the leader knows beyond the replicated state.
type Situation struct {
	NowMS int64
	// Connected are the workers that have a session, in a fixed order.
	Connected []*Condition
	// Finishing are results that will precede the decision in its entry. Their
	// slots count as free, so a completion and the next assignment share a commit.
	Finishing []*wire.Result
}

// Condition is how a connected worker is doing, mostly as in its last wire.Report.
type Condition struct {
	Worker  id.Worker
	Paused  string
	Stuck   bool
	Scratch []*wire.ScratchUse
	// Unresponsive is the leader's own finding that it has lately ignored orders.
	Unresponsive bool
	// Progress holds the running attempts that have reported any.
	Progress map[fsm.Ref]*wire.Progress
}

// Decision is what to do now.
type Decision struct {
	Commands []*wire.Command
	// Recalls are queued attempts to ask back. They need no entry: an attempt
	// ends only when its worker answers that it has not started.
	Recalls []fsm.Change
}

// New returns a scheduler that remembers nothing.
func New() *Scheduler {
	return &Scheduler{jobs: map[id.Job]*jobMemory{}, suspects: map[id.Worker]bool{}}
}

// Decide proposes the next commands. Call it again after each entry that
// changed anything, and every so often for the sake of time limits.
func (s *Scheduler) Decide(state *fsm.State, situation Situation) Decision {
	p := s.newPass(state, situation)
	p.relieveFullDisks()
	p.boundState()
	var computing []*stageView
	for _, live := range state.LiveJobs() {
		job := p.newJobView(live)
		job.memory.yieldsTo = nil
		if p.giveUp(job) || p.discardUnreachableOutput(job) || p.endStalledReader(job) {
			continue
		}
		p.deleteUnneededOutput(job)
		p.keepSlotsForNextStage(job)
		for _, s := range job.work {
			if s.Kind().TakesSlot() {
				computing = append(computing, s)
			} else if s.unplaced > 0 {
				p.placeOne(s, 0)
			}
		}
	}
	p.fillSlots(computing)
	waiting := p.firstWaiting(computing)
	p.queueAhead(computing, waiting)
	p.recall(computing, waiting)
	p.backUp(computing)
	return p.Decision
}

func (p *pass) deleteUnneededOutput(job *jobView) {
	for _, stage := range job.unneeded {
		if len(p.Commands) < MaxAssignments {
			p.Commands = append(p.Commands, &wire.Command{Kind: &wire.Command_DeleteOutput{DeleteOutput: &wire.DeleteOutput{Job: string(job.ID()), Stage: uint32(stage.ID)}}})
		}
	}
}

// keepSlotsForNextStage leaves the slots of a stage's last tasks out of this
// decision. The tasks that read them can be assigned only in the next, and would
// otherwise find those slots taken by another job's long tasks.
func (p *pass) keepSlotsForNextStage(job *jobView) {
	waits := func(stage *fsm.Stage) bool { return stage.Kind().TakesSlot() && stage.Unassigned() > 0 }
	if job.load > 0 || len(p.stalled[job.Job]) > 0 || slices.ContainsFunc(job.work, p.wantsSlot) || !slices.ContainsFunc(job.Stages, waits) {
		return
	}
	for attempt := range job.Live {
		if w := findWorker(p.workers, id.Worker(attempt.GetWorker())); w != nil && attempt.GetKind().TakesSlot() {
			p.occupy(w, job.Needs(job.StageOf(attempt)))
		}
	}
}

func (p *pass) assign(s *stageView, task id.Task, to *workerView, backup bool) {
	job := s.job
	_, declined := job.Declined[string(to.ID())]
	p.Commands = append(p.Commands, &wire.Command{Kind: &wire.Command_Assign{Assign: &wire.Assign{
		Job: string(job.ID()), Stage: uint32(s.ID), Task: uint32(task), Worker: string(to.ID()), Backup: backup, AskAgain: declined,
	}}})
	if declined {
		// One task is enough to find out whether the worker has recovered.
		job.memory.of(to.ID()).postponeAsking(p.nowMS)
		for _, stage := range job.work {
			stage.workers = slices.DeleteFunc(stage.workers, func(w *workerView) bool { return w == to })
		}
	}
	if !s.Kind().TakesSlot() {
		to.controlLoad++
		return
	}
	p.occupy(to, s.needs)
	job.load, job.assigned = job.load+1, append(job.assigned, to.ID())
	job.servedMS = p.nowMS
	if job.memory.turnEndsMS == 0 {
		job.memory.turnEndsMS = p.nowMS + firstTurnMS
	} else if !p.hasTurn(job) {
		job.memory.turnEndsMS = p.nowMS + turnMS
	}
}
