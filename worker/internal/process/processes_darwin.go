package process

import (
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// listProcesses asks ps, as the system's own interface for CPU times needs cgo.
// It doesn't learn the time of children that have ended.
func listProcesses() (all []processInfo) {
	table, _ := exec.Command("/bin/ps", "-A", "-o", "pid=,ppid=,rss=,time=").Output() // Without it, a task merely looks idle.
	for line := range strings.Lines(string(table)) {
		var p processInfo
		var minutes int
		var seconds float64
		if _, err := fmt.Sscanf(line, "%d %d %d %d:%f", &p.pid, &p.parent, &p.residentBytes, &minutes, &seconds); err == nil {
			p.ownCPU = time.Duration(minutes)*time.Minute + time.Duration(seconds*float64(time.Second))
			p.residentBytes <<= 10
			all = append(all, p)
		}
	}
	return all
}

// ownedBytes is all the process's resident memory, as ps knows no more.
func (p processInfo) ownedBytes() int64 { return p.residentBytes }
