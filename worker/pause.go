package worker

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/raftmr/raftmr/internal/nudge"
	"github.com/raftmr/raftmr/internal/wire"
)

// paused says why the worker takes no tasks, or nothing.
func (a *agenda) paused() string { return cmp.Or(a.draining, a.diskFull) }

// setPause changes one of the reasons to pause, and reports whether it differs.
// A pause gives back every attempt that hasn't started.
func (a *agenda) setPause(field *string, reason string) bool {
	a.mu.Lock()
	defer a.unlock()
	if *field == reason {
		return false
	}
	*field = reason
	if reason != "" {
		for _, h := range a.queue {
			if h.waits() {
				a.refuse(h, wire.Outcome_OUTCOME_RETURNED, "")
			}
		}
		a.queue = nil
	}
	nudge.Send(a.news)
	return true
}

// checkDisk pauses the worker when its disk is full, and resumes it when there
// is room. It reports whether the disk is full now.
func (m *member) checkDisk() bool {
	space, err := m.folder.Space()
	if err != nil {
		return false // a task will run into the cause, and name it
	}
	a := m.agenda
	if space.Full() && a.setPause(&a.diskFull, fmt.Sprintf("the disk of its data folder %q is full", m.Dir)) {
		m.Logger.Warn("the disk is full; taking no tasks until there is room", "folder", m.Dir, "free_bytes", space.FreeBytes)
	}
	if space.Roomy() && a.setPause(&a.diskFull, "") {
		m.Logger.Info("the disk has room again", "folder", m.Dir)
	}
	return space.Full()
}

// owes reports whether attempts are running, and whether the cluster may still
// want a result or map output.
func (a *agenda) owes() (running, keeping bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	keeping = len(a.attempts) > 0
	for _, j := range a.jobs {
		keeping = keeping || j.hasOutput
	}
	return len(a.running) > 0, keeping
}

// drain returns once leaving would cost no work, or Linger after the last
// attempt has ended.
func (m *member) drain(ctx context.Context) {
	m.Logger.Info("draining: finishing the running tasks and taking no more")
	m.agenda.setPause(&m.agenda.draining, wire.Draining)
	m.awaitExcuse(ctx)
	var deadline <-chan time.Time
	for {
		running, keeping := m.agenda.owes()
		if !running && !keeping {
			return
		}
		if !running && deadline == nil {
			deadline = time.After(m.Linger)
		}
		select {
		case <-m.agenda.change:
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
