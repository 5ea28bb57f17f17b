package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// maxLiveJobs keeps the clients from outrunning the cluster.
const maxLiveJobs = 5

// jobKind is a way in which a job is unusual. Any larger value is an ordinary job.
type jobKind uint8

const (
	doomed jobKind = iota
	readOnly
	oversized
	timed
	withoutBackups
	capped
	jobKinds
)

// job is what a client and the storage know of one.
type job struct {
	id id.Job
	// graphSeed draws its graph. With 0 it is a simple job, of maps and reduces.
	graphSeed     uint64
	maps, reduces uint32
	paceMS        int64
	// Some of a random job's stages give other output each time. A doomed job's first task fails.
	random, doomed bool
	// readOnly means that no worker can write its output.
	readOnly bool
	// firstErrorMS is when a worker first found that out, after the faults stopped.
	firstErrorMS int64
	// mapBytes is what each map's output takes of a disk. Only oversized jobs take any.
	mapBytes    int64
	taskTimeout time.Duration
	// mapNeeds and reduceNeeds are as in its spec.
	mapNeeds, reduceNeeds, required *wire.Needs
	// mayFail means that there is a reason why it might.
	mayFail bool
	// acknowledged and cancelled are what its client was told.
	acknowledged, cancelled bool

	// plans, salts and parts hold what each attempt planned, drew and wrote.
	plans        map[uint32]*plan
	salts, parts map[uint32]uint64
	// A costly job stores the output of its tasks in checkpoints. One that resumes finds some from an earlier run.
	costly, resumes bool
	checkpoints     map[fingerprint]checkpoint
	// published is the job's output, by part.
	published []uint64
	// fenced means that no attempt can publish any more.
	fenced bool
}

// request is one call from a client.
func (w *world) request() {
	l := w.leader
	live := l.state.LiveJobs()
	switch {
	case !l.serving:
	case len(live) > 0 && w.unlucky(50):
		w.cancel(w.jobs[pick(w, live).ID()])
	case len(live) < maxLiveJobs:
		w.submit(live)
	}
}

func (w *world) cancel(victim *job) {
	cancel := &wire.EndJob{Job: string(victim.id), State: wire.JobState_JOB_STATE_CANCELLED}
	w.leader.Propose(&wire.Command{Kind: &wire.Command_EndJob{EndJob: cancel}}, func(_ *fsm.State, refusal *fsm.Refusal) {
		victim.cancelled = victim.cancelled || refusal == nil
	})
}

// cancelHopeless ends the jobs that fit no worker but the one with the lasting
// fault. Such a job may rightly wait for as long as that fault lasts.
func (w *world) cancelHopeless() {
	if w.lasting == 0 || !w.leader.serving {
		return
	}
	for _, live := range w.leader.state.LiveJobs() {
		j := w.jobs[live.ID()]
		if !slices.ContainsFunc(w.workers, func(k *worker) bool { return k.info.GetName() != badHost && k.info.Shortfall(j.required) == "" }) {
			w.cancel(j)
		}
	}
}

func (w *world) submit(live []*fsm.Job) {
	j := &job{
		id: id.Job(fmt.Sprintf("%016x", len(w.jobs))), maps: pick(w, []uint32{1, 2, 3, 5, 8, 13, 70}), reduces: uint32(w.between(0, 5)),
		paceMS: pick(w, []int64{4, 40, 400}), random: w.rng.IntN(2) == 0,
		plans: map[uint32]*plan{0: {}}, salts: map[uint32]uint64{}, parts: map[uint32]uint64{},
		costly: w.rng.IntN(2) == 0, resumes: !w.gentle && w.rng.IntN(4) == 0, checkpoints: map[fingerprint]checkpoint{},
	}
	if w.rng.IntN(2) == 0 {
		j.graphSeed = 1 + w.rng.Uint64N(1<<32)
	}
	spec := &wire.JobSpec{Id: string(j.id), Output: string(j.id)}
	if j.resumes {
		spec.Reuse = wire.Reuse_REUSE_ALL
	}
	// A world has a favourite kind of job, so that the kind meets every fault.
	kind := w.favourite
	if w.rng.IntN(3) > 0 {
		kind = jobKind(w.rng.IntN(4 * int(jobKinds)))
	}
	switch j.taskTimeout = 10 * time.Minute; {
	case w.gentle:
	case kind == doomed:
		j.doomed, spec.MaxMapAttempts, j.mayFail = true, 4, true
	case kind == readOnly:
		j.readOnly, j.mayFail = true, true
	case kind == oversized:
		j.graphSeed, j.maps, j.reduces, j.mapBytes, j.mayFail = 0, 70, 1, 1, true
	case kind == timed:
		// Its reducers tend to be running when its time is up.
		spec.TimeoutMs, j.maps, j.reduces, j.paceMS, j.mayFail = w.between(100, 6000), min(j.maps, 5), 1, 1500, true
	case kind == withoutBackups:
		spec.NoMapBackups, spec.NoReduceBackups, j.taskTimeout = true, true, 5*time.Second
	case kind == capped:
		// Stalled attempts count toward the limit, so only their deadline lets the job go on.
		spec.MaxRunningMaps, spec.MaxRunningReduces, j.taskTimeout = 2, 2, 5*time.Second
	}
	w.drawNeeds(j, spec)
	if len(live) > 0 && w.unlucky(10) {
		spec.After, j.mayFail = []string{string(pick(w, live).ID()), string(pick(w, live).ID())}, true
	}
	w.jobs[j.id], w.submitted = j, append(w.submitted, j)
	w.leader.Propose(&wire.Command{Kind: &wire.Command_Submit{Submit: spec}}, func(_ *fsm.State, refusal *fsm.Refusal) { j.acknowledged = refusal == nil })
}
