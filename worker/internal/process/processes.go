package process

import "time"

// processInfo describes one process of this machine.
type processInfo struct {
	pid, parent int
	// ownCPU is the time that it has used, and reapedCPU that of its children that have ended.
	ownCPU, reapedCPU time.Duration
	residentBytes     int64
}

// descendants returns all that runs below a process.
func descendants(all []processInfo, ancestor int) []processInfo {
	children := map[int][]processInfo{}
	for _, p := range all {
		children[p.parent] = append(children[p.parent], p)
	}
	var found []processInfo
	for parent, next := ancestor, 0; ; parent, next = found[next].pid, next+1 {
		found = append(found, children[parent]...)
		delete(children, parent) // The list is no snapshot, so a reused id could make a cycle.
		if next == len(found) {
			return found
		}
	}
}
