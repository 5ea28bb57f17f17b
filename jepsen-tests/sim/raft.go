package sim

import (
	"bytes"
	"log/slog"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/coordinator/dispatch"
	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/wire"
)

// raft models what package store promises: an entry commits in its own term or
// never, and a leader starts with every entry that has.
type raft struct {
	leader *leader
	// follower has applied the same entries, since it was restored from a
	// snapshot at the last election. It is the next to lead.
	follower *fsm.State
	// said holds commands that have committed, to be repeated out of their time.
	said []*wire.Command
}

// leader is one term. A deposed one keeps its state and sessions, and commits nothing.
type leader struct {
	*dispatch.Dispatcher
	world  *world
	term   uint64
	state  *fsm.State
	skewMS int64
	// inFlight is the batch that is committing, and due means that a turn is queued.
	inFlight *dispatch.Batch
	due      bool
	serving  bool
}

func (w *world) startRaft() {
	w.follower, w.leader = fsm.New(), &leader{state: fsm.New()}
	w.elect()
	var tick func()
	tick = func() {
		if l := w.leader; l.serving && l.inFlight == nil {
			l.Tick(l.state)
			w.checkDeadlines()
			l.hurry()
		}
		w.after(dispatch.Tick.Milliseconds(), tick)
	}
	tick()
}

func (w *world) elect() {
	w.Seen["election"]++
	clear(w.overdueMS)
	old := w.leader
	snapshot := w.checkReplicas()
	l := &leader{world: w, term: old.term + 1, state: w.follower}
	var err error
	w.follower, err = fsm.Restore(snapshot)
	w.require(err == nil, "replicas: %v", err)
	if w.unlucky(4) {
		l.skewMS = w.between(-3_600_000, 3_600_000)
	}
	w.leader, l.Dispatcher = l, dispatch.New(slog.New(slog.DiscardHandler), l.hurry)
	if old.inFlight != nil && w.rng.IntN(2) == 0 {
		w.Seen["entry that outlived its leader"]++
		w.commit(old.inFlight.Entry)
	}
	lead := &wire.Lead{Cluster: "sim", Leader: "n", Term: l.term}
	l.Propose(&wire.Command{Kind: &wire.Command_Lead{Lead: lead}}, func(*fsm.State, *fsm.Refusal) { l.serving = true })
}

func (w *world) checkReplicas() (snapshot []byte) {
	snapshot, err := w.leader.state.Snapshot()
	other, otherErr := w.follower.Snapshot()
	w.require(err == nil && otherErr == nil && bytes.Equal(snapshot, other), "replicas: two states differ at index %d", w.follower.Index())
	return snapshot
}

// hurry queues a turn of the leader's loop.
func (l *leader) hurry() {
	if l.due {
		return
	}
	l.due = true
	l.world.after(0, func() {
		if l.due = false; l.inFlight == nil {
			l.propose()
		}
	})
}

func (l *leader) propose() {
	w := l.world
	if l.inFlight = l.Next(l.state, w.nowMS+l.skewMS); l.inFlight == nil {
		return
	}
	w.after(1+w.latency(), func() {
		if w.leader == l {
			batch := l.inFlight
			l.inFlight = nil
			l.Applied(l.state, batch, w.commit(batch.Entry))
			l.hurry()
		}
	})
}

// commit applies an entry to both replicas.
func (w *world) commit(entry *wire.Entry) fsm.Effects {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(entry)
	copied := &wire.Entry{}
	w.require(err == nil && proto.Unmarshal(encoded, copied) == nil, "an entry can't be encoded: %v", entry)
	w.trace.Write(encoded)
	index := w.follower.Index() + 1
	_, followerErr := w.follower.Apply(index, copied)
	effects, err := w.leader.state.Apply(index, entry)
	w.require(err == nil && followerErr == nil, "an entry can't be applied: %v", entry)
	for _, command := range entry.GetCommands() {
		if command.GetFinish() != nil || command.GetStart() != nil || command.GetSubmit() != nil {
			w.said = append(w.said, command)
		}
	}
	w.checkEffects(entry, effects)
	return effects
}
