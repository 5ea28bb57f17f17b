// Package tasktable is a worker's record of its jobs and attempts. The leader's
// orders add and remove attempts. The table decides when each attempt starts and
// when it has run out of time, and it writes the worker's reports.
//
// The table keeps an attempt, with its result, until the leader drops it. It never
// depends on an attempt's code returning. An attempt that is hung in a system call
// loses its slot, and the table gives it a result.
//
// It has no clock, randomness or I/O of its own, so the simulation runs the
// same table as a real worker. It is not safe for concurrent use.
package tasktable

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Host does what the table decides. No method of a Host, a Job or an Execution
// may block, or call the table before it returns.
type Host interface {
	// OpenJob prepares for a job's attempts.
	OpenJob(spec *wire.JobSpec) Job
	// Notify says that Report has something to return that should not wait. The host also calls Report at every tick.
	Notify()
}

// Job is what the host keeps for one job.
type Job interface {
	// Start begins an attempt. The host calls Table.Finish when it returns.
	Start(attempt *Attempt) Execution
	// Discard deletes an attempt's stage output, which nobody wants.
	Discard(attempt id.Attempt)
	// Close ends the job's processes and deletes its files. It may be called
	// again, if an attempt that was hung returns later.
	Close()
}

// Execution is an attempt that has been started.
type Execution interface {
	// Stop kills the attempt's process and cancels its I/O. The result is then
	// OUTCOME_STOPPED, with a message that says only how far the task had got.
	Stop()
	// Age is the time since it started.
	Age() time.Duration
	// Activity says what it has been doing since the last call.
	Activity() Activity
	// Progress fills in the fraction, status and size.
	Progress(*wire.Progress)
}

// Table is everything that a worker holds for one cluster.
type Table struct {
	host   Host
	worker *wire.WorkerInfo

	jobs     map[id.Job]*job
	attempts map[key]*Attempt
	// queue is in the leader's order. It may have attempts that no longer wait.
	queue   []*Attempt
	waiting int
	// running has the attempts whose code has not returned, dropped ones included.
	running []*Attempt
	// used is the cost of the attempts whose place is inSlot, and storing counts those whose place is storing.
	used    wire.Resources
	storing int64
	// unsent has the attempts whose results have not been reported on this connection.
	unsent []*Attempt

	draining bool
	disk     Disk
	// diskSilence is the time since the last SetDisk.
	diskSilence time.Duration
	// reportedPause is the value of Paused in the last report.
	reportedPause string
}

type key struct {
	job     id.Job
	attempt id.Attempt
}

func keyOf(r wire.AttemptNamer) key { return key{id.Job(r.GetJob()), id.Attempt(r.GetAttempt())} }

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.job, other.job), cmp.Compare(k.attempt, other.attempt))
}

type job struct {
	Job
	// users counts the job's running attempts, less those that were abandoned.
	users int
	// outputs lists, by stage, the attempts whose output other tasks may fetch.
	outputs   map[id.Stage][]id.Attempt
	forgotten bool
}

// Attempt is an assignment, from its arrival until the leader drops it.
type Attempt struct {
	*wire.Assignment
	job *job
	// execution is set once it has started, and result once it has ended.
	execution Execution
	result    *wire.Result
	place     place
	// announced means that the attempt's start has been reported on this connection.
	announced bool
	dropped   bool
	health
}

// place is the share of the worker's capacity that a running attempt has.
type place uint8

const (
	nowhere place = iota
	inSlot
	// storing is for an attempt that only waits for its output to be stored.
	// Each slot may have one of those beside the task that it runs.
	storing
)

func (a *Attempt) waits() bool { return a.execution == nil && a.result == nil && !a.dropped }

// New returns an empty table for a worker. It runs only as many compute tasks at
// once as fit that worker's slots, cores and memory.
func New(host Host, worker *wire.WorkerInfo) *Table {
	return &Table{host: host, worker: worker, jobs: map[id.Job]*job{}, attempts: map[key]*Attempt{}}
}

// fillSlots starts waiting attempts for as long as there is room. It keeps their
// order, so that small tasks can't keep a large one waiting.
func (t *Table) fillSlots() {
	for len(t.queue) > 0 {
		a := t.queue[0]
		if a.waits() && !t.hasRoom(a) {
			return
		}
		if t.queue[0], t.queue = nil, t.queue[1:]; a.waits() {
			t.move(a, inSlot)
			t.start(a)
		}
	}
}

func (t *Table) hasRoom(a *Attempt) bool {
	capacity := t.worker.Capacity()
	return t.used.Plus(t.worker.Cost(a.GetNeeds())).Within(capacity) && t.used.Slots+t.storing < 2*capacity.Slots
}

func (t *Table) start(a *Attempt) {
	t.waiting--
	a.job.users++
	t.running = append(t.running, a)
	a.execution = a.job.Start(a)
}

func (t *Table) move(a *Attempt, to place) {
	t.count(a, -1)
	a.place = to
	t.count(a, +1)
}

func (t *Table) count(a *Attempt, sign int) {
	switch a.place {
	case inSlot:
		t.used = t.used.Plus(t.worker.Cost(a.GetNeeds()).Times(sign))
	case storing:
		t.storing += int64(sign)
	}
}

// OnlyStoring frees the slot of an attempt whose code is done, so that the slot
// doesn't idle while the output is synced.
func (t *Table) OnlyStoring(a *Attempt) {
	if a.place == inSlot {
		t.move(a, storing)
		t.fillSlots()
	}
}

// Finish takes the result of an attempt whose code has returned.
func (t *Table) Finish(a *Attempt, result *wire.Result) {
	t.running = slices.DeleteFunc(t.running, func(other *Attempt) bool { return other == a })
	hasOutput := result.LeftOutput()
	switch {
	case a.dropped || a.abandoned:
		if hasOutput {
			a.job.Discard(id.Attempt(a.GetAttempt()))
		}
	case a.timeout != nil && result.GetOutcome() == wire.Outcome_OUTCOME_STOPPED:
		t.end(a, a.timeout.outcome, a.timeout.message+result.GetMessage())
	default:
		if stage := id.Stage(a.GetStage()); hasOutput {
			a.job.outputs[stage] = append(a.job.outputs[stage], id.Attempt(a.GetAttempt()))
		}
		t.record(a, result)
	}
	t.release(a)
}

// release gives up an attempt's place, and its use of its job's files.
func (t *Table) release(a *Attempt) {
	if !a.abandoned {
		a.job.users--
	}
	if a.job.forgotten && a.job.users == 0 {
		a.job.Close()
	}
	t.move(a, nowhere)
	t.fillSlots()
}

// Job returns nil for a job of which the worker keeps nothing.
func (t *Table) Job(name id.Job) Job {
	if j := t.jobs[name]; j != nil {
		return j.Job
	}
	return nil
}

// Jobs returns the ids of the jobs that it keeps, in order.
func (t *Table) Jobs() []id.Job { return slices.Sorted(maps.Keys(t.jobs)) }

// Execution returns nil for an attempt that is not running.
func (t *Table) Execution(ref wire.AttemptNamer) Execution {
	if at := slices.IndexFunc(t.running, func(a *Attempt) bool { return keyOf(a) == keyOf(ref) }); at >= 0 {
		return t.running[at].execution
	}
	return nil
}

// Running counts the attempts that run, less those that were abandoned.
func (t *Table) Running() (count int) {
	for _, a := range t.running {
		if !a.abandoned {
			count++
		}
	}
	return count
}

// Waiting counts the attempts that wait for a slot.
func (t *Table) Waiting() int { return t.waiting }

// HasAttempts reports whether the worker has an attempt or a result that the leader has not dropped.
func (t *Table) HasAttempts() bool { return len(t.attempts) > 0 }
