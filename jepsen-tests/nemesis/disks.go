package nemesis

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/raftmr/raftmr/jepsen-tests/probe"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
)

// cutPower restarts a coordinator without the writes that it had not synced.
func cutPower(t *turn, node *rig.Node) error {
	node.Kill()
	return errors.Join(node.DropUnsynced(), restart(t, node))
}

func cutAllPower(t *turn) (err error) {
	killTogether(t.Coordinators)
	for _, node := range t.Coordinators {
		err = errors.Join(err, node.DropUnsynced())
	}
	return errors.Join(err, restartAll(t))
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
	err := lose()
	node.MarkSynced(filepath.Dir(node.Dir))
	return errors.Join(err, restart(t, node))
}

func wipe(t *turn, node *rig.Node) error {
	return loseDisk(t, node, func() error { return os.RemoveAll(node.Dir) })
}

func replace(t *turn, node *rig.Node) error {
	return loseDisk(t, node, func() error { return errors.Join(os.RemoveAll(node.Dir), node.Move()) })
}

// stateFile returns the path of one of the files that hold a coordinator's state.
func stateFile(node *rig.Node, name string) (string, error) {
	paths, _ := filepath.Glob(filepath.Join(node.Dir, "raft-*", name))
	if len(paths) != 1 {
		return "", errMissed
	}
	return paths[0], nil
}

func damageSnapshot(t *turn, node *rig.Node) error {
	return loseDisk(t, node, func() error {
		path, err := stateFile(node, "snapshot")
		if err != nil {
			return err
		}
		defer node.MarkSynced(path)
		return rig.FlipBit(path, t.rng.Float64())
	})
}

func damageLog(t *turn, node *rig.Node) error {
	return loseDisk(t, node, func() error { return damageLogPage(t, node, rig.MetaPage, rig.BranchPage, rig.LeafPage) })
}

// damageLogPage picks the kind of page first, since most pages are leaves.
func damageLogPage(t *turn, node *rig.Node, kinds ...rig.PageKind) error {
	path, err := stateFile(node, "log.db")
	if err != nil {
		return err
	}
	how, err := rig.DamagePage(path, kinds[t.rng.IntN(len(kinds))], t.rng)
	node.MarkSynced(path)
	t.note("%s: %s", node.Name, how)
	return err
}

// damageDecidingLog makes a damaged log decide an election. A minority misses
// some entries, and then comes back with only the damaged node for company. If
// that node votes as though its log were whole, committed entries are lost.
func damageDecidingLog(t *turn, leader *rig.Node) (err error) {
	if t.AwaitVoters(t.ctx) != nil {
		return errMissed
	}
	followers, minority := except(t.Coordinators, leader), len(t.Coordinators)/2
	killTogether(followers[:minority])
	t.hold(100, 400)
	killTogether(t.Coordinators)
	// A bad meta page is the likeliest to shorten a log, as bbolt falls back to the other one.
	missed := damageLogPage(t, followers[minority], rig.MetaPage, rig.MetaPage, rig.MetaPage, rig.BranchPage, rig.LeafPage)
	for _, node := range followers[:minority+1] {
		err = errors.Join(err, node.Start())
	}
	ctx, cancel := context.WithTimeout(t.ctx, time.Second)
	defer cancel()
	_, _ = t.Leader(ctx) // There is none if the damage was noticed.
	for _, node := range append(followers[minority+1:], leader) {
		err = errors.Join(err, node.Start())
	}
	if err != nil {
		return err
	}
	return missed
}
