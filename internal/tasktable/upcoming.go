package tasktable

import (
	"iter"

	"github.com/raftmr/raftmr/internal/wire"
)

// Upcoming yields the waiting attempts among the first n of the queue, each with its job.
func (t *Table) Upcoming(n int) iter.Seq2[Job, *wire.Assignment] {
	return func(yield func(Job, *wire.Assignment) bool) {
		for _, a := range t.queue[:min(n, len(t.queue))] {
			if a.waits() && !yield(a.job.Job, a.Assignment) {
				return
			}
		}
	}
}
