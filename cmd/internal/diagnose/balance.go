package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/wire"
)

// skew finds a partition, or a key, that holds far more than its share.
func (h history) skew() []Finding {
	top, others := largest(h.reduces)
	stats := top.GetStats()
	if bytesIn(top) == 0 || bytesIn(top) < notableBytes && stats.GetSpills() == 0 && ranMS(top) < notableMS {
		return nil
	}
	oneKey := 2*stats.GetHotKeyBytes() >= bytesIn(top)
	key := fmt.Sprintf("%.60q", stats.GetHotKey())
	var problem string
	switch {
	case len(h.reduces) > 1 && bytesIn(top) >= outlier*others:
		problem = fmt.Sprintf("Partition %d is skewed: it holds %s and took %s, while the others average %s.",
			top.GetTask(), words.Bytes(bytesIn(top)), words.Millis(ranMS(top)), words.Bytes(others))
	case h.job.GetReduces().GetTotal() == 1 && oneKey:
		problem = fmt.Sprintf("The keys are skewed: the only partition holds %s and took %s.", words.Bytes(bytesIn(top)), words.Millis(ranMS(top)))
	default:
		return nil
	}
	if stats.GetHotKeyBytes() > 0 {
		problem += fmt.Sprintf(" Its hottest key, %s, is %d%% of it.", key, min(100, 100*stats.GetHotKeyBytes()/bytesIn(top)))
	}
	if oneKey {
		return []Finding{{Skew, problem, "One key always goes to one reducer. Shrink its values with a combiner (--combiner), or spread it over several keys and merge those in a second job."}}
	}
	return []Finding{{Skew, problem, "Many keys share that partition. Raise --reducers, or partition on more of the key (--partition-fields)."}}
}

// unsplit finds a map that had to read a large file alone. The plan's notes
// name the file.
func (h history) unsplit() []Finding {
	top, others := largest(h.maps)
	if ranMS(top) < notableMS {
		return nil
	}
	var problem string
	switch {
	case len(h.maps) > 1 && bytesIn(top) >= max(notableBytes, outlier*others):
		problem = fmt.Sprintf("Map %d read %s alone, in %s, while the others average %s.", top.GetTask(), words.Bytes(bytesIn(top)), words.Millis(ranMS(top)), words.Bytes(others))
	case h.job.GetMaps().GetTotal() == 1 && len(h.job.GetPlan().GetNotes()) > 0:
		problem = fmt.Sprintf("One map read all %s alone, in %s.", words.Bytes(bytesIn(top)), words.Millis(ranMS(top)))
	default:
		return nil
	}
	if len(h.job.GetPlan().GetNotes()) == 0 {
		return []Finding{{Unsplit, problem, "Lower --split-size, and leave out --no-split if the job allows it."}}
	}
	return []Finding{{Unsplit, problem + " Its file can't be split.", "Store it uncompressed or as many smaller files; for a CSV file, give --header."}}
}

// oneReducer finds a lone reducer that took most of the job's time.
func (h history) oneReducer() []Finding {
	if h.job.GetReduces().GetTotal() != 1 || len(h.reduces) != 1 || len(h.skew()) > 0 {
		return nil
	}
	only := h.reduces[0]
	if ranMS(only) < notableMS || bytesIn(only) < notableBytes || 2*ranMS(only) < only.GetEndedMs()-h.job.GetStartedMs() {
		return nil
	}
	return []Finding{{OneReducer, fmt.Sprintf("One reducer took %s over all %s, which is most of the job's time.", words.Millis(ranMS(only)), words.Bytes(bytesIn(only))),
		"Unless it has to see every key, pass --reducers auto."}}
}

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
			if slower >= outlier {
				return []Finding{{SlowWorker, fmt.Sprintf("Worker %s is slow: its %s took %.1f times as long per byte as the other workers'.",
					worker, words.Count(len(own), own[0].GetPhase().Word()), slower), slowWorkerAdvice}}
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
	return []Finding{{SlowWorker, fmt.Sprintf("Worker %s is slow: it spent %s on %s that a backup finished first.",
		worst, words.Millis(sum(beaten[worst], ranMS)), words.Count(len(beaten[worst]), "task")), slowWorkerAdvice}}
}
