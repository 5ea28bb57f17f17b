package sim

import (
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// A reducer waits this long for a worker that is out of reach.
const (
	peerPatienceMS = 5000
	outOfReach     = "a worker is out of reach"
)

// start runs an attempt. Its work takes effect at one moment, and its result
// comes at a later one, so a fault can fall between the two.
func (k *worker) start(h *held) {
	w := k.world
	w.require(!w.ran[h.ref()], "durable: attempt %v ran twice", h.ref())
	w.ran[h.ref()], h.startedMS = true, w.nowMS
	k.send(k.describe(h, &wire.Report{}))
	duration := w.between(1, w.jobs[h.ref().Job].paceMS)
	if h.GetPhase() == wire.Phase_PHASE_REDUCE {
		duration *= w.between(1, 8)
	}
	if w.unlucky(300) {
		duration = 15_000
	}
	before := w.between(0, duration)
	var work func()
	work = func() {
		// A commit that was dropped may be past stopping.
		if k.find(h.ref()) != h && h.GetPhase() != wire.Phase_PHASE_COMMIT {
			return
		}
		result := k.work(h)
		if result == nil {
			k.after(50, work)
			return
		}
		delay := duration - before + w.latency()
		if result.GetMessage() == outOfReach {
			delay = peerPatienceMS
		}
		k.after(delay, func() {
			if k.find(h.ref()) == h {
				k.end(h, result)
				k.fillSlots()
			}
		})
	}
	k.after(before, work)
}

// work returns nil while it has to wait for a leader.
func (k *worker) work(h *held) *wire.Result {
	w, job := k.world, k.world.jobs[h.ref().Job]
	result := &wire.Result{Outcome: wire.Outcome_OUTCOME_SUCCEEDED}
	switch h.GetPhase() {
	case wire.Phase_PHASE_PLAN:
		result.Plan = &wire.PlanSummary{Maps: job.maps, Reduces: job.reduces}
	case wire.Phase_PHASE_MAP:
		result = k.runMap(h, job)
	case wire.Phase_PHASE_REDUCE:
		result = k.runReduce(h, job)
	case wire.Phase_PHASE_COMMIT:
		result = k.runCommit(job)
	case wire.Phase_PHASE_SETTLE:
		job.fenced, result.Published = true, job.published != nil
	case wire.Phase_PHASE_CLEANUP:
		job.fenced = true
		w.require(h.GetPublished() == (job.published != nil), "atomic: job %s is cleaned up as published %t, which is wrong", job.id, h.GetPublished())
	}
	// Whatever it has done, it may seem to have failed.
	if result != nil && !w.gentle && w.unlucky(40) {
		return &wire.Result{Outcome: pick(w, []wire.Outcome{wire.Outcome_OUTCOME_FAULTED, wire.Outcome_OUTCOME_FAILED}), Message: "bad luck"}
	}
	return result
}

// runMap has one byte of output, which is also its digest and a counter.
func (k *worker) runMap(h *held, job *job) *wire.Result {
	if job.doomed && h.GetTask() == 0 {
		return &wire.Result{Outcome: wire.Outcome_OUTCOME_FAILED, Message: "doomed"}
	}
	content := byte(h.GetTask())
	if job.random {
		content = byte(k.world.rng.IntN(256))
	}
	k.jobs[job.id].outputs[h.GetAttempt()] = k.info.GetName() != k.world.rotten
	result := &wire.Result{Outcome: wire.Outcome_OUTCOME_SUCCEEDED, Stats: &wire.Stats{Counters: map[string]int64{"tasks": 1, "content": int64(content)}}}
	if job.wrote[h.GetAttempt()] = []byte{content}; job.reduces > 0 {
		result.Digest = []byte{content}
	}
	return result
}

// runReduce writes every map's output, as it fetched them.
func (k *worker) runReduce(h *held, job *job) *wire.Result {
	cache, result := k.jobs[job.id], &wire.Result{Outcome: wire.Outcome_OUTCOME_STARVED}
	if cache.winners == nil || cache.version < h.GetWinnersVersion() {
		logged := k.ask(job)
		if logged == nil {
			return nil
		}
		if logged.GetPhase() != wire.Phase_PHASE_REDUCE || !logged.Complete(wire.Phase_PHASE_MAP) {
			return result
		}
		cache.winners, cache.version = winners(logged, wire.Phase_PHASE_MAP), logged.GetWinnersVersion()
	}
	var fetched []byte
	for _, winner := range cache.winners {
		if failure := k.fetch(job, winner, cache.winners); failure != nil {
			return failure
		}
		fetched = append(fetched, winner.GetDigest()...)
	}
	job.wrote[h.GetAttempt()] = fetched
	return &wire.Result{Outcome: wire.Outcome_OUTCOME_SUCCEEDED, Stats: &wire.Stats{Counters: map[string]int64{"tasks": 1}}}
}

// fetch returns nil if it gets a map's output whole. Damage shows one map at a
// time, and a host that doesn't answer is missed with all that it has.
func (k *worker) fetch(job *job, source *wire.Attempt, all []*wire.Attempt) *wire.Result {
	w, result := k.world, &wire.Result{Outcome: wire.Outcome_OUTCOME_STARVED}
	at := slices.IndexFunc(w.workers, func(host *worker) bool { return host.info.GetId() == source.GetWorker() })
	if at >= 0 && k.reaches(w.workers[at]) {
		if kept := w.workers[at].jobs[job.id]; kept != nil && kept.outputs[source.GetId()] {
			return nil
		}
		result.Missing = []uint32{source.GetId()}
		return result
	}
	if at >= 0 {
		result.Message = outOfReach
	}
	for _, winner := range all {
		if winner.GetWorker() == source.GetWorker() {
			result.Missing = append(result.Missing, winner.GetId())
		}
	}
	return result
}

func (k *worker) reaches(host *worker) bool {
	w := k.world
	walled := k.info.GetName() == w.walled || host.info.GetName() == w.walled
	return host == k || !walled && w.nowMS >= max(k.aloneMS, host.aloneMS, host.frozenMS)
}

func (k *worker) runCommit(job *job) *wire.Result {
	logged := k.ask(job)
	switch {
	case logged == nil:
		return nil
	case logged.GetPhase() != wire.Phase_PHASE_COMMIT:
		return &wire.Result{Outcome: wire.Outcome_OUTCOME_FAULTED}
	}
	var output [][]byte
	for _, winner := range winners(logged, job.lastPhase()) {
		output = append(output, job.wrote[winner.GetId()])
	}
	// The rename may come long after the list of winners.
	publish := func() {
		if !job.fenced && job.published == nil {
			job.published = output
		}
	}
	if !k.world.gentle && k.world.unlucky(10) {
		k.after(k.world.latency()*10, publish)
		job.mayFail = true
		return &wire.Result{Outcome: wire.Outcome_OUTCOME_FATAL, Message: "storage gave no clear answer"}
	}
	if publish(); job.published == nil {
		return &wire.Result{Outcome: wire.Outcome_OUTCOME_FAULTED}
	}
	return &wire.Result{Outcome: wire.Outcome_OUTCOME_SUCCEEDED}
}

// ask returns the job as this worker's leader has it, which may be deposed.
func (k *worker) ask(job *job) *fsm.Job {
	if k.link == nil || k.link.broken {
		return nil
	}
	return k.link.leader.state.Job(job.id)
}

func winners(job *fsm.Job, phase wire.Phase) (attempts []*wire.Attempt) {
	for task := range id.Task(job.Tally(phase).GetTotal()) {
		attempts = append(attempts, job.Winner(phase, task))
	}
	return attempts
}
