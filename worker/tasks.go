package worker

import (
	"log/slog"
	"sync"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/notify"
	"github.com/raftmr/raftmr/internal/shuffle/transfer"
	"github.com/raftmr/raftmr/internal/tasktable"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/job"
	"github.com/raftmr/raftmr/worker/internal/tasklog"
)

// closeLimit bounds a stopping worker's wait for attempts and deletions that are hung.
const closeLimit = 10 * time.Second

// tasks connects a task table to real attempts. It guards the table with a lock, and
// gives each attempt a goroutine. Nothing waits for a disk while it holds the lock.
type tasks struct {
	site    *job.Site
	logs    *tasklog.Archive
	metrics *Metrics
	logger  *slog.Logger
	// reportDue asks the session to send a report, and changed tells a drain to look again.
	reportDue, changed chan struct{}
	// background counts running attempts, and deletions of files.
	background sync.WaitGroup

	mu    sync.Mutex
	table *tasktable.Table
}

func (w *worker) newTasks(info *wire.WorkerInfo, site *job.Site) *tasks {
	t := &tasks{site: site, logs: w.logs, metrics: w.Metrics, logger: w.Logger, reportDue: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
	t.table = tasktable.New(t, info)
	return t
}

// with runs f with the lock held.
func (t *tasks) with(f func(*tasktable.Table)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f(t.table)
	t.metrics.Running.Store(int64(t.table.Running()))
	t.metrics.Waiting.Store(int64(t.table.Waiting()))
	t.metrics.Paused.Store(t.table.Paused() != "")
}

// update is like with, for a change that may move the queue or allow a drain to finish.
func (t *tasks) update(f func(*tasktable.Table)) {
	t.with(func(table *tasktable.Table) {
		f(table)
		for kept, assignment := range table.Upcoming(transfer.PrefetchDepth) {
			kept.(tableJob).job.Prefetch(assignment)
		}
	})
	notify.Send(t.changed)
}

func (t *tasks) Notify() { notify.Send(t.reportDue) }

func (t *tasks) OpenJob(spec *wire.JobSpec) tasktable.Job { return tableJob{job.New(t.site, spec), t} }

// job returns nil for a job of which the worker keeps nothing.
func (t *tasks) job(name id.Job) (found *job.Job) {
	t.with(func(table *tasktable.Table) {
		if kept, ok := table.Job(name).(tableJob); ok {
			found = kept.job
		}
	})
	return found
}

// close stops every attempt, and waits until every job's files are gone.
func (t *tasks) close() {
	t.with(func(table *tasktable.Table) {
		for _, name := range table.Jobs() {
			table.Forget(name)
		}
	})
	done := make(chan struct{})
	go func() {
		t.background.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(closeLimit):
		t.logger.Warn("leaving attempts that are hung, most likely in a file system", "waited", closeLimit)
	}
}

// tableJob implements [tasktable.Job].
type tableJob struct {
	job   *job.Job
	tasks *tasks
}

func (k tableJob) Start(entry *tasktable.Attempt) tasktable.Execution {
	t := k.tasks
	attempt := job.NewAttempt(entry.Assignment, func() { t.with(func(table *tasktable.Table) { table.OnlyStoring(entry) }) })
	t.background.Go(func() {
		result := k.job.Run(attempt)
		t.keepLog(attempt, entry.Assignment, result)
		t.update(func(table *tasktable.Table) { table.Finish(entry, result) })
	})
	return attempt
}

func (k tableJob) Discard(attempt id.Attempt) {
	k.tasks.background.Go(func() { k.job.Discard(attempt) })
}

func (k tableJob) Close() { k.tasks.background.Go(k.job.Close) }

func (t *tasks) keepLog(attempt *job.Attempt, a *wire.Assignment, result *wire.Result) {
	defer attempt.Step("saving the task's log")()
	for kind, content := range map[tasklog.Kind][]byte{tasklog.Printed: attempt.Log.Text(), tasklog.Profile: attempt.Profile} {
		if err := t.logs.Save(id.Job(a.GetJob()), id.Attempt(a.GetAttempt()), kind, content); err != nil {
			t.logger.Warn("could not keep a task's log", "job", a.GetJob(), "attempt", a.GetAttempt(), "error", err)
		}
	}
	// A job's own failures are for its owner, not for the worker's operator. A fetch that
	// blames nobody was called off because the leader knew that the output had moved.
	outcome, blames := result.GetOutcome(), len(result.GetMissing())+len(result.GetUnreachable()) > 0
	if outcome == wire.Outcome_OUTCOME_SYSTEM_ERROR || outcome == wire.Outcome_OUTCOME_DECLINED || blames {
		t.logger.Warn("attempt "+outcome.Word(), "job", a.GetJob(), "attempt", a.GetAttempt(), "stage", a.GetStageName(), "cause", result.GetMessage())
	}
}
