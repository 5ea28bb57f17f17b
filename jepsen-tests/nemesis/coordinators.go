package nemesis

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/overlay"
	"github.com/raftmr/raftmr/jepsen-tests/probe"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
)

var coordinatorFaults = []fault{
	{KillLeader, 20, 0, onLeader(restart)},
	{"kill a follower", 2, 0, onFollower(restart)},
	{"kill every coordinator", 1, 0, restartAll},
	{"stop the leader gracefully", 1, 0, onLeader(terminate)},
	{"freeze the leader", 2, 0, onLeader(freezeCoordinator)},
	{"freeze a follower", 1, 0, onFollower(freezeCoordinator)},
	{"fill a coordinator's disk", 1, 0, onCoordinator(fillCoordinatorDisk)},
	{"stall a coordinator's disk", 2, needsProbes, onCoordinator(stallDisk)},
	{"wipe a coordinator's disk", 1, 0, onCoordinator(wipe)},
	{"replace a coordinator", 1, 0, onCoordinator(replace)},
	{"damage a snapshot", 2, needsProbes, onCoordinator(damageSnapshot)},
	{"leave a follower behind a snapshot", 2, needsProbes, onFollower(leaveBehind)},
	{"set a clock wrong", 2, needsProbes, jumpClock},
}

func restart(t *turn, node *rig.Node) error {
	node.Kill()
	t.hold(0, 200)
	return node.Start()
}

func restartAll(t *turn) (err error) {
	// They stop first, so that they all die at one moment of the log.
	for _, node := range t.Coordinators {
		node.Freeze()
	}
	for _, node := range t.Coordinators {
		node.Kill()
	}
	for _, i := range t.rng.Perm(len(t.Coordinators)) {
		t.hold(0, 100)
		err = errors.Join(err, t.Coordinators[i].Start())
	}
	return err
}

// terminate is SIGTERM, and SIGKILL a little later, as a service manager does.
func terminate(t *turn, node *rig.Node) error {
	node.MayExit()
	node.Signal(syscall.SIGTERM)
	_ = t.await(time.Second, func() bool { return !node.Running() })
	return restart(t, node)
}

func freezeCoordinator(t *turn, node *rig.Node) error {
	node.Freeze()
	t.hold(300, 1500)
	node.Thaw()
	return nil
}

// fillCoordinatorDisk has struck if the node stops, as it must when a write fails.
func fillCoordinatorDisk(t *turn, node *rig.Node) error {
	node.MayExit()
	free, err := node.FillDisk()
	if err != nil {
		return err
	}
	missed := t.await(time.Second, func() bool { return !node.Running() })
	if err := errors.Join(free(), restart(t, node)); err != nil {
		return err
	}
	return missed
}

// stallDisk sometimes lasts until a leader gives way.
func stallDisk(t *turn, node *rig.Node) error {
	stall := filepath.Join(node.ProbeDir, probe.StallFile)
	if err := os.WriteFile(stall, nil, 0o600); err != nil {
		return err
	}
	if t.hold(100, 1000); t.rng.IntN(6) == 0 {
		t.hold(5000, 5500)
	}
	return os.Remove(stall)
}

// loseDisk doesn't wait for the node to rejoin: the next faults meet it half way.
func loseDisk(t *turn, node *rig.Node, lose func() error) error {
	if t.AwaitVoters(t.ctx) != nil {
		return errMissed
	}
	node.Kill()
	return errors.Join(lose(), restart(t, node))
}

func wipe(t *turn, node *rig.Node) error {
	return loseDisk(t, node, func() error { return os.RemoveAll(node.Dir) })
}

func replace(t *turn, node *rig.Node) error {
	return loseDisk(t, node, func() error { return errors.Join(os.RemoveAll(node.Dir), node.Move()) })
}

func damageSnapshot(t *turn, node *rig.Node) error {
	return loseDisk(t, node, func() error {
		paths, _ := filepath.Glob(filepath.Join(node.Dir, "raft-*", "snapshot"))
		if len(paths) != 1 {
			return errMissed
		}
		return rig.FlipBit(paths[0], t.rng.Float64())
	})
}

// leaveBehind lengthens the log with submissions that are logged and refused,
// so that it strikes however slowly the jobs go.
func leaveBehind(t *turn, node *rig.Node) error {
	node.Kill()
	ctx, cancel := context.WithTimeout(t.ctx, 8*time.Second)
	defer cancel()
	applied := func() (index uint64) {
		for _, other := range t.Coordinators {
			index = max(index, other.Ask(ctx).GetAppliedIndex())
		}
		return index
	}
	for goal := applied() + overlay.SnapshotLag; applied() <= goal && ctx.Err() == nil; {
		for range 16 {
			_, _ = t.Client.Submit(ctx, &wire.JobSpec{Id: string(id.NewJob()), Output: "/none", Staging: "/none", After: []string{"no such job"}})
		}
	}
	missed := ctx.Err() != nil
	if err := node.Start(); err != nil || !missed {
		return err
	}
	return errMissed
}

// jumpClock is the one fault that stays: clocks disagree for the rest of the round.
func jumpClock(t *turn) error {
	node, skew := t.pick(t.Nodes()), []string{"-8760h", "-1h", "-5s", "5s", "1h", "8760h"}[t.rng.IntN(6)]
	t.note("by %s", skew)
	return os.WriteFile(filepath.Join(node.ProbeDir, probe.SkewFile), []byte(skew), 0o600)
}
