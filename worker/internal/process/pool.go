package process

import (
	"slices"
	"sync"
)

// Pool keeps idle processes for their jobs' next tasks. K names a job.
//
// An idle process keeps its memory, so idle and busy ones share one limit.
type Pool[K comparable] struct {
	limit int

	mu   sync.Mutex
	busy int
	idle []idler[K] // the longest idle first
}

type idler[K comparable] struct {
	job     K
	process *Process
}

// NewPool returns a pool that closes idle processes to keep all within limit.
func NewPool[K comparable](limit int) *Pool[K] { return &Pool[K]{limit: limit} }

// Take returns the job's process that ran last, or else makes room for a new
// one and returns nil. Either way Return must follow.
func (p *Pool[K]) Take(job K) *Process {
	p.mu.Lock()
	p.busy++
	own := p.removeLatest(job)
	var surplus *Process
	if len(p.idle) > 0 && p.busy+len(p.idle) > p.limit {
		surplus = p.idle[0].process
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	p.mu.Unlock()
	if surplus != nil {
		surplus.Close()
	}
	if own != nil && !own.alive() {
		own.Close()
		return nil
	}
	return own
}

func (p *Pool[K]) removeLatest(job K) *Process {
	for i, e := range slices.Backward(p.idle) {
		if e.job == job {
			p.idle = slices.Delete(p.idle, i, i+1)
			return e.process
		}
	}
	return nil
}

// Return gives up the place that Take gave, to process unless that is nil.
func (p *Pool[K]) Return(job K, process *Process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy--
	if process != nil {
		p.idle = append(p.idle, idler[K]{job, process})
	}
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
