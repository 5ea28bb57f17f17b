// Package pulse tells an attempt that is stuck from one that is slow, and
// whether the worker or the job's code is the one that is stuck.
package pulse

import (
	"slices"
	"sync"
	"sync/atomic"
)

// Pulse records an attempt's signs of life. The zero value is ready, and is
// safe for concurrent use.
type Pulse struct {
	beaten atomic.Bool

	mu sync.Mutex
	// steps are the open ones, oldest first.
	steps []string
}

// Beat records progress.
func (p *Pulse) Beat() { p.beaten.Store(true) }

// Begin opens a step that the worker takes for the attempt, such as "syncing the
// output". Steps may overlap. The start and the end of one count as progress.
func (p *Pulse) Begin(step string) (end func()) {
	p.Beat()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps = append(p.steps, step)
	return func() {
		p.Beat()
		p.mu.Lock()
		defer p.mu.Unlock()
		at := slices.Index(p.steps, step)
		p.steps = slices.Delete(p.steps, at, at+1)
	}
}

// Take reports whether there was progress since the last call, and returns the
// newest open step, or "" if there is none.
func (p *Pulse) Take() (advanced bool, step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.steps) > 0 {
		step = p.steps[len(p.steps)-1]
	}
	return p.beaten.Swap(false), step
}
