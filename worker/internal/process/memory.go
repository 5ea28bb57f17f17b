package process

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	// memoryInterval is the time between two looks at a task's memory. A program
	// can fill a few hundred megabytes in that time.
	memoryInterval = 100 * time.Millisecond
	// Looking takes at most one part in lookShare of a core. It is slow on a machine
	// with thousands of processes, or for a task with many gigabytes.
	lookShare = 10
)

// watchMemory calls stop if the task process and the programs that it has started
// together use more than their limit, until ctx ends. A cgroup would be exact, but
// few workers are allowed to make one.
func (p *Process) watchMemory(ctx context.Context, stop context.CancelCauseFunc) {
	for pause := memoryInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		began := time.Now()
		// A second look confirms the first. While a program is being started, it seems to have all its parent's memory.
		if p.excessMemory(recentProcesses()) > 0 {
			if excess := p.excessMemory(listProcesses()); excess > 0 {
				stop(&ExitError{fmt.Sprintf("the task was stopped because its processes used %s of memory, more than its --task-memory of %s",
					humanize.IBytes(uint64(p.memoryLimit+excess)), humanize.IBytes(uint64(p.memoryLimit)))})
				return
			}
		}
		pause = max(memoryInterval, lookShare*time.Since(began))
	}
}

// excessMemory is how far the task is past its limit, if it is positive.
func (p *Process) excessMemory(all []processInfo) int64 {
	tree := descendants(all, p.supervisor.PID())
	var resident, owned int64
	for _, member := range tree {
		resident += member.residentBytes
	}
	// Resident memory is cheap to learn, but counts mapped files, and counts shared pages in every process.
	if resident <= p.memoryLimit {
		return 0
	}
	for _, member := range tree {
		owned += member.ownedBytes()
	}
	return owned - p.memoryLimit
}

var recent struct {
	sync.Mutex
	listed    time.Time
	processes []processInfo
}

// recentProcesses lets all of a worker's tasks share one list of the machine's processes.
func recentProcesses() []processInfo {
	recent.Lock()
	defer recent.Unlock()
	if time.Since(recent.listed) >= memoryInterval {
		recent.processes, recent.listed = listProcesses(), time.Now()
	}
	return recent.processes
}
