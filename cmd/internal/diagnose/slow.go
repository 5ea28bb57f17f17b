package diagnose

// A task may be slow because of its worker or because of its input. A worker is
// blamed only on evidence that rules the input out. Otherwise the task is named.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const slowWorkerAdvice = "Check that machine's load and disk, or start its worker with fewer --slots."

// pace is what a typical task of some set takes.
type pace struct {
	ms        int64
	msPerByte float64
}

func msPerByte(attempt *wire.Attempt) float64 {
	return float64(max(1, ranMS(attempt))) / float64(max(1, bytesIn(attempt)))
}

func paceOf(attempts []*wire.Attempt) pace {
	return pace{max(1, median(attempts, ranMS)), median(attempts, msPerByte)}
}

// exceededBy reports whether an attempt took far longer, and not just because it had more to read.
func (p pace) exceededBy(attempt *wire.Attempt) bool {
	return ranMS(attempt) >= outlier*p.ms && msPerByte(attempt) >= outlier*p.msPerByte
}

func only(attempts []*wire.Attempt, keep func(*wire.Attempt) bool) []*wire.Attempt {
	return slices.DeleteFunc(slices.Clone(attempts), func(attempt *wire.Attempt) bool { return !keep(attempt) })
}

func byWorker(attempts []*wire.Attempt) map[string][]*wire.Attempt {
	grouped := map[string][]*wire.Attempt{}
	for _, attempt := range attempts {
		grouped[attempt.GetWorker()] = append(grouped[attempt.GetWorker()], attempt)
	}
	return grouped
}

// firstEndMS is when the first of some attempts ended.
func firstEndMS(attempts []*wire.Attempt) int64 {
	return slices.MinFunc(attempts, func(a, b *wire.Attempt) int { return cmp.Compare(a.GetEndedMs(), b.GetEndedMs()) }).GetEndedMs()
}

// slowWorker finds a worker on which nearly every task was slow, while few were elsewhere.
func (h stageHistory) slowWorker() []Finding {
	grouped := byWorker(h.winners)
	if len(grouped) < 2 {
		return nil
	}
	worker := slices.MaxFunc(slices.Sorted(maps.Keys(grouped)), func(a, b string) int { return cmp.Compare(median(grouped[a], ranMS), median(grouped[b], ranMS)) })
	own, others := grouped[worker], only(h.winners, func(winner *wire.Attempt) bool { return winner.GetWorker() != worker })
	if sum(own, ranMS) < notableMS || median(own, ranMS) < outlier*median(others, ranMS) {
		return nil
	}
	usual := paceOf(others)
	slow := only(own, usual.exceededBy)
	if len(slow) < 2 || 4*len(slow) < 3*len(own) || 4*len(only(others, usual.exceededBy)) > len(others) {
		return nil
	}
	// Tasks that began together may be the splits of one slow file.
	if firstEnd := firstEndMS(slow); !slices.ContainsFunc(slow, func(winner *wire.Attempt) bool { return winner.GetEndedMs()-ranMS(winner)/2 > firstEnd }) {
		return nil
	}
	return found(SlowWorker, fmt.Sprintf("Worker %s is slow: its %s typically took %.1f times as long per byte as the other workers'.",
		worker, h.tasks(len(own)), paceOf(own).msPerByte/usual.msPerByte), slowWorkerAdvice)
}

// tasks counts some of the stage's tasks, as in "3 map tasks".
func (h stageHistory) tasks(n int) string {
	if h.job.IsSimple() {
		return words.Count(n, h.stage.GetName()+" task")
	}
	return words.Count(n, "task") + " of " + h.stageName()
}

// outrun finds attempts whose tasks a backup did far faster on another worker.
func (h stageHistory) outrun() []Finding {
	beaten := only(h.own, func(attempt *wire.Attempt) bool {
		if attempt.GetOutcome() != wire.Outcome_OUTCOME_STOPPED || attempt.GetBackup() || !tookLong(attempt) {
			return false
		}
		winner := h.winner(attempt.GetTask())
		return winner.GetBackup() && ranMS(attempt) >= outlier*ranMS(winner)
	})
	if len(beaten) == 0 {
		return nil
	}
	first := beaten[0]
	if worker := first.GetWorker(); len(beaten) > 1 && len(byWorker(beaten)) == 1 {
		return found(SlowWorker, fmt.Sprintf("Worker %s was slow: it spent %s on %s that backups did much faster elsewhere.",
			worker, words.Millis(sum(beaten, ranMS)), h.tasks(len(beaten))), slowWorkerAdvice)
	}
	return []Finding{{
		Kind: SlowTask, Attempt: id.Attempt(first.GetId()),
		Problem: fmt.Sprintf("%s ran for %s on worker %s, until a backup did it in %s.",
			h.taskName(first.GetTask()), words.Millis(ranMS(first)), first.GetWorker(), words.Millis(ranMS(h.winner(first.GetTask())))),
		Advice: "Its input was not the cause. That attempt may have waited for something, such as a lock, a server or its worker's disk.",
	}}
}

// slowTask finds one of a few tasks that took far longer than the rest, for a notable part of the job's time.
func (h stageHistory) slowTask() []Finding {
	if len(h.winners) < 2 {
		return nil
	}
	slowest := slices.MaxFunc(h.winners, func(a, b *wire.Attempt) int { return cmp.Compare(ranMS(a), ranMS(b)) })
	if !tookLong(slowest) || 10*ranMS(slowest) < h.elapsedMS() {
		return nil
	}
	if hot, skewed := h.hotPartition(); skewed && hot.reader == slowest {
		return nil
	}
	usual := paceOf(only(h.winners, func(winner *wire.Attempt) bool { return winner != slowest }))
	// A task with under leastSkewBytes is not slow for its size, however small the others are.
	isSlow := func(winner *wire.Attempt) bool {
		return ranMS(winner) >= max(outlier*usual.ms, usual.ms+notableMS) && (bytesIn(winner) < leastSkewBytes || usual.exceededBy(winner))
	}
	if !isSlow(slowest) || h.onlyWarmingUp(slowest, isSlow) {
		return nil
	}
	problem := fmt.Sprintf("%s took %s to process %s%s, while most of the others took about %s.",
		h.taskName(slowest.GetTask()), words.Millis(ranMS(slowest)), words.Bytes(bytesIn(slowest)), fromInput(slowest), words.Millis(usual.ms))
	if more := len(only(h.winners, isSlow)) - 1; more > 0 {
		problem += fmt.Sprintf(" %s also took far longer.", words.Count(more, "other task"))
	}
	return []Finding{{
		Kind: SlowTask, Problem: problem, Attempt: id.Attempt(slowest.GetId()),
		Advice: "Its size doesn't explain that. Look for records in its input that are costly, or for something that it waited for.",
	}}
}

// onlyWarmingUp reports whether a slow task was among the stage's first, and all of
// those were slow. That is how it looks when each process loads something once.
func (h stageHistory) onlyWarmingUp(slow *wire.Attempt, isSlow func(*wire.Attempt) bool) bool {
	firstEnd := firstEndMS(h.winners)
	first := only(h.winners, func(winner *wire.Attempt) bool { return winner.GetStartedMs() < firstEnd })
	return slices.Contains(first, slow) && len(only(first, isSlow)) == len(first)
}
