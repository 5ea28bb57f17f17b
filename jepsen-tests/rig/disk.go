package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/raftmr/raftmr/jepsen-tests/host"
)

const smallDiskBytes = 32 << 20

// useSmallDisk leaves the node on the ordinary disk unless this user is root.
func (n *Node) useSmallDisk() {
	if disk, err := host.SmallDisk(smallDiskBytes); err == nil {
		n.smallDisk, n.Dir = disk, filepath.Join(disk.Name(), "data")
	}
}

// FillDisk leaves a running node no room until it calls free. A small disk is
// really filled. On any other, the limit on a file's size is made zero.
func (n *Node) FillDisk() (free func() error, err error) {
	if n.smallDisk != nil {
		ballast := filepath.Join(n.smallDisk.Name(), "ballast")
		if err = os.WriteFile(ballast, make([]byte, smallDiskBytes), 0o600); errors.Is(err, syscall.ENOSPC) {
			err = nil
		}
		return func() error { return os.Remove(ballast) }, err
	}
	return func() error { return n.forbidWrites(false) }, n.forbidWrites(true)
}

// forbidWrites changes the node first, since its new children inherit the limit.
func (n *Node) forbidWrites(forbid bool) error {
	if !n.Running() {
		return nil
	}
	if err := host.ForbidWrites(n.PID(), forbid); err != nil && !errors.Is(err, syscall.ESRCH) {
		return err
	}
	for _, supervisor := range host.Children(n.PID()) {
		_ = host.ForbidWrites(supervisor.PID, forbid) // it may have ended
	}
	for _, child := range n.Tasks() {
		_ = host.ForbidWrites(child.PID, forbid) // it may have ended
	}
	return nil
}

// Tasks are a worker's task processes, each of which is the child of a supervisor.
func (n *Node) Tasks() (tasks []host.Process) {
	for _, supervisor := range host.Children(n.PID()) {
		tasks = append(tasks, host.Children(supervisor.PID)...)
	}
	return tasks
}

// MapOutputs are the paths of the shuffle files on a worker.
func (n *Node) MapOutputs() []string {
	paths, _ := filepath.Glob(filepath.Join(n.Dir, "scratch", "*", "*", "map-*"))
	return paths
}

// FlipBit damages a file in place, at a fraction of the way through it.
func FlipBit(path string, fraction float64) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	at, one := int64(fraction*float64(info.Size())), []byte{0}
	if _, err := file.ReadAt(one, at); err != nil {
		return err
	}
	_, err = file.WriteAt([]byte{one[0] ^ 1}, at)
	return err
}

// Clean returns nil if the workers keep nothing for any job: no scratch but the
// cache of code, and no task process, not even one that a killed worker started.
func (r *Rig) Clean() error {
	for _, node := range r.Workers {
		paths, _ := filepath.Glob(filepath.Join(node.Dir, "scratch", "*", "*"))
		if paths = slices.DeleteFunc(paths, func(path string) bool { return filepath.Base(path) == "code" }); len(paths) > 0 {
			return fmt.Errorf("%s still has %v", node.Name, paths)
		}
		tasks := host.Processes(func(p host.Process) bool { return p.Parent == node.PID() || strings.HasPrefix(p.Program, node.Dir+"/") })
		if len(tasks) > 0 {
			return fmt.Errorf("%s left the processes %v", node.Name, tasks)
		}
	}
	return nil
}
