package schedule

import (
	"cmp"
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// evidenceMS is how long a failed fetch counts against its two workers.
	evidenceMS = 120_000
	// isolatedMS is how long a job avoids a worker that others could not reach.
	// Finding out again costs a reducer's whole patience.
	isolatedMS = 300_000
)

// failedFetch says that a reducer on one worker got no answer from another.
// Either of the two may be at fault.
type failedFetch struct {
	reader, host id.Worker
	atMS         int64
}

func (f failedFetch) involves(worker id.Worker) bool { return f.reader == worker || f.host == worker }

func (m *jobMemory) noteFailedFetches(reader id.Worker, hosts []string, nowMS int64) {
	for _, host := range hosts {
		m.failedFetches = slices.DeleteFunc(m.failedFetches, func(f failedFetch) bool { return f.reader == reader && f.host == id.Worker(host) })
		m.failedFetches = append(m.failedFetches, failedFetch{reader, id.Worker(host), nowMS})
	}
}

func (m *jobMemory) failedToFetch(worker id.Worker) bool {
	return slices.ContainsFunc(m.failedFetches, func(f failedFetch) bool { return f.reader == worker })
}

// failedPeers counts, for each worker, the others with which a fetch has failed
// in either direction.
func (m *jobMemory) failedPeers() map[id.Worker]int {
	peers, seen := map[id.Worker]int{}, map[[2]id.Worker]bool{}
	for _, f := range m.failedFetches {
		if pair := [2]id.Worker{min(f.reader, f.host), max(f.reader, f.host)}; !seen[pair] {
			seen[pair] = true
			peers[f.reader]++
			peers[f.host]++
		}
	}
	return peers
}

// discardUnreachableOutput gives up on one worker's map output, if there is
// evidence against that worker, and reports whether it did.
//
// One failed fetch only sends the job's reducers to other workers, whose luck
// then shows which side was at fault. A host is blamed once fetches have failed
// between it and two workers, and no fewer than its accuser has failed with. One
// is enough only when no worker is left to try. Each verdict spares the accuser,
// so workers that can't reach each other at all end up with the job on one of them.
func (r *round) discardUnreachableOutput(c *claim) bool {
	m := c.memory
	m.failedFetches = slices.DeleteFunc(m.failedFetches, func(f failedFetch) bool {
		return !r.within(f.atMS, evidenceMS) || r.state.Worker(f.reader) == nil || r.state.Worker(f.host) == nil
	})
	if len(m.failedFetches) == 0 || c.GetPhase() != wire.Phase_PHASE_REDUCE {
		return false
	}
	involved := m.failedPeers()
	suspected := slices.Clone(m.failedFetches)
	if seats := r.seatsFor(c); len(seats) == 0 || slices.ContainsFunc(seats, r.worthTrying(c)) || c.phase != wire.Phase_PHASE_REDUCE || c.unplaced == 0 {
		suspected = slices.DeleteFunc(suspected, func(f failedFetch) bool { return involved[f.host] < max(2, involved[f.reader]) })
	}
	if len(suspected) == 0 {
		return false
	}
	held := mapOutputs(c)
	worst := slices.MaxFunc(suspected, func(a, b failedFetch) int {
		return cmp.Or(cmp.Compare(involved[a.host], involved[b.host]), cmp.Compare(held[b.host], held[a.host]))
	})
	if r.verdict(&wire.Command{Kind: &wire.Command_DiscardOutput{DiscardOutput: &wire.DiscardOutput{Job: string(c.ID()), Worker: string(worst.host)}}}) {
		m.failedFetches = slices.DeleteFunc(m.failedFetches, func(f failedFetch) bool { return f.involves(worst.host) })
		m.of(worst.host).avoidUntil(r.nowMS + isolatedMS)
		m.of(worst.reader).avoidUntilMS = 0
	}
	return true
}

// mapOutputs counts the maps that each worker has won.
func mapOutputs(c *claim) map[id.Worker]int {
	held := map[id.Worker]int{}
	for task := range id.Task(c.Tally(wire.Phase_PHASE_MAP).GetTotal()) {
		held[id.Worker(c.Winner(wire.Phase_PHASE_MAP, task).GetWorker())]++
	}
	return held
}
