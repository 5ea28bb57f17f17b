package worker

import (
	"context"
	"time"

	"github.com/raftmr/raftmr/internal/tasktable"
)

// drain returns once leaving would cost no work, or Linger after the last
// attempt has ended.
func (m *member) drain(ctx context.Context) {
	m.Logger.Info("draining: finishing the running tasks and taking no more")
	m.tasks.with((*tasktable.Table).Drain)
	m.awaitExcuse(ctx)
	var deadline <-chan time.Time
	for {
		var running, keeping bool
		m.tasks.with(func(table *tasktable.Table) { running, keeping = table.Running() > 0, table.Keeping() })
		if !running && !keeping {
			return
		}
		if !running && deadline == nil {
			deadline = time.After(m.Linger)
		}
		select {
		case <-m.tasks.change:
		case <-ctx.Done():
			return
		case <-deadline:
			m.Logger.Warn("leaving with work that jobs may still need; other workers will redo it", "waited", m.Linger)
			return
		}
	}
}

// awaitExcuse gives the leader a moment to hear of the drain, so that it doesn't
// take the worker's end for a crash.
func (m *member) awaitExcuse(ctx context.Context) {
	if !m.Figures.Connected.Load() {
		return
	}
	select {
	case <-m.excused:
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
}
