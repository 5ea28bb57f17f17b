package worker

import (
	"context"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/tasktable"
)

// drain stops the worker from taking tasks, and returns once it can leave without
// losing work. It hands the stage output that jobs still need over to checkpoints. If
// that fails, or readers are still fetching, it waits for at most Linger after its last
// attempt has ended.
func (inc *incarnation) drain(ctx context.Context) {
	inc.Logger.Info("draining: finishing the running tasks and taking no more")
	inc.tasks.with((*tasktable.Table).Drain)
	inc.awaitDrainAck(ctx)
	var deadline <-chan time.Time
	for {
		var running, unreported bool
		inc.tasks.with(func(table *tasktable.Table) { running, unreported = table.Running() > 0, table.HasAttempts() })
		if handedOver := inc.tasks.handOver(ctx); handedOver && !running && !unreported && inc.fetches.Load() == 0 {
			return
		}
		if !running && deadline == nil {
			deadline = time.After(inc.Linger)
		}
		select {
		case <-inc.tasks.changed:
		case <-ctx.Done():
			return
		case <-deadline:
			inc.Logger.Warn("leaving with work that jobs may still need; other workers will redo it", "waited", inc.Linger)
			return
		}
	}
}

// handOver reports whether all the stage output on this worker is also in checkpoints.
func (t *tasks) handOver(ctx context.Context) (safe bool) {
	var names []id.Job
	t.with(func(table *tasktable.Table) { names = table.Jobs() })
	safe = true
	for _, name := range names {
		if j := t.job(name); j != nil && !j.HandOver(ctx) {
			safe = false
		}
	}
	return safe
}

// awaitDrainAck waits briefly for the leader to acknowledge the drain, so that the
// leader doesn't mistake the worker's exit for a crash.
func (inc *incarnation) awaitDrainAck(ctx context.Context) {
	if !inc.Metrics.Connected.Load() {
		return
	}
	select {
	case <-inc.drainAcked:
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
}
