package nemesis

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/jepsen-tests/check"
	"github.com/raftmr/raftmr/jepsen-tests/host"
	"github.com/raftmr/raftmr/jepsen-tests/probe"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
)

var workerFaults = append(briefHangs(), []fault{
	{"kill a worker", 4, costsWork, destroys(check.StoredWork, restart)},
	{"kill a worker and wipe its disk", 1, costsWork, destroys(check.StoredWork, wipeWorker)},
	{"delete a running worker's data folder", 1, costsWork, destroys(check.StoredWork, deleteDataFolder)},
	{"drain a worker", 1, costsWork, destroys(check.StoredWork, terminate)},
	{"freeze a worker", 2, costsWork, onWorker(freezeWorker)},
	{"freeze a worker briefly during the shuffle", 2, 0, freezeInShuffle},
	{"fill a worker's disk", 2, costsWork, briefly(fillScratch, 200, 800)},
	{"kill a task process", 3, costsWork, destroys(check.RunningWork, killTask)},
	{"freeze a task process", 1, costsWork, onWorker(freezeTask)},
	{"corrupt map output", 4, costsWork, destroys(check.StoredWork, corruptMapOutput)},
	{"kill a client", 2, costsWork, killClient},
	{"crash in commit: linking", 1, costsWork | needsProbes, crashAt("linked")},
	{"crash in commit: assembled", 1, costsWork | needsProbes, crashAt("drafted")},
	{"crash in commit: decided", 1, costsWork | needsProbes, crashAt("decided")},
	{"crash in commit: published", 1, costsWork | needsProbes, crashAt("renamed")},
	{"crash in commit: completing uploads", 1, costsWork | needsProbes, crashAt("completed")},
	{"crash in clean-up", 1, costsWork | needsProbes, crashAt("trashed")},
}...)

// findLimit is how long a fault looks for a task, a file or a client to strike.
const findLimit = 500 * time.Millisecond

// destroys aims a fault at a worker, and records the work that it may have cost.
func destroys(loss check.Loss, strike func(*turn, *rig.Node) error) func(*turn) error {
	return onWorker(func(t *turn, node *rig.Node) error {
		err := strike(t, node)
		if !errors.Is(err, errMissed) {
			t.destroyed(loss, node)
		}
		return err
	})
}

// deleteDataFolder does what a cleaner of temporary files might. The worker runs
// on for a while, and must then be able to start in whatever it has made there.
func deleteDataFolder(t *turn, node *rig.Node) error {
	node.MayExit()
	_ = t.await(findLimit, func() bool { return os.RemoveAll(node.Dir) == nil })
	t.hold(200, 800)
	if err := restart(t, node); err != nil {
		return err
	}
	t.hold(100, 200) // A refusal to start takes a moment.
	return nil
}

func wipeWorker(t *turn, node *rig.Node) error {
	node.Kill()
	// Its task processes may write for a moment longer.
	_ = t.await(findLimit, func() bool { return os.RemoveAll(node.Dir) == nil })
	// A new worker at the old address hides the death, which then takes a silence to find.
	if t.rng.IntN(4) > 0 {
		if err := node.Move(); err != nil {
			return err
		}
	}
	return restart(t, node)
}

func freezeWorker(t *turn, node *rig.Node) error {
	node.Freeze()
	t.holdWorker(node)
	node.Thaw()
	return nil
}

// freezeInShuffle freezes a worker that holds map output, for less than the
// silence after which it would be given up. That must cost no work.
func freezeInShuffle(t *turn) error {
	var holder int
	if err := t.await(findLimit, func() bool {
		holder = slices.IndexFunc(t.Workers, func(node *rig.Node) bool { return len(node.MapOutputs()) > 0 })
		return holder >= 0
	}); err != nil {
		return err
	}
	node := t.Workers[holder]
	t.note("%s", node.Name)
	node.Freeze()
	defer node.Thaw()
	if !t.Probed && t.rng.IntN(5) == 0 {
		t.hold(6000, 7000)
	} else {
		t.hold(100, 900)
	}
	if t.Probed { // Its limit is so short that any freeze may reach it.
		t.destroyed(check.StoredWork, node)
	}
	return nil
}

// signalTask returns the process that it signalled. The handle names that one
// for good, whatever becomes of its number.
func signalTask(t *turn, node *rig.Node, signal syscall.Signal) (task *os.Process, err error) {
	err = t.await(findLimit, func() bool {
		tasks := node.Tasks()
		if len(tasks) == 0 {
			return false
		}
		pid := tasks[t.rng.IntN(len(tasks))].PID
		task, _ = os.FindProcess(pid) // which can't fail on Unix
		return slices.ContainsFunc(node.Tasks(), func(p host.Process) bool { return p.PID == pid }) && task.Signal(signal) == nil
	})
	return task, err
}

func killTask(t *turn, node *rig.Node) error {
	_, err := signalTask(t, node, syscall.SIGKILL)
	return err
}

func freezeTask(t *turn, node *rig.Node) error {
	task, err := signalTask(t, node, syscall.SIGSTOP)
	if err == nil {
		t.hold(500, 1200)
		_ = task.Signal(syscall.SIGCONT) // its worker may have killed it
	}
	return err
}

func corruptMapOutput(t *turn, node *rig.Node) error {
	return t.await(findLimit, func() (struck bool) {
		for _, path := range node.MapOutputs() {
			// The file may be empty yet, or gone already.
			struck = rig.FlipBit(path, t.rng.Float64()) == nil || struck
		}
		return struck
	})
}

func killClient(t *turn) error {
	early := t.rng.IntN(2) == 0
	return t.await(findLimit, func() bool { return t.clients.KillClient(early) })
}

// crashAt kills whichever workers next reach a step of internal/staging.
func crashAt(step string) func(*turn) error {
	return func(t *turn) (err error) {
		trap := func(node *rig.Node) string { return filepath.Join(node.ProbeDir, probe.CrashPrefix+step) }
		for _, node := range t.Workers {
			err = errors.Join(err, os.WriteFile(trap(node), nil, 0o600))
		}
		dead := func(node *rig.Node) bool { return !node.Running() }
		missed := t.await(4*findLimit, func() bool { return slices.ContainsFunc(t.Workers, dead) })
		for _, node := range t.Workers {
			if sprung := os.Remove(trap(node)) != nil; sprung {
				t.note("%s", node.Name)
				node.MayExit()
				err = errors.Join(err, restart(t, node))
				t.destroyed(check.StoredWork, node)
			}
		}
		if err != nil {
			return err
		}
		return missed
	}
}
