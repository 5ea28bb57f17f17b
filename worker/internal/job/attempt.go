package job

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/pulse"
	"github.com/raftmr/raftmr/worker/internal/tasklog"
)

// Attempt is one assignment while it runs. It is safe for concurrent use.
type Attempt struct {
	// Log is what its task process has printed.
	Log tasklog.Log

	assignment *wire.Assignment
	began      time.Time
	ctx        context.Context
	// abort stops it. A cause, if given, outranks the errors that stopping brings.
	abort context.CancelCauseFunc
	pulse pulse.Pulse
	// onlyStoring is Run's argument.
	onlyStoring func()

	mu       sync.Mutex
	fraction float64
	status   string
	// timeout is 0 except while the attempt waits on the job's code.
	timeout, still time.Duration
}

// NewAttempt starts an assignment's clock.
func NewAttempt(ctx context.Context, assignment *wire.Assignment) *Attempt {
	a := &Attempt{assignment: assignment, began: time.Now()}
	a.ctx, a.abort = context.WithCancelCause(ctx)
	return a
}

func (a *Attempt) id() id.Attempt { return id.Attempt(a.assignment.GetAttempt()) }

// Stop kills the attempt's process and calls off its I/O. It doesn't wait.
func (a *Attempt) Stop() { a.abort(nil) }

// Age is the time since it started.
func (a *Attempt) Age() time.Duration { return time.Since(a.began) }

// Progress is the task's own account of how far it is, fit for a report.
func (a *Attempt) Progress() (fraction float64, status string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.fraction, a.status
}

func (a *Attempt) setProgress(fraction float64, status string) {
	a.pulse.Beat()
	a.mu.Lock()
	defer a.mu.Unlock()
	if fraction >= 0 { // and so not NaN
		a.fraction = min(fraction, 1)
	}
	a.status = clip(status, maxStatusBytes)
}

func (a *Attempt) setTimeout(timeout time.Duration) {
	a.pulse.Beat()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.timeout = timeout
}

// Watch tells the attempt that time has passed, and fails it if too much has
// without progress.
func (a *Attempt) Watch(elapsed time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.still += elapsed; a.pulse.Felt() || a.timeout == 0 {
		a.still = 0
	} else if a.still >= a.timeout {
		a.abort(ownFault(fmt.Errorf("the task made no progress for %v and was killed; have it report progress, or raise --task-timeout", a.timeout)))
	}
}
