// Package check judges what a round left behind. Each checker is a function of
// the evidence alone, and a planted bug shows that it can fail.
package check

import (
	"fmt"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// Checker names a kind of violation.
type Checker string

// The checkers. The last five are judged while the cluster still runs.
const (
	Linearizable Checker = "linearizable"
	Durable      Checker = "durable"
	OneWinner    Checker = "one-winner"
	NoRework     Checker = "no-rework"
	Outcome      Checker = "outcome"
	Oracle       Checker = "oracle"
	ExactlyOnce  Checker = "exactly-once"
	Reuse        Checker = "reuse"
	Atomic       Checker = "atomic"
	Replicas     Checker = "replicas"
	OnTime       Checker = "on-time"
	After        Checker = "after"
	Elections    Checker = "elections"
	Bounded      Checker = "bounded"
	Liveness     Checker = "liveness"
	Leftovers    Checker = "leftovers"
	Crashes      Checker = "crashes"
)

// Violation is a broken promise.
type Violation struct {
	Checker Checker
	Detail  string
}

func (v Violation) String() string { return fmt.Sprintf("%s: %s", v.Checker, v.Detail) }

// Evidence is a finished round.
type Evidence struct {
	*workload.Record
	// Finals are the cluster's jobs, by name.
	Finals map[string][]workload.Final
	// Outputs holds each output as it is in the end. The runs of a series hold their own.
	Outputs map[string]workload.Files
	// Journal is what tasks wrote as they began.
	Journal string
	// Harms are the faults that may have destroyed work, and Nodes gives the
	// name of the node on which each worker ran.
	Harms []Harm
	Nodes map[id.Worker]string
	// ShortLimits means that the build's time limits are so short that a busy
	// machine can reach them, and so cause rework with no fault.
	ShortLimits bool
	// ClocksSkewed means that the times in the log can't be compared.
	ClocksSkewed bool
	// Picture is the file in which to draw a history that is not linearizable.
	Picture string
}

type report []Violation

func (r *report) add(checker Checker, format string, args ...any) {
	*r = append(*r, Violation{checker, fmt.Sprintf(format, args...)})
}

// Jobs runs every checker of jobs and their outputs.
func Jobs(e Evidence) []Violation {
	var r report
	r.linearizable(e)
	r.durable(e)
	r.atomic(e)
	for _, job := range e.Jobs {
		for _, final := range e.Finals[job.Name] {
			r.outcome(e, job, final.Status)
			r.oneWinner(job, final)
			r.onTime(e, job, final)
			r.after(e, job, final.Status)
			if !e.ShortLimits && job.Kind != workload.Doomed {
				r.noRework(e, job, final)
			}
			if succeeded(final.Status) && job.Run == 0 {
				r = append(r, output(job, e.Outputs[job.Output], final.Status.GetCounters(), true)...)
			}
		}
	}
	for _, s := range e.Series {
		r.series(s)
	}
	return r
}

func succeeded(status *wire.JobStatus) bool {
	return status.GetState() == wire.JobState_JOB_STATE_SUCCEEDED
}
