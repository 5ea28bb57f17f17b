// Package pulse tells an attempt that is stuck from one that is slow.
package pulse

import "sync/atomic"

// Pulse records an attempt's signs of life. The zero value is ready, and is
// safe for concurrent use.
type Pulse struct {
	beaten  atomic.Bool
	working atomic.Int32
}

// Beat records progress.
func (p *Pulse) Beat() { p.beaten.Store(true) }

// Begin starts a span in which the worker does I/O for the task. Storage and
// peers have timeouts of their own, so the whole span counts as progress.
func (p *Pulse) Begin() { p.working.Add(1) }

// End closes a span.
func (p *Pulse) End() {
	p.Beat()
	p.working.Add(-1)
}

// Felt reports whether there was progress since the last call.
func (p *Pulse) Felt() bool {
	working := p.working.Load() > 0
	return p.beaten.Swap(false) || working
}
