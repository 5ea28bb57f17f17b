package nemesis

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/raftmr/raftmr/jepsen-tests/check"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// turn is one fault's means. Its ctx ends with the round's faults.
type turn struct {
	*rig.Rig
	Plan
	// Workers are those that the round's lasting fault has left healthy.
	Workers []*rig.Node
	ctx     context.Context
	clients *workload.Workload
	log     io.Writer
	report  *Report

	// fault is the name of the present fault, and began is when it began.
	fault string
	began time.Duration
	rng   *rand.Rand
}

// destroyed records that the fault may have cost work on these workers.
func (t *turn) destroyed(loss check.Loss, workers ...*rig.Node) {
	for _, worker := range workers {
		t.destroyedAt(string(worker.Name), loss)
	}
}

func (t *turn) destroyedAt(target string, loss check.Loss) {
	harm := check.Harm{Target: target, Loss: loss, From: t.began, To: t.clients.Elapsed()}
	t.report.change(func() { t.report.Harms = append(t.report.Harms, harm) })
}

func (t *turn) violated(checker check.Checker, format string, args ...any) {
	violation := check.Violation{Checker: checker, Detail: fmt.Sprintf(format, args...)}
	t.report.change(func() { t.report.Violations = append(t.report.Violations, violation) })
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

// holdWorker keeps a worker out of reach. Sometimes that lasts until the leader
// or the other workers give up, which costs the work of the losers.
func (t *turn) holdWorker(losers ...*rig.Node) {
	draw := t.rng.IntN(12)
	switch {
	case t.Probed && draw < 6:
		t.hold(1600, 2000)
	case !t.Probed && draw == 0:
		t.hold(10_200, 11_000)
	default:
		t.hold(100, 900)
	}
	if t.Probed || draw == 0 {
		t.destroyed(check.StoredWork, losers...)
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
