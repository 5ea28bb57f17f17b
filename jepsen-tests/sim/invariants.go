package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// verdictMS is how long the leader may take to log that a job is out of time.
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
	w.require(logged.GetWorker() == k.info.GetId() && logged.GetPhase() == a.GetPhase() && logged.GetTask() == a.GetTask(),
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
	for _, assigned := range effects.Assigned {
		for _, before := range assigned.Job.GetSpec().GetAfter() {
			w.require(assigned.Attempt.GetPhase() == wire.Phase_PHASE_CLEANUP || w.jobs[id.Job(before)].published != nil,
				"after: job %s started before job %s had succeeded", assigned.Job.ID(), before)
		}
	}
	for _, ended := range effects.Ended {
		w.require(!w.ended[ended.Ref()], "one-winner: attempt %v ended twice", ended.Ref())
		w.ended[ended.Ref()] = true
		w.Seen["attempt "+ended.Attempt.GetOutcome().Word()]++
		w.Seen[ended.Attempt.GetPhase().Word()]++
		if ended.Attempt.GetBackup() {
			w.Seen["backup"]++
		}
	}
}

// checkDiscard wants map output to be thrown away only if its worker is at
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
		if limitMS > 0 && job.GetStartedMs() != 0 && job.GetPhase() <= wire.Phase_PHASE_COMMIT && nowMS > job.GetStartedMs()+limitMS {
			w.overdueMS[job.ID()] = cmp.Or(w.overdueMS[job.ID()], w.nowMS)
			w.require(w.nowMS < w.overdueMS[job.ID()]+verdictMS, "on-time: job %s is past its timeout, in its %s phase", job.ID(), job.GetPhase().Word())
		}
	}
}

// unfinished says what is still going on, if anything.
func (w *world) unfinished() string {
	if live := w.leader.state.LiveJobs(); len(live) > 0 {
		job := live[0]
		var latest []string
		for _, a := range job.Attempts[max(0, len(job.Attempts)-8):] {
			latest = append(latest, fmt.Sprintf("\n%s on %s, %d ms ago: %s %s", a.TaskName(), a.GetWorker(), w.nowMS+w.leader.skewMS-a.GetAssignedMs(), a.GetOutcome().Word(), a.GetMessage()))
		}
		return fmt.Sprintf("job %s is in its %s phase, with lasting fault %d among %d workers. %s%s", job.ID(), job.GetPhase().Word(), w.lasting, len(w.workers),
			w.leader.Explain(w.leader.state, job, w.nowMS+w.leader.skewMS), strings.Join(latest, ""))
	}
	for _, k := range w.workers {
		if len(k.table.Jobs()) > 0 || k.table.Keeping() || (k.usedBytes > 0 && !k.has(hungDisk)) {
			return k.info.GetId() + " still keeps something"
		}
	}
	return ""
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
		w.require(!j.cancelled || state == wire.JobState_JOB_STATE_CANCELLED, "durable: job %s was cancelled, and has %s", j.id, state.Word())
		w.require(j.mayFail || state != wire.JobState_JOB_STATE_FAILED, "outcome: job %s failed: %s", j.id, logged.GetFailure())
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
		if strings.Contains(logged.GetFailure(), "no worker could get past") {
			w.Seen["job that no worker could write"]++
		}
	}
}

// checkOutput wants every part to come from one run of the maps, and the
// counters from that same run.
func (w *world) checkOutput(j *job, logged *fsm.Job) {
	contents := bytes.Join(j.published, nil)
	if j.reduces > 0 {
		contents = j.published[0]
		w.require(!slices.ContainsFunc(j.published, func(part []byte) bool { return !bytes.Equal(part, contents) }),
			"exactly-once: the reducers of job %s read different runs of its maps: %v", j.id, j.published)
	}
	var sum int64
	for _, content := range contents {
		sum += int64(content)
	}
	counters := logged.GetCounters()
	w.require(len(contents) == int(j.maps) && counters["content"] == sum && counters["tasks"] == int64(j.maps+j.reduces),
		"oracle: job %s of %d maps and %d reduces has the output %v and the counters %v", j.id, j.maps, j.reduces, j.published, counters)
}

func (w *world) checkNoRework(logged *fsm.Job) {
	ran := map[string]bool{}
	for _, attempt := range logged.Attempts {
		if w.ran[fsm.Change{Job: logged, Attempt: attempt}.Ref()] && !attempt.GetBackup() {
			w.require(!ran[attempt.TaskName()], "no-rework: %s of job %s ran twice", attempt.TaskName(), logged.ID())
			ran[attempt.TaskName()] = true
		}
	}
}
