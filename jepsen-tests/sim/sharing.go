package sim

import (
	"slices"

	"github.com/raftmr/raftmr/internal/wire"
)

// Every worker has at least this many cores, and this much memory.
const (
	leastCPUs   = 2
	leastMemory = 4
)

// drawNeeds gives some jobs a priority, and some large tasks.
func (w *world) drawNeeds(j *job, spec *wire.JobSpec) {
	draw := func() *wire.Needs {
		return &wire.Needs{Cpus: pick(w, []uint32{0, 0, 1, 2, 3, 5}), MemoryBytes: pick(w, []int64{1, 1, 2, 3, 4, 7})}
	}
	spec.Priority = pick(w, []int32{0, 0, 0, 1, -1})
	switch w.rng.IntN(6) {
	case 0:
		j.mapNeeds, j.reduceNeeds = draw(), draw()
	case 1:
		j.required = draw()
		j.mapNeeds, j.reduceNeeds = j.required, j.required
		if w.gentle || w.rng.IntN(2) == 0 {
			j.required.Cpus, j.required.MemoryBytes = min(j.required.Cpus, leastCPUs), min(j.required.MemoryBytes, leastMemory)
		}
		j.mayFail = j.mayFail || j.required.Cpus > leastCPUs || j.required.MemoryBytes > leastMemory
	default:
		j.mapNeeds, j.reduceNeeds = &wire.Needs{MemoryBytes: 1}, &wire.Needs{MemoryBytes: 1}
	}
	spec.MapNeeds, spec.ReduceNeeds, spec.Required = j.mapNeeds, j.reduceNeeds, j.required
}

// checkRoom wants a task that starts to fit its worker, beside those that run there.
// It does its own sums, since those of the product are what it checks.
func (k *worker) checkRoom(started *execution) {
	if !started.attempt.GetKind().TakesSlot() {
		return
	}
	w, info, required := k.world, k.info, started.job.required
	w.require(required.GetCpus() <= info.GetCpus() && required.GetMemoryBytes() <= info.GetMemoryBytes(),
		"fits: worker %v started a task that requires %v", info, required)
	k.computing = append(slices.DeleteFunc(k.computing, func(e *execution) bool { return e.returned || e.mayHaveLeftSlot }), started)
	var cpus uint32
	var memory int64
	for _, e := range k.computing {
		needs := e.job.mapNeeds
		if e.fetches() {
			needs = e.job.reduceNeeds
		}
		cpus, memory = cpus+needs.GetCpus(), memory+needs.GetMemoryBytes()
	}
	// A task that is too large may run alone. One that asks for no cores may share them.
	count := uint32(len(k.computing))
	w.require(count == 1 || count <= info.GetSlots() && cpus <= info.GetCpus() && memory <= info.GetMemoryBytes(),
		"fits: worker %v runs %d tasks, which need %d cores and %d bytes", info, count, cpus, memory)
	if count < info.GetSlots() && cpus == info.GetCpus() {
		w.Seen["worker full of cores"]++
	}
	if count < info.GetSlots() && memory == info.GetMemoryBytes() {
		w.Seen["worker full of memory"]++
	}
}
