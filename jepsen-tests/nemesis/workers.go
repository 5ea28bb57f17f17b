package nemesis

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/jepsen-tests/host"
	"github.com/raftmr/raftmr/jepsen-tests/probe"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
)

var workerFaults = []fault{
	{"kill a worker", 4, costsWork, onWorker(restart)},
	{"kill a worker and wipe its disk", 1, costsWork, onWorker(wipeWorker)},
	{"drain a worker", 1, costsWork, onWorker(terminate)},
	{"freeze a worker", 2, costsWork, onWorker(freezeWorker)},
	{"fill a worker's disk", 2, costsWork, onWorker(fillWorkerDisk)},
	{"kill a task process", 3, costsWork, onWorker(killTask)},
	{"freeze a task process", 1, costsWork, onWorker(freezeTask)},
	{"corrupt map output", 4, costsWork, onWorker(corruptMapOutput)},
	{"kill a client", 2, costsWork, killClient},
	{"crash in commit: linking", 1, costsWork | needsProbes, crashAt("linked")},
	{"crash in commit: assembled", 1, costsWork | needsProbes, crashAt("drafted")},
	{"crash in commit: decided", 1, costsWork | needsProbes, crashAt("decided")},
	{"crash in commit: published", 1, costsWork | needsProbes, crashAt("renamed")},
	{"crash in clean-up", 1, costsWork | needsProbes, crashAt("trashed")},
}

// findLimit is how long a fault looks for a task, a file or a client to strike.
const findLimit = 500 * time.Millisecond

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
	t.holdWorker()
	node.Thaw()
	return nil
}

func fillWorkerDisk(t *turn, node *rig.Node) error {
	free, err := node.FillDisk()
	if err != nil {
		return err
	}
	t.hold(200, 800)
	return free()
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
			}
		}
		if err != nil {
			return err
		}
		return missed
	}
}
