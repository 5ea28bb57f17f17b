package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/wire"
)

// slowWorker finds the worker that needs far longer per byte than the rest.
func (h history) slowWorker() []Finding {
	for _, winners := range [][]*wire.Attempt{h.maps, h.reduces} {
		byWorker := map[string][]*wire.Attempt{}
		for _, winner := range winners {
			byWorker[winner.GetWorker()] = append(byWorker[winner.GetWorker()], winner)
		}
		allMS, allBytes := sum(winners, ranMS), sum(winners, bytesIn)
		for _, worker := range slices.Sorted(maps.Keys(byWorker)) {
			own := byWorker[worker]
			ms, bytes := sum(own, ranMS), sum(own, bytesIn)
			// One slow task says more about its input than about its worker.
			if len(own) < 2 || ms < notableMS || bytes == 0 || bytes == allBytes || ms == allMS {
				continue
			}
			slower := float64(ms) / float64(bytes) * float64(allBytes-bytes) / float64(allMS-ms)
			// Small tasks cost more per byte on any worker, so its tasks must also be the longer ones.
			if slower >= outlier && ms/int64(len(own)) > 2*(allMS-ms)/int64(len(winners)-len(own)) {
				return found(SlowWorker, fmt.Sprintf("Worker %s is slow: its %s took %.1f times as long per byte as the other workers'.",
					worker, words.Count(len(own), own[0].GetPhase().Word()), slower), slowWorkerAdvice)
			}
		}
	}
	return h.outrun()
}

const slowWorkerAdvice = "Check that machine's load and disk, or start its worker with fewer --slots."

// outrun finds a worker so slow that backups finished its tasks for it.
func (h history) outrun() []Finding {
	type task struct {
		phase wire.Phase
		index uint32
	}
	rescued := map[task]bool{}
	for _, winner := range slices.Concat(h.maps, h.reduces) {
		if winner.GetBackup() {
			rescued[task{winner.GetPhase(), winner.GetTask()}] = true
		}
	}
	beaten := map[string][]*wire.Attempt{}
	var worst string
	for _, attempt := range h.ended(wire.Outcome_OUTCOME_STOPPED) {
		if worker := attempt.GetWorker(); !attempt.GetBackup() && rescued[task{attempt.GetPhase(), attempt.GetTask()}] {
			if beaten[worker] = append(beaten[worker], attempt); len(beaten[worker]) > len(beaten[worst]) {
				worst = worker
			}
		}
	}
	if worst == "" {
		return nil
	}
	return found(SlowWorker, fmt.Sprintf("Worker %s was slow: it spent %s on %s that a backup finished first.",
		worst, words.Millis(sum(beaten[worst], ranMS)), words.Count(len(beaten[worst]), "task")), slowWorkerAdvice)
}
