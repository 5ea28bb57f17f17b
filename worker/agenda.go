package worker

import (
	"context"
	"sync"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/nudge"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/exchange"
	"github.com/raftmr/raftmr/worker/internal/job"
	"github.com/raftmr/raftmr/worker/internal/tasklog"
)

// agenda is everything that a worker holds for one cluster. Orders add to it
// and take from it, slots work through it, and reports describe it.
type agenda struct {
	site    *job.Site
	figures *Figures
	// news asks for a report, and change tells a drain to look again.
	news, change chan struct{}
	// closing counts forgotten jobs whose files are still being deleted.
	closing sync.WaitGroup

	mu sync.Mutex
	// work wakes a slot.
	work     sync.Cond
	jobs     map[id.Job]*keptJob
	attempts map[key]*held
	// queue is in the leader's order. It may have attempts that no longer wait.
	queue   []*held
	waiting int
	// running has the attempts that are in a slot or syncing, dropped ones included.
	running map[*held]struct{}
	// unsent has the ended attempts that this stream hasn't reported.
	unsent []*held
	// flush sends results that were kept back for company.
	flush *time.Timer
	// draining and diskFull each hold a reason to take no tasks, or nothing.
	draining, diskFull string
	closed             bool
}

type key struct {
	job     id.Job
	attempt id.Attempt
}

func keyOf(r wire.AttemptNamer) key { return key{id.Job(r.GetJob()), id.Attempt(r.GetAttempt())} }

type keptJob struct {
	*job.Job
	// users counts the job's running attempts.
	users sync.WaitGroup
	// hasOutput means that reducers may come for something.
	hasOutput bool
}

// held is an attempt from its assignment until the leader drops it.
type held struct {
	assignment *wire.Assignment
	job        *keptJob
	// attempt is set while it runs, and result once it has ended.
	attempt *job.Attempt
	result  *wire.Result
	// announced means that this stream has reported its start.
	announced bool
	dropped   bool
}

func (h *held) waits() bool { return h.attempt == nil && h.result == nil && !h.dropped }

func newAgenda(site *job.Site, figures *Figures) *agenda {
	a := &agenda{
		site: site, figures: figures, news: make(chan struct{}, 1), change: make(chan struct{}, 1),
		jobs: map[id.Job]*keptJob{}, attempts: map[key]*held{}, running: map[*held]struct{}{},
	}
	a.work.L = &a.mu
	a.flush = time.AfterFunc(batchDelay, func() { nudge.Send(a.news) })
	return a
}

// unlock ends a change.
func (a *agenda) unlock() {
	a.figures.Running.Store(int64(len(a.running)))
	a.figures.Waiting.Store(int64(a.waiting))
	a.figures.Paused.Store(a.paused() != "")
	if a.draining != "" {
		nudge.Send(a.change)
	}
	a.mu.Unlock()
}

// next waits for an attempt to run, and returns nil once the agenda is closed.
func (a *agenda) next(ctx context.Context) *held {
	a.mu.Lock()
	defer a.unlock()
	for !a.closed {
		if len(a.queue) == 0 {
			a.work.Wait()
			continue
		}
		h := a.queue[0]
		a.queue[0], a.queue = nil, a.queue[1:]
		if h.waits() {
			a.waiting--
			h.attempt = job.NewAttempt(ctx, h.assignment)
			h.job.users.Add(1)
			a.running[h] = struct{}{}
			return h
		}
	}
	return nil
}

// finish ends a running attempt.
func (a *agenda) finish(h *held, result *wire.Result) {
	defer h.job.users.Done()
	a.mu.Lock()
	delete(a.running, h)
	h.attempt = nil
	wanted := !h.dropped
	if wanted {
		h.job.hasOutput = h.job.hasOutput || len(result.GetDigest()) > 0
		a.record(h, result)
	}
	a.unlock()
	if !wanted && len(result.GetDigest()) > 0 {
		h.job.Shelf().Discard(id.Attempt(result.GetAttempt()))
	}
}

// close stops every attempt, and waits until every job's files are gone.
func (a *agenda) close() {
	a.mu.Lock()
	a.closed = true
	for name := range a.jobs {
		a.forget(name)
	}
	a.work.Broadcast()
	a.unlock()
	a.closing.Wait()
}

func (a *agenda) shelf(name id.Job) (exchange.Shelf, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if j := a.jobs[name]; j != nil {
		return j.Shelf(), true
	}
	return "", false
}

func (a *agenda) liveLog(k key) *tasklog.Log {
	a.mu.Lock()
	defer a.mu.Unlock()
	for h := range a.running {
		if keyOf(h.assignment) == k {
			return &h.attempt.Log
		}
	}
	return nil
}

// watch tells the running attempts that time has passed.
func (a *agenda) watch(elapsed time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for h := range a.running {
		h.attempt.Watch(elapsed)
	}
}
