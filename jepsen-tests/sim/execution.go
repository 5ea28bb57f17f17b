package sim

import (
	"math"
	"time"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/tasktable"
	"github.com/raftmr/raftmr/internal/wire"
)

// never is the end of a hang that has none.
const never = math.MaxInt64

// execution is a running attempt. Its work takes effect at one moment, and its
// result comes at a later one, so a fault can fall between the two.
type execution struct {
	*kept
	attempt   *tasktable.Attempt
	startedMS int64
	// hung means that it is in a system call that doesn't return, even when stopped.
	hung, stopped, returned bool
	// mayHaveLeftSlot means that it only stores its output, or has hung and may count as stalled.
	mayHaveLeftSlot bool
	// looked means that it has looked for a checkpoint, and found none.
	looked bool
	// waitedMS is how long a reader has waited for each worker that is out of reach.
	waitedMS map[string]int64
}

func (j *kept) Start(attempt *tasktable.Attempt) tasktable.Execution {
	k, w, ref := j.worker, j.worker.world, fsm.RefOf(attempt)
	w.require(!w.ran[ref], "durable: attempt %v ran twice", ref)
	w.ran[ref] = true
	e := &execution{kept: j, attempt: attempt, startedMS: w.nowMS}
	k.checkRoom(e)
	duration := w.between(1, j.job.paceMS)
	if e.fetches() {
		duration *= w.between(1, 8)
	}
	if w.unlucky(300) {
		duration = 15_000
	}
	before := w.between(0, duration)
	if e.fetches() && w.unlucky(4) {
		// A slow sync leaves time for a task that it read to be lost and run again.
		duration += w.between(500, 4000)
	}
	var work func()
	work = func() {
		// A commit that was stopped may be past stopping.
		if e.returned && attempt.GetKind() != wire.StageKind_STAGE_KIND_COMMIT {
			return
		}
		result := e.work()
		switch {
		case result == nil && !e.returned:
			k.after(retryMS, work)
		case result != nil:
			if e.stage().GetPublishes() && !e.returned {
				e.mayHaveLeftSlot = true
				k.table.OnlyStoring(attempt)
			}
			e.step(duration-before+w.latency(), func() { e.finish(result) })
		}
	}
	e.step(before, work)
	return e
}

// stage is nil for a control task.
func (e *execution) stage() *wire.StageSpec {
	if !e.attempt.GetKind().TakesSlot() {
		return nil
	}
	p := e.job.plans[e.attempt.GetPlan().GetAttempt()]
	return p.stages[p.first+int(e.attempt.GetPosition())]
}

func (e *execution) fetches() bool { return len(e.stage().GetInputs()) > 0 }

// step runs next after a delay, unless the attempt hangs on the way there.
func (e *execution) step(delayMS int64, next func()) {
	k, w := e.worker, e.worker.world
	switch {
	case k.has(hungDisk) && w.rng.IntN(2) == 0:
		delayMS = never
	case w.unlucky(400):
		delayMS = pick(w, []int64{5_000, 20_000, 60_000})
	default:
		k.after(delayMS, next)
		return
	}
	w.Seen["hang in "+e.attempt.GetKind().Word()]++
	if e.hung, e.mayHaveLeftSlot = true, true; delayMS != never {
		k.after(delayMS, func() {
			e.hung = false
			if next(); e.stopped && !e.hung {
				e.finish(&wire.Result{Outcome: wire.Outcome_OUTCOME_STOPPED})
			}
		})
	}
}

func (e *execution) finish(result *wire.Result) {
	if e.returned {
		return
	}
	e.returned = true
	result.Job, result.Attempt, result.RanMs = e.attempt.GetJob(), e.attempt.GetAttempt(), e.Age().Milliseconds()
	if result.GetOutcome() != wire.Outcome_OUTCOME_SUCCEEDED {
		e.Discard(fsm.RefOf(e.attempt).Attempt)
	}
	e.worker.table.Finish(e.attempt, result)
}

func (e *execution) Stop() {
	e.stopped = true
	e.worker.after(e.worker.world.latency(), func() {
		if !e.hung {
			e.finish(&wire.Result{Outcome: wire.Outcome_OUTCOME_STOPPED})
		}
	})
}

func (e *execution) Age() time.Duration {
	return time.Duration(e.worker.world.nowMS-e.startedMS) * time.Millisecond
}

func (e *execution) Activity() tasktable.Activity {
	if e.hung {
		return tasktable.Activity{Step: "hanging", Timeout: e.job.taskTimeout}
	}
	return tasktable.Activity{Advanced: true, Timeout: e.job.taskTimeout}
}

func (e *execution) Progress(*wire.Progress) {}
