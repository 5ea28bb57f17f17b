package nemesis

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/raftmr/raftmr/jepsen-tests/rig"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// turn is one fault's means. Its ctx ends with the round's faults.
type turn struct {
	*rig.Rig
	ctx     context.Context
	clients *workload.Workload
	probed  bool
	log     io.Writer
	fault   string
	rng     *rand.Rand
}

func (t *turn) note(format string, args ...any) {
	fmt.Fprintf(t.log, "%s %s: %s\n", time.Now().Format("15:04:05.000"), t.fault, fmt.Sprintf(format, args...))
}

// hold lets a fault last for a number of milliseconds in a range.
func (t *turn) hold(leastMS, mostMS int) {
	select {
	case <-time.After(time.Duration(leastMS+t.rng.IntN(mostMS-leastMS+1)) * time.Millisecond):
	case <-t.ctx.Done():
	}
}

// holdWorker sometimes lasts until the leader or the other workers give one up.
func (t *turn) holdWorker() {
	switch draw := t.rng.IntN(12); {
	case t.probed && draw < 6:
		t.hold(1600, 2000)
	case draw == 0:
		t.hold(10_200, 11_000)
	default:
		t.hold(100, 900)
	}
}

// await returns errMissed unless the condition comes to hold in time.
func (t *turn) await(limit time.Duration, condition func() bool) error {
	ctx, cancel := context.WithTimeout(t.ctx, limit)
	defer cancel()
	return rig.Until(ctx, func() error {
		if condition() {
			return nil
		}
		return errMissed
	})
}

func (t *turn) pick(nodes []*rig.Node) *rig.Node {
	node := nodes[t.rng.IntN(len(nodes))]
	t.note("%s", node.Name)
	return node
}

// onLeader, onFollower and onWorker aim a fault.
func onLeader(strike func(*turn, *rig.Node) error) func(*turn) error {
	return func(t *turn) error {
		leader, err := t.Leader(t.ctx)
		if err != nil {
			return errMissed
		}
		t.note("%s leads", leader.Name)
		return strike(t, leader)
	}
}

func onFollower(strike func(*turn, *rig.Node) error) func(*turn) error {
	return onLeader(func(t *turn, leader *rig.Node) error { return strike(t, t.pick(except(t.Coordinators, leader))) })
}

func onCoordinator(strike func(*turn, *rig.Node) error) func(*turn) error {
	return func(t *turn) error { return strike(t, t.pick(t.Coordinators)) }
}

func onWorker(strike func(*turn, *rig.Node) error) func(*turn) error {
	return func(t *turn) error { return strike(t, t.pick(t.Workers)) }
}

func except(nodes []*rig.Node, one *rig.Node) []*rig.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node *rig.Node) bool { return node == one })
}
