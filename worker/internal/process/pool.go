package process

import (
	"slices"
	"sync"

	"github.com/raftmr/raftmr/internal/wire"
)

// Pool keeps idle processes for their jobs' next tasks. K names a job.
//
// An idle process keeps its memory, so idle and busy ones share one limit on
// their number and one on their memory.
type Pool[K comparable] struct {
	limit wire.Resources

	mu sync.Mutex
	// used counts both busy and idle processes. Each has one slot.
	used wire.Resources
	idle []idleProcess[K] // The one that has been idle longest comes first.
}

type idleProcess[K comparable] struct {
	job     K
	process *Process
	cost    wire.Resources
}

// NewPool returns a pool that closes idle processes to keep all within the limits.
func NewPool[K comparable](processes int, memoryBytes int64) *Pool[K] {
	return &Pool[K]{limit: wire.Resources{Slots: int64(processes), MemoryBytes: memoryBytes}}
}

// Take makes room for a task that needs so much memory, and returns the job's most
// recently used idle process, or nil. Either way the caller must call release when
// the task is done. The process given to that, unless nil, is kept for the job's next task.
func (p *Pool[K]) Take(job K, memoryBytes int64) (own *Process, release func(*Process)) {
	cost := wire.Resources{Slots: 1, MemoryBytes: min(memoryBytes, p.limit.MemoryBytes)}
	p.mu.Lock()
	own = p.removeLatest(job)
	var surplus []*Process
	for p.used = p.used.Plus(cost); len(p.idle) > 0 && !p.used.Within(p.limit); {
		surplus = append(surplus, p.remove(0))
	}
	p.mu.Unlock()
	if own != nil && !own.alive() {
		own, surplus = nil, append(surplus, own)
	}
	for _, process := range surplus {
		process.Close()
	}
	return own, func(reusable *Process) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if reusable == nil {
			p.used = p.used.Minus(cost)
		} else {
			p.idle = append(p.idle, idleProcess[K]{job, reusable, cost})
		}
	}
}

func (p *Pool[K]) remove(i int) *Process {
	idle := p.idle[i]
	p.used, p.idle = p.used.Minus(idle.cost), slices.Delete(p.idle, i, i+1)
	return idle.process
}

func (p *Pool[K]) removeLatest(job K) *Process {
	for i, idle := range slices.Backward(p.idle) {
		if idle.job == job {
			return p.remove(i)
		}
	}
	return nil
}

// Evict closes a job's idle processes.
func (p *Pool[K]) Evict(job K) {
	for {
		p.mu.Lock()
		process := p.removeLatest(job)
		p.mu.Unlock()
		if process == nil {
			return
		}
		process.Close()
	}
}
