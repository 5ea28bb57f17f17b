package sim

import (
	"fmt"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/tasktable"
	"github.com/raftmr/raftmr/internal/wire"
)

// These are package worker's.
const (
	tickMS         = 250
	heartbeatTicks = 3
)

// diskBytes is each worker's room for the map output of oversized jobs.
const diskBytes = 4

// worker is one run of a worker: the real task table, with models of the
// processes, the disk and the connection around it.
type worker struct {
	world *world
	info  *wire.WorkerInfo
	table *tasktable.Table
	link  *connection
	// quietTicks counts the ticks since its last report, and reportDue means that one is queued.
	quietTicks int
	reportDue  bool

	// A dead worker refuses connections, unless its machine died too.
	dead, refuses bool
	// Until these times it does nothing, can't reach a leader, can't reach other
	// workers, or has a disk that something else has filled.
	frozenMS, cutOffMS, aloneMS, fullMS int64
	// usedBytes is the part of diskBytes that is taken.
	usedBytes int64
	// computing holds the attempts that may still be using its slots.
	computing []*execution
}

// kept is what a worker keeps for a job.
type kept struct {
	worker *worker
	job    *job
	// outputs holds the attempts whose stage output is here, and whether it is whole.
	outputs map[uint32]bool
	// winners holds the last list that it fetched for each stage and range of tasks.
	winners map[[3]uint32]winnerList
}

func (w *world) newWorker(name string) *worker {
	w.Seen["worker"]++
	info := &wire.WorkerInfo{Id: fmt.Sprint("w", w.Seen["worker"]), Name: name, Slots: uint32(w.between(1, 3)), Cpus: uint32(w.between(leastCPUs, 4)), MemoryBytes: w.between(leastMemory, 12)}
	k := &worker{world: w, info: info}
	k.table = tasktable.New(k, info)
	k.after(w.between(0, 2000), func() {
		k.connect()
		k.tick()
	})
	return k
}

// has reports whether the worker is the one with the world's lasting fault.
func (k *worker) has(fault lastingFault) bool {
	return k.world.lasting == fault && k.info.GetName() == badHost
}

// after is an event in the worker's own process.
func (k *worker) after(delayMS int64, run func()) {
	k.world.after(delayMS, func() {
		if wait := k.frozenMS - k.world.nowMS; wait > 0 && !k.dead {
			k.after(wait, run)
		} else if !k.dead {
			run()
		}
	})
}

func (k *worker) tick() {
	if k.link != nil && k.link.leader != k.world.leader {
		k.link.snap()
	}
	k.table.Tick(tickMS * time.Millisecond)
	k.checkDisk()
	k.quietTicks++
	k.report(true)
	k.after(tickMS, k.tick)
}

func (k *worker) checkDisk() {
	var disk tasktable.Disk
	switch {
	case k.has(fullDisk) || k.world.nowMS < k.fullMS:
		disk.Full = "its disk is full"
	case k.usedBytes >= diskBytes:
		disk.Full = "its disk is full"
		for _, name := range k.table.Jobs() {
			if bytes := k.kept(name).bytes(); bytes > 0 {
				disk.Scratch = append(disk.Scratch, &wire.ScratchUse{Job: string(name), Bytes: bytes})
			}
		}
	}
	k.table.SetDisk(disk)
}

func (k *worker) connect() {
	w := k.world
	if k.link = nil; !w.leader.serving || w.nowMS < k.cutOffMS {
		k.after(max(20, k.cutOffMS-w.nowMS), k.connect)
		return
	}
	k.link = &connection{worker: k, leader: w.leader}
	k.link.report(k.table.Hello(k.info))
}

func (k *worker) report(withProgress bool) {
	if k.link == nil {
		return
	}
	if report, news := k.table.Report(withProgress); news || k.quietTicks >= heartbeatTicks {
		k.quietTicks = 0
		k.link.report(report)
	}
}

func (k *worker) Notify() {
	if !k.reportDue {
		k.reportDue = true
		k.after(0, func() {
			k.reportDue = false
			k.report(false)
		})
	}
}

func (k *worker) obey(orders *wire.Orders) {
	for _, assignment := range orders.GetAssign() {
		k.world.checkAssignment(k, assignment, orders)
	}
	if !k.has(deaf) {
		k.table.Apply(orders)
	}
}

func (k *worker) OpenJob(spec *wire.JobSpec) tasktable.Job {
	return &kept{worker: k, job: k.world.jobs[id.Job(spec.GetId())], outputs: map[uint32]bool{}, winners: map[[3]uint32]winnerList{}}
}

// kept returns nil for a job of which the worker keeps nothing.
func (k *worker) kept(job id.Job) *kept {
	found, _ := k.table.Job(job).(*kept)
	return found
}

func (j *kept) bytes() int64 { return j.job.mapBytes * int64(len(j.outputs)) }

func (j *kept) Discard(attempt id.Attempt) {
	if _, there := j.outputs[uint32(attempt)]; there {
		j.worker.usedBytes -= j.job.mapBytes
		delete(j.outputs, uint32(attempt))
	}
}

func (j *kept) Close() {
	j.worker.usedBytes -= j.bytes()
	clear(j.outputs)
}
