package sim

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/wire"
)

// Each message starts with the name of the checker that real clusters have for it.

func (w *world) checkAssignment(k *worker, a *wire.Assignment) {
	ref := fsm.RefOf(a)
	job := w.leader.state.Job(ref.Job)
	w.require(job != nil, "durable: %v was sent, and its job is not in the log", ref)
	logged := job.Attempt(ref.Attempt)
	w.require(logged.GetWorker() == k.info.GetId() && logged.GetPhase() == a.GetPhase() && logged.GetTask() == a.GetTask(),
		"durable: %v was sent to %s, and is not in the log as that", ref, k.info.GetId())
	w.require(k.jobs[ref.Job] != nil, "durable: %v was sent without its job", ref)
}

func (w *world) checkEffects(effects fsm.Effects) {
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

// unfinished says what is still going on, if anything.
func (w *world) unfinished() string {
	if live := w.leader.state.LiveJobs(); len(live) > 0 {
		return fmt.Sprintf("job %s is in its %s phase", live[0].ID(), live[0].GetPhase().Word())
	}
	for _, k := range w.workers {
		if len(k.jobs)+len(k.held) > 0 {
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
