package sim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// maxLiveJobs keeps the clients from outrunning the cluster.
const maxLiveJobs = 5

// job is what a client and the storage know of one.
type job struct {
	id            id.Job
	maps, reduces uint32
	paceMS        int64
	// A random job's maps give other output each time. A doomed one's first map fails.
	random, doomed bool
	// mayFail means that there is a reason why it might.
	mayFail bool
	// acknowledged and cancelled are what its client was told.
	acknowledged, cancelled bool

	// wrote is each attempt's output, and published the job's, by part.
	wrote     map[uint32][]byte
	published [][]byte
	// fenced means that no attempt can publish any more.
	fenced bool
}

func (j *job) lastPhase() wire.Phase {
	if j.reduces == 0 {
		return wire.Phase_PHASE_MAP
	}
	return wire.Phase_PHASE_REDUCE
}

// request is one call from a client.
func (w *world) request() {
	l := w.leader
	live := l.state.LiveJobs()
	switch {
	case !l.serving:
	case len(live) > 0 && w.unlucky(25):
		victim := w.jobs[pick(w, live).ID()]
		cancel := &wire.EndJob{Job: string(victim.id), State: wire.JobState_JOB_STATE_CANCELLED}
		l.Propose(&wire.Command{Kind: &wire.Command_EndJob{EndJob: cancel}}, func(_ *fsm.State, refusal *fsm.Refusal) {
			victim.cancelled = victim.cancelled || refusal == nil
		})
	case len(live) < maxLiveJobs:
		w.submit(live)
	}
}

func (w *world) submit(live []*fsm.Job) {
	j := &job{
		id: id.Job(fmt.Sprintf("%016x", len(w.jobs))), maps: pick(w, []uint32{1, 2, 3, 5, 8, 13, 70}), reduces: uint32(w.between(0, 5)),
		paceMS: pick(w, []int64{4, 40, 400}), random: w.rng.IntN(2) == 0, doomed: !w.gentle && w.unlucky(20), wrote: map[uint32][]byte{},
	}
	spec := &wire.JobSpec{Id: string(j.id), Output: string(j.id)}
	if j.doomed {
		spec.MaxMapAttempts, j.mayFail = 4, true
	}
	if len(live) > 0 && w.unlucky(10) {
		spec.After, j.mayFail = []string{string(pick(w, live).ID()), string(pick(w, live).ID())}, true
	}
	w.jobs[j.id], w.submitted = j, append(w.submitted, j)
	w.leader.Propose(&wire.Command{Kind: &wire.Command_Submit{Submit: spec}}, func(_ *fsm.State, refusal *fsm.Refusal) { j.acknowledged = refusal == nil })
}

// fault does one.
func (w *world) fault() {
	k := pick(w, w.workers)
	draw := w.rng.IntN(40)
	if w.gentle {
		draw %= 20
	}
	switch outage := w.nowMS + pick(w, []int64{50, 500, 500, 3000, 12_000}); {
	case draw < 4:
		w.elect()
	case draw < 12:
		w.disconnect(k)
	case draw < 20 && len(w.said) > 0:
		w.Seen["command repeated"]++
		w.leader.Propose(w.said[max(0, len(w.said)-1-w.rng.IntN(100))], nil)
	case draw < 20:
	case draw < 23:
		w.kill(k)
	case draw < 25:
		k.frozenMS = outage
	case draw < 27:
		k.cutOffMS = outage
		w.disconnect(k)
	case draw < 29:
		k.aloneMS = outage
	case draw < 31:
		k.pause(outage - w.nowMS)
	default:
		k.corrupt()
	}
}

func (w *world) disconnect(k *worker) {
	if k.link != nil {
		w.Seen["connection broken"]++
		k.link.snap()
	}
}

// kill starts another worker in the dead one's place: on its disk, or on a new machine.
func (w *world) kill(k *worker) {
	name := k.info.GetName()
	if k.dead, k.refuses = true, w.rng.IntN(4) > 0; k.refuses {
		w.disconnect(k)
	} else {
		name += "'"
	}
	w.workers[slices.Index(w.workers, k)] = w.newWorker(name)
}

func (k *worker) pause(durationMS int64) {
	set := func(reason string) {
		k.paused = reason
		k.send(&wire.Report{})
		k.fillSlots()
	}
	k.after(0, func() { set("its disk is full") })
	k.after(durationMS, func() { k.after(1, func() { set("") }) })
}

// corrupt damages one map's output in each job or, as a failing disk would, all.
func (k *worker) corrupt() {
	all := k.world.unlucky(5)
	for _, job := range slices.Sorted(maps.Keys(k.jobs)) {
		if outputs := k.jobs[job].outputs; all {
			clear(outputs)
		} else if len(outputs) > 0 {
			delete(outputs, pick(k.world, slices.Sorted(maps.Keys(outputs))))
		}
	}
}
