package process

import (
	"slices"
	"sync"
)

// Pool keeps idle processes for their jobs' next tasks. K names a job.
type Pool[K comparable] struct {
	limit int

	mu   sync.Mutex
	idle []idler[K] // the longest idle first
}

type idler[K comparable] struct {
	job     K
	process *Process
}

// NewPool returns a pool that keeps at most limit processes.
func NewPool[K comparable](limit int) *Pool[K] { return &Pool[K]{limit: limit} }

// Take returns the live process of the job that ran last, or nil.
func (p *Pool[K]) Take(job K) *Process {
	for {
		process := p.remove(job)
		if process == nil || process.alive() {
			return process
		}
		process.Close()
	}
}

func (p *Pool[K]) remove(job K) *Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, e := range slices.Backward(p.idle) {
		if e.job == job {
			p.idle = slices.Delete(p.idle, i, i+1)
			return e.process
		}
	}
	return nil
}

// Put keeps a process, and closes the longest idle one if that makes too many.
func (p *Pool[K]) Put(job K, process *Process) {
	var surplus *Process
	p.mu.Lock()
	p.idle = append(p.idle, idler[K]{job, process})
	if len(p.idle) > p.limit {
		surplus = p.idle[0].process
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	p.mu.Unlock()
	if surplus != nil {
		surplus.Close()
	}
}

// Evict closes a job's idle processes.
func (p *Pool[K]) Evict(job K) {
	for process := p.remove(job); process != nil; process = p.remove(job) {
		process.Close()
	}
}
