// Package sim runs the real state machine, dispatcher, scheduler and workers'
// task tables in a simulated cluster. Raft, tasks, storage and the network are models.
// Half of the jobs are random graphs of stages, which may plan again.
//
// Time is a queue of events, and every choice comes from one seeded source, so
// a seed replays exactly. After a given number of steps new faults stop, and
// every job must then end, although one host may stay faulty for good.
package sim

import (
	"container/heap"
	"fmt"
	"hash"
	"hash/fnv"
	"math/rand/v2"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
)

// recoveryMS is how long the cluster has, once faults stop, to end every job.
const recoveryMS = 5 * 60_000

// Result is what one world did.
type Result struct {
	// Steps counts events: messages, ticks, commits, tasks' ends and faults.
	Steps int
	// Seen counts what happened by name, so that a test can tell that it did.
	Seen map[string]int
	// Trace is a hash of the whole log.
	Trace uint64
}

// violation is what a world panics with when an invariant breaks.
type violation struct{ error }

type world struct {
	Result
	rng    *rand.Rand
	nowMS  int64
	events events
	trace  hash.Hash64
	// calm means that the faults have stopped. In a gentle world they never
	// give cause to run a task twice.
	calm, gentle bool
	lasting      lastingFault
	favourite    jobKind
	// thawedMS is when the latest short freeze ends.
	thawedMS int64
	// harmed holds the workers that a fault has put out of the others' reach.
	harmed map[string]bool
	// overdueMS is when the leader was first seen to owe each verdict.
	overdueMS map[string]int64

	raft
	workers []*worker
	jobs    map[id.Job]*job
	// submitted lists the same jobs in order, as a map's order would not replay.
	submitted []*job
	// ran and ended hold the attempts that have done so.
	ran, ended map[fsm.Ref]bool
}

// Run simulates one world, with faults for the given number of steps.
func Run(seed uint64, steps int) (result Result, err error) {
	w := &world{
		rng: rand.New(rand.NewPCG(seed, 0)), nowMS: 1 << 40, trace: fnv.New64a(), gentle: seed%4 == 0,
		jobs: map[id.Job]*job{}, ran: map[fsm.Ref]bool{}, ended: map[fsm.Ref]bool{},
		harmed: map[string]bool{}, overdueMS: map[string]int64{},
	}
	w.Seen = map[string]int{}
	defer func() {
		if problem := recover(); problem != nil {
			if _, known := problem.(violation); !known {
				panic(fmt.Sprintf("seed %d, step %d: %v", seed, w.Steps, problem))
			}
			err = fmt.Errorf("seed %d, step %d: %v", seed, w.Steps, problem)
		}
		w.Trace = w.trace.Sum64()
		result = w.Result
	}()
	w.startRaft()
	for place := range pick(w, []int{2, 3, 3, 4, 5, 12}) {
		w.workers = append(w.workers, w.newWorker(fmt.Sprint("host", place)))
	}
	if !w.gentle {
		w.lasting, w.favourite = lastingFault(w.rng.IntN(int(lastingFaults))), jobKind(w.rng.IntN(int(jobKinds)))
	}
	w.every(20, 400, w.request)
	w.every(20, 600, w.fault)
	for w.Steps < steps {
		w.step()
	}
	w.calm = true
	w.after(recoveryMS/2, w.cancelHopeless)
	for deadline := w.nowMS + recoveryMS; len(w.leader.state.LiveJobs()) > 0 || w.unfinished() != ""; w.step() {
		if w.nowMS >= deadline {
			w.require(false, "liveness: %s", w.unfinished())
		}
	}
	w.checkEnd()
	return result, nil
}

func (w *world) require(holds bool, format string, args ...any) {
	if !holds {
		panic(violation{fmt.Errorf(format, args...)})
	}
}

func (w *world) step() {
	e := heap.Pop(&w.events).(event)
	w.nowMS = e.atMS
	w.Steps++
	e.run()
}

func (w *world) after(delayMS int64, run func()) {
	heap.Push(&w.events, event{w.nowMS + delayMS, run})
}

// every repeats run at random intervals until the faults stop.
func (w *world) every(leastMS, mostMS int64, run func()) {
	w.after(w.between(leastMS, mostMS), func() {
		if !w.calm {
			run()
			w.every(leastMS, mostMS, run)
		}
	})
}

func (w *world) between(least, most int64) int64 { return least + w.rng.Int64N(most-least+1) }

// unlucky is true one time in n, while there are faults.
func (w *world) unlucky(n int) bool { return !w.calm && w.rng.IntN(n) == 0 }

// latency has a long tail, which reorders whatever is not on one connection.
func (w *world) latency() int64 {
	if w.unlucky(40) {
		return w.between(10, 400)
	}
	return w.between(0, 3)
}

func pick[T any](w *world, from []T) T { return from[w.rng.IntN(len(from))] }

type event struct {
	atMS int64
	run  func()
}

// events is a heap. It breaks ties by its own shape, which replays too.
type events []event

func (h events) Len() int           { return len(h) }
func (h events) Less(i, j int) bool { return h[i].atMS < h[j].atMS }
func (h events) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *events) Push(e any)        { *h = append(*h, e.(event)) }

func (h *events) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
