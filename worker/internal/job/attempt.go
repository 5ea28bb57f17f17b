package job

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/tasktable"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/progress"
	"github.com/raftmr/raftmr/worker/internal/tasklog"
)

// Attempt is one assignment while it runs. It is safe for concurrent use.
type Attempt struct {
	// Log is what its task process has printed.
	Log tasklog.Log
	// Profile is its CPU profile, if the job asks for one. It may be read once Job.Run has returned.
	Profile []byte

	assignment  *wire.Assignment
	onlyStoring func()
	began       time.Time
	ctx         context.Context
	// abort stops it. A cause, if given, outranks the errors that stopping brings.
	abort   context.CancelCauseFunc
	tracker progress.Tracker
	// size is as in wire.Progress.
	size atomic.Int64

	mu       sync.Mutex
	fraction float64
	status   string
	timeout  time.Duration
	// inJobCode is set while the attempt waits for its task process.
	inJobCode bool
	// waiting is set while it waits for the leader, or for something that has a deadline of its own.
	waiting atomic.Bool
}

var _ tasktable.Execution = (*Attempt)(nil)

// NewAttempt starts an assignment's clock. The attempt calls onlyStoring if
// there comes a point when all that is left is to wait for storage.
func NewAttempt(assignment *wire.Assignment, onlyStoring func()) *Attempt {
	a := &Attempt{assignment: assignment, onlyStoring: onlyStoring, began: time.Now()}
	a.ctx, a.abort = context.WithCancelCause(context.Background())
	return a
}

func (a *Attempt) id() id.Attempt { return id.Attempt(a.assignment.GetAttempt()) }

// Stop kills the attempt's process and calls off its I/O. It doesn't wait.
func (a *Attempt) Stop() { a.abort(errStopped) }

// Age is the time since it started.
func (a *Attempt) Age() time.Duration { return time.Since(a.began) }

// Step marks a step that the worker takes for the attempt, until end is called.
func (a *Attempt) Step(step string) (end func()) { return a.tracker.Begin(step) }

// Progress gives the task's own account of how far it is.
func (a *Attempt) Progress(progress *wire.Progress) {
	a.mu.Lock()
	defer a.mu.Unlock()
	progress.Fraction, progress.Status, progress.SizeBytes = a.fraction, a.status, a.size.Load()
}

func (a *Attempt) setProgress(fraction float64, status string) {
	a.tracker.Advance()
	a.mu.Lock()
	defer a.mu.Unlock()
	if fraction >= 0 { // and so not NaN
		a.fraction = min(fraction, 1)
	}
	a.status = clip.Text(status, maxStatusBytes)
}

func (a *Attempt) setTimeout(timeout time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timeout = timeout
}

func (a *Attempt) setInJobCode(inJobCode bool) {
	a.tracker.Advance()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.inJobCode = inJobCode
}

// awaitLeader counts the time until done as progress. Without a leader no job
// advances and every client says so, and a change of leader must cost no work.
func (a *Attempt) awaitLeader() (done func()) { return a.waitWithDeadline() }

// waitWithDeadline counts the time until done as progress.
func (a *Attempt) waitWithDeadline() (done func()) {
	a.waiting.Store(true)
	return func() { a.waiting.Store(false) }
}

// Activity holds the worker to account for any time that is not the job's code's.
func (a *Attempt) Activity() tasktable.Activity {
	a.mu.Lock()
	defer a.mu.Unlock()
	advanced, step := a.tracker.Take()
	if step == "" && !a.inJobCode {
		step = "working with the job's files"
	}
	return tasktable.Activity{Advanced: advanced || a.waiting.Load(), Step: step, Timeout: a.timeout}
}
