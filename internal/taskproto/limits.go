package taskproto

// DefaultMemoryBytes is a task's memory budget if its job sets none.
const DefaultMemoryBytes = 256 << 20

// Limits on one attempt. The task process applies them, so that it can name the
// call that went too far. The worker checks them again, because it does not
// trust that process.
const (
	// MaxOutputFiles bounds the descriptors and buffers that an attempt holds.
	MaxOutputFiles = 1000
	// MaxCounters, MaxNotes and MaxLineBytes bound an attempt's result, which
	// the coordinators keep in their log. MaxLineBytes applies to one note, one
	// status or one counter's name.
	MaxCounters  = 1000
	MaxNotes     = 100
	MaxLineBytes = 1 << 10
)

// KilledHint is a line to add to the error of a program that SIGKILL ended.
const KilledHint = "\nThe likely cause is that the worker ran out of memory, and the kernel killed the task. Give --task-memory, so that a worker runs only as many tasks as fit, or use workers with more memory."
