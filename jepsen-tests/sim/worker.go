package sim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const heartbeatMS = 750

// worker models one run of package worker, as work.proto describes it.
type worker struct {
	world *world
	info  *wire.WorkerInfo
	link  *connection
	// held is in order of assignment.
	held   []*held
	jobs   map[id.Job]*kept
	paused string

	// A dead worker refuses connections, unless its machine died too.
	dead, refuses bool
	// Until these times it does nothing, can't reach a leader, or can't reach other workers.
	frozenMS, cutOffMS, aloneMS int64
}

// held is an attempt from its assignment until the leader drops it.
type held struct {
	*wire.Assignment
	startedMS int64
	result    *wire.Result
}

func (h *held) ref() fsm.Ref { return fsm.RefOf(h) }

func (h *held) running() bool { return h.startedMS != 0 && h.result == nil }
func (h *held) waiting() bool { return h.startedMS == 0 && h.result == nil }

// kept is what a worker keeps for a job.
type kept struct {
	// outputs holds the map attempts whose output is here, and whole.
	outputs map[uint32]bool
	// winners is the last list of the maps' winners that it fetched.
	winners []*wire.Attempt
	version uint32
}

func (w *world) newWorker(name string) *worker {
	w.Seen["worker"]++
	info := &wire.WorkerInfo{Id: fmt.Sprint("w", w.Seen["worker"]), Name: name, Slots: uint32(w.between(1, 3))}
	k := &worker{world: w, info: info, jobs: map[id.Job]*kept{}}
	k.after(w.between(0, 2000), func() {
		k.connect()
		k.beat()
	})
	return k
}

// after is an event in the worker's own process.
func (k *worker) after(delayMS int64, run func()) {
	k.world.after(delayMS, func() {
		if wait := k.frozenMS - k.world.nowMS; wait > 0 && !k.dead {
			k.after(wait, run)
		} else if !k.dead {
			run()
		}
	})
}

func (k *worker) beat() {
	if k.link != nil && k.link.leader != k.world.leader {
		k.link.snap()
	}
	k.send(&wire.Report{})
	k.after(heartbeatMS, k.beat)
}

func (k *worker) connect() {
	w := k.world
	if k.link = nil; !w.leader.serving || w.nowMS < k.cutOffMS {
		k.after(max(20, k.cutOffMS-w.nowMS), k.connect)
		return
	}
	k.link = &connection{worker: k, leader: w.leader}
	first := &wire.Report{Hello: &wire.Hello{Worker: k.info}}
	for _, job := range slices.Sorted(maps.Keys(k.jobs)) {
		first.Hello.Jobs = append(first.Hello.Jobs, string(job))
	}
	for _, h := range k.held {
		first.Hello.Attempts = append(first.Hello.Attempts, &wire.AttemptRef{Job: h.GetJob(), Attempt: h.GetAttempt()})
		k.describe(h, first)
	}
	k.send(first)
}

func (k *worker) describe(h *held, report *wire.Report) *wire.Report {
	if h.running() {
		report.Started = append(report.Started, &wire.Started{Job: h.GetJob(), Attempt: h.GetAttempt(), AgoMs: k.world.nowMS - h.startedMS})
	} else if h.result != nil {
		report.Results = append(report.Results, h.result)
	}
	return report
}

func (k *worker) send(report *wire.Report) {
	if report.Paused = k.paused; k.link != nil {
		k.link.report(report)
	}
}

func (k *worker) find(ref fsm.Ref) *held {
	if at := slices.IndexFunc(k.held, func(h *held) bool { return h.ref() == ref }); at >= 0 {
		return k.held[at]
	}
	return nil
}

func (k *worker) obey(orders *wire.Orders) {
	for _, ref := range orders.GetDrop() {
		k.held = slices.DeleteFunc(k.held, func(h *held) bool { return h.ref() == fsm.RefOf(ref) })
	}
	for _, job := range orders.GetForget() {
		k.held = slices.DeleteFunc(k.held, func(h *held) bool { return h.GetJob() == job })
		delete(k.jobs, id.Job(job))
	}
	for _, spec := range orders.GetJobs() {
		if k.jobs[id.Job(spec.GetId())] == nil {
			k.jobs[id.Job(spec.GetId())] = &kept{outputs: map[uint32]bool{}}
		}
	}
	for _, assignment := range orders.GetAssign() {
		k.world.checkAssignment(k, assignment)
		if k.find(fsm.RefOf(assignment)) == nil {
			k.held = append(k.held, &held{Assignment: assignment})
		}
	}
	for _, ref := range orders.GetRecall() {
		if h := k.find(fsm.RefOf(ref)); h != nil && h.waiting() {
			k.end(h, &wire.Result{Outcome: wire.Outcome_OUTCOME_RETURNED})
		}
	}
	k.fillSlots()
}

func (k *worker) fillSlots() {
	free := int(k.info.GetSlots())
	for _, h := range k.held {
		if h.running() {
			free--
		}
	}
	for _, h := range k.held {
		switch {
		case !h.waiting():
		case k.paused != "":
			k.end(h, &wire.Result{Outcome: wire.Outcome_OUTCOME_RETURNED})
		case free > 0:
			free--
			k.start(h)
		}
	}
}

func (k *worker) end(h *held, result *wire.Result) {
	result.Job, result.Attempt = h.GetJob(), h.GetAttempt()
	if h.result = result; h.startedMS != 0 {
		result.RanMs = k.world.nowMS - h.startedMS
	}
	k.send(k.describe(h, &wire.Report{}))
}
