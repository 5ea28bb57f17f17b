package worker

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/nudge"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// resultBytesPerReport is where a report stops taking results. With one more
	// result of the largest size it is still well under 1 MiB.
	resultBytesPerReport = 256 << 10
	// batchDelay is the longest that a success waits for others, which it does
	// only while the slots have plenty to go on with.
	batchDelay = 40 * time.Millisecond
)

// record keeps an attempt's result and has it reported.
func (a *agenda) record(h *held, result *wire.Result) {
	h.result = result
	a.unsent = append(a.unsent, h)
	switch {
	case result.GetOutcome() != wire.Outcome_OUTCOME_SUCCEEDED || len(a.unsent) >= a.waiting:
		nudge.Send(a.news)
	case len(a.unsent) == 1:
		a.flush.Reset(batchDelay)
	}
}

// hello begins a stream, on which nothing has been reported yet.
func (a *agenda) hello(info *wire.WorkerInfo) *wire.Report {
	a.mu.Lock()
	defer a.mu.Unlock()
	hello := &wire.Hello{Worker: info}
	for name := range a.jobs {
		hello.Jobs = append(hello.Jobs, string(name))
	}
	a.unsent = nil
	for k, h := range a.attempts {
		hello.Attempts = append(hello.Attempts, &wire.AttemptRef{Job: string(k.job), Attempt: uint32(k.attempt)})
		h.announced = false
		if h.result != nil {
			a.unsent = append(a.unsent, h)
		}
	}
	report := a.changes(true)
	report.Hello = hello
	return report
}

// report returns what has changed since the last one, which may be nothing.
func (a *agenda) report(withProgress bool) *wire.Report {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.changes(withProgress)
}

// changes leaves out the start of an attempt that has already ended: its
// result says how long it ran.
func (a *agenda) changes(withProgress bool) *wire.Report {
	report := &wire.Report{Paused: a.paused()}
	for h := range a.running {
		if h.dropped {
			continue
		}
		job, attempt := h.assignment.GetJob(), h.assignment.GetAttempt()
		if !h.announced {
			h.announced = true
			report.Started = append(report.Started, &wire.Started{Job: job, Attempt: attempt, AgoMs: h.attempt.Age().Milliseconds()})
		}
		if withProgress {
			fraction, status := h.attempt.Progress()
			report.Progress = append(report.Progress, &wire.Progress{Job: job, Attempt: attempt, Fraction: fraction, Status: status})
		}
	}
	taken := 0
	for size := 0; taken < len(a.unsent) && size < resultBytesPerReport; taken++ {
		if h := a.unsent[taken]; !h.dropped {
			report.Results = append(report.Results, h.result)
			size += proto.Size(h.result)
		}
	}
	a.flush.Stop()
	if a.unsent = a.unsent[taken:]; len(a.unsent) > 0 {
		nudge.Send(a.news)
	} else {
		a.unsent = nil
	}
	return report
}
