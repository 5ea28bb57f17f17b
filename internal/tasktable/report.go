package tasktable

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/wire"
)

// resultBytesPerReport is where a report stops taking results. With one more
// result of the largest size it is still well under 1 MiB.
const resultBytesPerReport = 256 << 10

// A queue has run low once three quarters of it have finished. The input of queued attempts is
// fetched in advance, so a queue of those is low as soon as it has fewer than minFetching.
const (
	finishedPerWaiting = 3
	minFetching        = 8
)

// end gives an attempt a result that the table made, in place of one from the attempt's code.
func (t *Table) end(a *Attempt, outcome wire.Outcome, message string) {
	result := &wire.Result{Job: a.GetJob(), Attempt: a.GetAttempt(), Outcome: outcome, Message: message}
	if a.execution != nil {
		// The table ends an attempt that has started only for lack of progress.
		result.RanMs, result.TimedOut = a.execution.Age().Milliseconds(), outcome == wire.Outcome_OUTCOME_SYSTEM_ERROR
	}
	t.record(a, result)
}

// record keeps an attempt's result and asks for a report. While enough attempts are queued
// to keep the slots busy, a success waits for the next tick, to share a log entry with others.
func (t *Table) record(a *Attempt, result *wire.Result) {
	a.result = result
	t.unsent = append(t.unsent, a)
	low := len(t.unsent) >= finishedPerWaiting*t.waiting || len(a.GetReads()) > 0 && t.waiting < minFetching
	if result.GetOutcome() != wire.Outcome_OUTCOME_SUCCEEDED || !a.GetKind().TakesSlot() || low {
		t.host.Notify()
	}
}

// Hello returns the first report of a connection, which has the whole table.
func (t *Table) Hello(info *wire.WorkerInfo) *wire.Report {
	hello := &wire.Hello{Worker: info}
	for _, name := range t.Jobs() {
		hello.Jobs = append(hello.Jobs, string(name))
	}
	t.unsent = nil
	for _, k := range slices.SortedFunc(maps.Keys(t.attempts), key.compare) {
		a := t.attempts[k]
		hello.Attempts = append(hello.Attempts, &wire.AttemptRef{Job: a.GetJob(), Attempt: a.GetAttempt()})
		if a.announced = false; a.result != nil {
			t.unsent = append(t.unsent, a)
		}
	}
	report, _ := t.Report(true)
	report.Hello = hello
	return report
}

// Report returns what has changed since the last report, and whether anything has.
// It leaves out the start of an attempt that has already ended, because the result
// says how long it ran.
func (t *Table) Report(withProgress bool) (report *wire.Report, news bool) {
	report = &wire.Report{Paused: t.Paused(), Scratch: t.disk.Scratch}
	for _, a := range t.running {
		report.Stuck = report.Stuck || a.stalled || a.abandoned
		if a.dropped || a.abandoned {
			continue
		}
		if !a.announced {
			a.announced = true
			report.Started = append(report.Started, &wire.Started{Job: a.GetJob(), Attempt: a.GetAttempt(), AgoMs: a.execution.Age().Milliseconds()})
		}
		if withProgress {
			report.Progress = append(report.Progress, a.progress())
		}
	}
	taken := 0
	for size := 0; taken < len(t.unsent) && size < resultBytesPerReport; taken++ {
		if a := t.unsent[taken]; !a.dropped {
			report.Results = append(report.Results, a.result)
			size += proto.Size(a.result)
		}
	}
	if t.unsent = t.unsent[taken:]; len(t.unsent) > 0 {
		t.host.Notify()
	} else {
		t.unsent = nil
	}
	news = len(report.Started)+len(report.Results)+len(report.Progress) > 0 || report.Paused != t.reportedPause
	t.reportedPause = report.Paused
	return report, news
}

func (a *Attempt) progress() *wire.Progress {
	progress := &wire.Progress{Job: a.GetJob(), Attempt: a.GetAttempt()}
	if a.execution.Progress(progress); a.stalled {
		progress.Stalled = a.step
	}
	return progress
}
