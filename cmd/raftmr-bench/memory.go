package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const sampleGap = 100 * time.Millisecond

// memory is resident memory: of all a contender's processes together, and of
// the largest raftmr task process.
type memory struct{ totalBytes, taskBytes int64 }

func (m memory) max(other memory) memory {
	return memory{max(m.totalBytes, other.totalBytes), max(m.taskBytes, other.taskBytes)}
}

// measure times work, and meanwhile samples the processes and their descendants.
func measure(workers, others []int, work func() error) (usage, error) {
	began, done, peak := time.Now(), make(chan struct{}), make(chan memory)
	go func() {
		var highest memory
		for ticks := time.Tick(sampleGap); ; {
			select {
			case <-ticks:
				highest = highest.max(sample(workers, others))
			case <-done:
				peak <- highest
				return
			}
		}
	}()
	err := work()
	elapsed := time.Since(began)
	close(done)
	return usage{elapsed, <-peak}, err
}

func sample(workers, others []int) (m memory) {
	for _, worker := range workers {
		for _, supervisor := range children(worker) {
			for _, task := range children(supervisor) {
				m.taskBytes = max(m.taskBytes, statusBytes(task, "VmHWM:"))
			}
		}
	}
	for queue := append(append([]int{}, workers...), others...); len(queue) > 0; {
		m.totalBytes += statusBytes(queue[0], "VmRSS:")
		queue = append(queue[1:], children(queue[0])...)
	}
	return m
}

func children(pid int) (pids []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, path := range lists {
		list, _ := os.ReadFile(path)
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// statusBytes is 0 for a process that has just ended.
func statusBytes(pid int, field string) (kilobytes int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := bytes.Cut(status, []byte(field))
	_, _ = fmt.Sscan(string(rest), &kilobytes)
	return kilobytes << 10
}
