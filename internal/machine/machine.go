// Package machine measures the cores and memory that this process may use, within
// the limits of its container or service.
package machine

import (
	"os"
	"runtime"
)

// workerShare is the part of the memory, one in so many, that is left to the worker
// itself and the operating system.
const workerShare = 10

// Size is what a machine has for tasks.
type Size struct {
	CPUs        int
	MemoryBytes int64
}

// Measure returns what a worker in this process may give to its tasks.
func Measure() Size {
	// The runtime follows CPU affinity and GOMAXPROCS. It knows of cgroups too, but never goes below two cores for them.
	size := withinCgroups(os.DirFS("/"), Size{runtime.GOMAXPROCS(0), physicalBytes()})
	size.MemoryBytes -= size.MemoryBytes / workerShare
	return size
}
