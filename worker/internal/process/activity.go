package process

import (
	"context"
	"io/fs"
	"path/filepath"
	"time"
)

// A task reports its own progress when it reads or writes records. A program
// that it has started, such as xz, can work for a long time without doing
// either, so the worker also looks at what those programs use.
const (
	// looksPerTimeout is how often it looks within one task timeout. A task that
	// is shorter than the first of these intervals is never looked at.
	looksPerTimeout = 4
	// Programs are busy if they use one part in busyShare of a core. A loop that
	// polls ten times a second, or an idle JVM, uses less.
	busyShare = 20
	// leastBusyTime is two of the 10 ms ticks in which Linux counts CPU time, as
	// even an idle program's count can cross one.
	leastBusyTime = 20 * time.Millisecond
)

// usage is what a process's programs have done so far.
type usage struct {
	cpu time.Duration
	// files sums up the process's folder, and changes with any write there.
	files struct{ count, bytes, newest int64 }
}

// watchActivity calls active whenever the programs that the task has started
// have used the CPU or written in the process's folder, until ctx ends.
func (p *Process) watchActivity(ctx context.Context, active func()) {
	interval := max(p.taskTimeout/looksPerTimeout, leastBusyTime)
	ticks := time.Tick(interval)
	var last *usage
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		now := p.usage()
		if last != nil && (now.files != last.files || now.cpu-last.cpu >= max(interval/busyShare, leastBusyTime)) {
			active()
		}
		last = &now
	}
}

func (p *Process) usage() usage {
	u := usage{cpu: programsCPU(listProcesses(), p.supervisor.PID(), p.supervisor.TaskPID(), p.interpreted)}
	_ = filepath.WalkDir(p.dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			// Files come and go during the walk, so one that can't be read is left out.
			if info, err := entry.Info(); err == nil {
				u.files.count++
				u.files.bytes += info.Size()
				u.files.newest = max(u.files.newest, info.ModTime().UnixNano())
			}
		}
		return nil
	})
	return u
}

// programsCPU adds up the CPU time of all that runs below a supervisor, except
// for the task process itself. That one reports its own progress, and an endless
// loop in it must still time out. So must one in its child, if that is the job's interpreter.
func programsCPU(all []processInfo, supervisor, task int, interpreted bool) (total time.Duration) {
	for _, p := range all {
		if p.pid == supervisor {
			total += p.reapedCPU
		}
	}
	for _, p := range descendants(all, supervisor) {
		if total += p.reapedCPU; p.pid != task && (!interpreted || p.parent != task) {
			total += p.ownCPU
		}
	}
	return total
}
