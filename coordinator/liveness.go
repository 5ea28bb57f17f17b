package coordinator

import (
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// silenceLimit is how long a worker may say nothing before it is lost.
	silenceLimit = 10 * time.Second
	// reconnectGrace is how long workers have to find a new leader unprobed.
	reconnectGrace = 250 * time.Millisecond
	firstProbeGap  = 5 * time.Millisecond
	maxProbeGap    = time.Second
)

// countSilence adds a tick to every worker's silence. Counting ticks, not time,
// means that a leader that was itself frozen blames nobody.
func (l *leader) countSilence() {
	l.locked(func(state *fsm.State) {
		for worker := range state.Workers() {
			if l.silence[worker.ID()] += tick; l.silence[worker.ID()] >= silenceLimit {
				l.lose(worker.ID(), "it was silent for "+silenceLimit.String())
			}
		}
	})
}

// lose logs the verdict on a worker. If it lives, it joins again as if new.
func (l *leader) lose(worker id.Worker, reason string) {
	if s := l.sessions[worker]; s != nil {
		l.unseat(s)
	}
	if l.leaving[worker] {
		l.log.Info("a worker drained and left", "worker", worker)
	} else {
		l.log.Warn("lost a worker", "worker", worker, "reason", reason)
	}
	delete(l.silence, worker)
	l.inbox = append(l.inbox, &proposal{
		command: &wire.Command{Kind: &wire.Command_LoseWorker{LoseWorker: string(worker)}},
		applied: func(state *fsm.State, _ *fsm.Refusal) {
			// It may have come back between the verdict and its commit.
			if s := l.sessions[worker]; s != nil && state.Worker(worker) == nil {
				l.unseat(s)
			}
			delete(l.silence, worker)
			delete(l.leaving, worker)
		},
	})
	l.hurry()
}

// losePredecessor ends a worker's earlier run: the two shared a locked folder.
func (l *leader) losePredecessor(state *fsm.State, info *wire.WorkerInfo) {
	for worker := range state.Workers() {
		if worker.Info.GetName() == info.GetName() && l.sessions[worker.ID()] == nil {
			l.lose(worker.ID(), "it restarted")
		}
	}
}

func (l *leader) probeAbsentWorkers() {
	l.machine.read(func(state *fsm.State) {
		for worker := range state.Workers() {
			go l.probe(worker.Info, reconnectGrace)
		}
	})
}

// probe dials a worker for as long as it has no session. A refusal proves its
// process gone, which saves waiting out the silence.
func (l *leader) probe(info *wire.WorkerInfo, gap time.Duration) {
	worker, dialer := id.Worker(info.GetId()), net.Dialer{Timeout: maxProbeGap}
	absent := func(state *fsm.State) bool { return state.Worker(worker) != nil && l.sessions[worker] == nil }
	for ; ; gap = min(max(2*gap, firstProbeGap), maxProbeGap) {
		select {
		case <-time.After(gap):
		case <-l.ctx.Done():
			return
		}
		var wanted bool
		if l.locked(func(state *fsm.State) { wanted = absent(state) }); !wanted {
			return
		}
		conn, err := dialer.DialContext(l.ctx, "tcp", info.GetAddress())
		if err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			l.locked(func(state *fsm.State) {
				if absent(state) {
					l.lose(worker, "its process is gone")
				}
			})
			return
		}
	}
}
