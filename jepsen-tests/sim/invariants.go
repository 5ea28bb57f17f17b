package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// verdictMS is how long the leader may take to log that a job is out of time, or that output is not needed.
const verdictMS = 1500

// hopelessMS is how long it may retry a job that every worker fails. That allows
// for waiting out a hung worker, and for slots that other jobs hold.
const hopelessMS = 90_000

// Each message starts with the name of the checker that real clusters have for it.

func (w *world) checkAssignment(k *worker, a *wire.Assignment, orders *wire.Orders) {
	ref := fsm.RefOf(a)
	job := w.leader.state.Job(ref.Job)
	w.require(job != nil, "durable: %v was sent, and its job is not in the log", ref)
	logged := job.Attempt(ref.Attempt)
	w.require(logged.GetWorker() == k.info.GetId() && logged.GetStage() == a.GetStage() && logged.GetTask() == a.GetTask(),
		"durable: %v was sent to %s, and is not in the log as that", ref, k.info.GetId())
	introduced := slices.ContainsFunc(orders.GetJobs(), func(spec *wire.JobSpec) bool { return spec.GetId() == a.GetJob() })
	w.require(introduced || k.kept(ref.Job) != nil || k.has(deaf), "durable: %v was sent without its job", ref)
}

func (w *world) checkEffects(entry *wire.Entry, effects fsm.Effects) {
	for _, command := range entry.GetCommands() {
		if lost := command.GetLoseWorker(); lost != "" {
			w.require(!w.gentle, "bounded-rework: worker %s was given up, although it was at most frozen for a moment", lost)
		}
		if discard := command.GetDiscardOutput(); discard != nil {
			w.checkDiscard(discard)
		}
	}
	w.Seen["output deleted"] += len(effects.Deleted)
	for _, assigned := range effects.Assigned {
		w.checkPlacement(assigned)
		for _, before := range assigned.Job.GetSpec().GetAfter() {
			w.require(assigned.Attempt.GetKind() == wire.StageKind_STAGE_KIND_CLEANUP || w.jobs[id.Job(before)].published != nil,
				"after: job %s started before job %s had succeeded", assigned.Job.ID(), before)
		}
	}
	for _, ended := range effects.Ended {
		w.require(!w.ended[ended.Ref()], "one-winner: attempt %v ended twice", ended.Ref())
		w.ended[ended.Ref()] = true
		w.Seen["attempt "+ended.Attempt.GetOutcome().Word()]++
		w.Seen[ended.Attempt.GetKind().Word()]++
		if ended.Attempt.GetBackup() {
			w.Seen["backup"]++
		}
	}
}

// checkPlacement holds a job to its limit of running tasks, and counts the hard cases.
func (w *world) checkPlacement(assigned fsm.Change) {
	job, stage := assigned.Job, assigned.Stage()
	if limit := int(job.Limits(stage).Running); limit > 0 {
		inSlots := slices.DeleteFunc(slices.Collect(job.Live), func(a *wire.Attempt) bool { return !a.GetKind().TakesSlot() })
		w.require(len(inSlots) <= limit, "max-running: job %s has %d attempts in slots", job.ID(), len(inSlots))
	}
	if string(job.Home(stage, assigned.Task())) == assigned.Attempt.GetWorker() {
		w.Seen["task beside its partition"]++
	}
	if stage.Task(assigned.Task()).GetOutput() == wire.OutputState_OUTPUT_STATE_DELETED && stage.ReadsStages() {
		w.Seen["recovery through deleted stages"]++
	}
}

// checkDiscard wants stage output to be thrown away only if its worker is at
// fault, whenever the others can tell: there are two more, with no faults of their own.
func (w *world) checkDiscard(discard *wire.DiscardOutput) {
	w.Seen["output discarded"]++
	sound := slices.DeleteFunc(slices.Clone(w.workers), func(k *worker) bool {
		return w.harmed[k.info.GetId()] || k.info.GetName() == badHost || k.table.Paused() != ""
	})
	innocent := slices.ContainsFunc(sound, func(k *worker) bool { return k.info.GetId() == discard.GetWorker() })
	w.require(!innocent || len(sound) < max(3, len(w.workers)-1),
		"bounded-rework: the output of job %s on %s was discarded for another worker's fault", discard.GetJob(), discard.GetWorker())
}

// checkDeadlines runs at each of the leader's ticks.
func (w *world) checkDeadlines() {
	l := w.leader
	nowMS := w.nowMS + l.skewMS
	for _, job := range l.state.LiveJobs() {
		limitMS := job.GetSpec().GetTimeoutMs()
		if limitMS > 0 && job.GetStartedMs() != 0 && job.GetPhase() <= wire.Phase_PHASE_COMMITTING && nowMS > job.GetStartedMs()+limitMS {
			w.require(!w.overdue(string(job.ID())), "on-time: job %s is past its timeout, in %s", job.ID(), job.GetPhase())
		}
		if w.gentle && job.GetPhase() == wire.Phase_PHASE_RUNNING {
			w.checkUnneededOutput(job)
		}
	}
}

// overdue reports whether the leader was first seen to owe a verdict too long ago.
func (w *world) overdue(verdict string) bool {
	w.overdueMS[verdict] = cmp.Or(w.overdueMS[verdict], w.nowMS)
	return w.nowMS >= w.overdueMS[verdict]+verdictMS
}

// unfinished says what is still going on, if anything.
func (w *world) unfinished() string {
	if live := w.leader.state.LiveJobs(); len(live) > 0 {
		job := live[0]
		return fmt.Sprintf("job %s is in %s, with lasting fault %d among %d workers. %s%s", job.ID(), job.GetPhase(), w.lasting, len(w.workers),
			w.leader.Explain(w.leader.state, job, w.nowMS+w.leader.skewMS), latestAttempts(job))
	}
	for _, k := range w.workers {
		if len(k.table.Jobs()) > 0 || k.table.HasAttempts() || (k.usedBytes > 0 && !k.has(hungDisk)) {
			return k.info.GetId() + " still keeps something"
		}
	}
	return ""
}

func latestAttempts(job *fsm.Job) (lines string) {
	for _, a := range job.Attempts[max(0, len(job.Attempts)-12):] {
		lines += fmt.Sprintf("\n%s on %s, from %d to %d ms: %s %s", a.TaskName(), a.GetWorker(),
			a.GetAssignedMs()-job.GetSubmittedMs(), max(0, a.GetEndedMs()-job.GetSubmittedMs()), a.GetOutcome().Word(), a.GetMessage())
	}
	return lines
}

func (w *world) checkEnd() {
	w.checkReplicas()
	for _, j := range w.submitted {
		logged := w.leader.state.Job(j.id)
		if logged == nil {
			w.require(!j.acknowledged, "durable: job %s is lost", j.id)
			continue
		}
		state := logged.GetState()
		w.Seen["job "+state.Word()]++
		w.Seen["epoch"] += int(logged.GetEpoch())
		if slices.ContainsFunc(logged.Stages, func(s *fsm.Stage) bool { return s.GetVoid() && s.Kind().TakesSlot() }) {
			w.Seen["plan voided"]++
		}
		w.require(!j.cancelled || state == wire.JobState_JOB_STATE_CANCELLED, "durable: job %s was cancelled, and has %s", j.id, state.Word())
		if state == wire.JobState_JOB_STATE_FAILED {
			w.require(j.mayFail, "outcome: job %s failed among %d workers, with lasting fault %d: %s%s", j.id, len(w.workers), w.lasting, logged.GetFailure(), latestAttempts(logged))
		}
		w.require((j.published != nil) == (state == wire.JobState_JOB_STATE_SUCCEEDED), "atomic: job %s has %s, and the output %v", j.id, state.Word(), j.published)
		if j.published != nil {
			w.checkOutput(j, logged)
		}
		if w.gentle {
			w.checkNoRework(logged)
		}
		if strings.Contains(logged.GetFailure(), "scratch space") {
			w.Seen["job out of scratch"]++
			w.require(j.mapBytes > 0, "outcome: job %s failed for the scratch that another job took", j.id)
		}
		if strings.Contains(logged.GetFailure(), "the job's --task-") {
			w.Seen["job too large"]++
		}
		if strings.Contains(logged.GetFailure(), "no worker could get past") {
			w.Seen["job that no worker could write"]++
		}
	}
}

func (w *world) checkNoRework(logged *fsm.Job) {
	ran := map[[2]uint32]bool{}
	for _, attempt := range logged.Attempts {
		if w.ran[fsm.Change{Job: logged, Attempt: attempt}.Ref()] && !attempt.GetBackup() {
			task := [2]uint32{attempt.GetStage(), attempt.GetTask()}
			w.require(!ran[task], "no-rework: %s of job %s ran twice", attempt.TaskName(), logged.ID())
			ran[task] = true
		}
	}
}
