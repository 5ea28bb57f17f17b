package wire

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// Resources are what a worker has, or what tasks take of it. The leader and the
// worker count them with the same code, so they agree on what fits.
type Resources struct {
	Slots int64
	// MilliCPUs are thousandths of a core.
	MilliCPUs   int64
	MemoryBytes int64
}

// Capacity is all that the worker has for tasks.
func (w *WorkerInfo) Capacity() Resources {
	return Resources{int64(w.GetSlots()), 1000 * int64(w.GetCpus()), w.GetMemoryBytes()}
}

// Cost is what one task takes of the worker. It is never more than the worker's
// capacity, so any task can start on a worker that is idle.
//
// A task that asks for no cores counts as one. On a worker with more slots than
// cores it counts as a slot's share, so that such tasks can fill every slot.
func (w *WorkerInfo) Cost(needs *Needs) Resources {
	capacity, milliCPUs := w.Capacity(), 1000*int64(needs.GetCpus())
	if milliCPUs == 0 {
		milliCPUs = min(1000, capacity.MilliCPUs/max(1, capacity.Slots))
	}
	return Resources{1, min(milliCPUs, capacity.MilliCPUs), min(needs.GetMemoryBytes(), capacity.MemoryBytes)}
}

// Has reports whether the worker is large enough for all that a task needs.
func (w *WorkerInfo) Has(needs *Needs) bool {
	return needs.GetCpus() <= w.GetCpus() && needs.GetMemoryBytes() <= w.GetMemoryBytes()
}

// Shortfall says why the worker is too small for a job's required needs, in words
// that follow the worker's name. It is empty if the worker is large enough.
func (w *WorkerInfo) Shortfall(required *Needs) string {
	switch {
	case w.Has(required):
		return ""
	case required.GetCpus() > w.GetCpus():
		return fmt.Sprintf("has %s, and the job's --task-cpus is %d", Cores(w.GetCpus()), required.GetCpus())
	default:
		return fmt.Sprintf("has %s of memory for tasks, and the job's --task-memory is %s", humanize.IBytes(uint64(w.GetMemoryBytes())), humanize.IBytes(uint64(required.GetMemoryBytes())))
	}
}

// Cores is "1 core", "2 cores" and so on.
func Cores(count uint32) string {
	if count == 1 {
		return "1 core"
	}
	return fmt.Sprintf("%d cores", count)
}

// Plus returns the sum of two amounts.
func (r Resources) Plus(other Resources) Resources {
	return Resources{r.Slots + other.Slots, r.MilliCPUs + other.MilliCPUs, r.MemoryBytes + other.MemoryBytes}
}

// Minus returns the difference of two amounts.
func (r Resources) Minus(other Resources) Resources { return r.Plus(other.Times(-1)) }

// Times returns a multiple of the amount.
func (r Resources) Times(n int) Resources {
	return Resources{r.Slots * int64(n), r.MilliCPUs * int64(n), r.MemoryBytes * int64(n)}
}

// Max returns the greater of two amounts in each resource.
func (r Resources) Max(other Resources) Resources {
	return Resources{max(r.Slots, other.Slots), max(r.MilliCPUs, other.MilliCPUs), max(r.MemoryBytes, other.MemoryBytes)}
}

// Within reports whether the amount is at most the limit in every resource.
func (r Resources) Within(limit Resources) bool { return r.Max(limit) == limit }

// ShareOf is the amount as a fraction of a whole, in the resource of which it takes the most.
func (r Resources) ShareOf(whole Resources) float64 {
	fraction := func(part, whole int64) float64 { return float64(part) / float64(max(1, whole)) }
	return max(fraction(r.Slots, whole.Slots), fraction(r.MilliCPUs, whole.MilliCPUs), fraction(r.MemoryBytes, whole.MemoryBytes))
}
