package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
)

const redoNone = "none"

// Run is one command of a [Series]. Its Job has no ID if the command was refused, had
// nothing to do, or waited for an earlier run's job.
type Run struct {
	*Job
	// Local means that it ran without a cluster. Otherwise its job is in Record.Jobs too.
	Local bool
	// Redo is its --redo, and Changes says what the user did since the last run.
	Redo    string
	Changes []string
	// Reusable is a number of tasks that certainly had an intact checkpoint when it began.
	Reusable int
	// Cancelled means that the user tried to cancel it.
	Cancelled bool

	// The rest is set if it succeeded. Skipped means that the output was already
	// complete, and then there are no counters.
	Files    Files `json:"-"`
	Skipped  bool
	Counters map[string]int64
	Reused   int
}

func (r *Run) says(text string) bool { return strings.Contains(r.Stderr, text) }

// mayHaveMetAFault reports whether a fault could explain why no job was started.
func (r *Run) mayHaveMetAFault() bool {
	return r.ID == "" && (!r.Local || r.OnS3()) && !r.says("--redo") && !r.says("is writing")
}

// revisedStage is the first stage whose results depend on the job's Revision.
func (j *Job) revisedStage() string {
	switch {
	case j.Kind == Gather || j.Kind == Scatter:
		return "reduce"
	case j.Pipeline != nil && j.Pipeline.RevisedStage != "":
		return j.Pipeline.RevisedStage
	}
	return redoNone
}

// start gives the run its job, and returns once its command has ended.
func (s *Series) start(run *Run) {
	job, w := s.next, s.w
	job.Run = len(s.Runs) + 1
	job.Name, job.flags = fmt.Sprintf("%s-%d", job.Name, job.Run), []string{"--resume", "--overwrite"}
	run.Job, run.Local, s.Runs = &job, s.local, append(s.Runs, run)
	if s.cache != "" {
		job.flags = append(job.flags, "--cache", s.cache)
	}
	if run.Redo != "" {
		job.flags = append(job.flags, "--redo", run.Redo)
	}
	running, ended := context.WithCancel(w.open)
	var interrupting sync.WaitGroup
	switch draw := s.rng.IntN(10); {
	case w.open.Err() != nil:
	case draw == 0 && job.Run == 1: // A later run may wait for a job, whose limit would then not be its own.
		job.Timeout = time.Duration(200+s.rng.IntN(1300)) * time.Millisecond
	case draw < 5 || job.Run == 1:
		saved, delay := s.drawProgress(&job), time.Duration(s.rng.ExpFloat64()*float64(10*time.Millisecond))
		kill := run.Local == (s.rng.IntN(4) > 0)
		interrupting.Go(func() { s.interrupt(running, run, saved, delay, kill) })
	}
	if run.Local {
		_ = w.runClient(&job, w.rig.LocalCommand(w.ctx, w.arguments(&job)...), func(name id.Job) { // The job has its exit status.
			w.mu.Lock()
			defer w.mu.Unlock()
			job.ID = name
		})
	} else {
		w.run(s.who, &job)
	}
	ended()
	if interrupting.Wait(); job.Exit == 0 {
		s.readResult(run)
	}
}

// drawProgress chooses how many tasks a run saves before it is interrupted.
func (s *Series) drawProgress(job *Job) int {
	tasks := job.Input.Files + job.Reducers
	if job.Pipeline != nil && !job.OnS3() { // On S3, few of its short tasks are saved.
		tasks += 2 * job.Reducers
	}
	// A first run mostly gets far, so that its last stages have checkpoints too. A later one has less to do.
	a, b := s.rng.IntN(tasks+1), s.rng.IntN(tasks)
	if job.Run == 1 {
		return max(a, b)
	}
	return min(a, b)
}

var errNotYet = errors.New("not yet")

// interrupt kills or cancels a run, a moment after it has saved so many tasks.
func (s *Series) interrupt(ctx context.Context, run *Run, saved int, delay time.Duration, kill bool) {
	w := s.w
	var job id.Job
	err := rig.Until(ctx, func() error {
		w.mu.Lock()
		job = run.ID
		w.mu.Unlock()
		if job == "" && !run.Local || saved > 0 && len(s.records(job)) < saved {
			return errNotYet
		}
		return nil
	})
	if err != nil {
		return
	}
	time.Sleep(delay)
	if !kill && !run.Local {
		run.Cancelled = true
		w.call(s.who+"-cancel", Cancel, run.Job, func() (*wire.JobStatus, error) { return w.rig.Client.Cancel(ctx, job) })
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if process := w.clients[run.Job]; process != nil && kill {
		run.Killed = process.Kill() == nil
	} else if process != nil {
		run.Cancelled = process.Signal(os.Interrupt) == nil
	}
}

// readResult leaves out what it can't read, and the run then fails its check.
func (s *Series) readResult(run *Run) {
	var printed struct {
		Counters map[string]int64
		Stages   []struct{ Reused int }
	}
	_ = json.Unmarshal(run.stdout.Bytes(), &printed)
	run.Files, _ = s.w.ReadOutput(run.Output)
	run.Skipped, run.Counters = run.says("Nothing to do"), printed.Counters
	for _, stage := range printed.Stages {
		run.Reused += stage.Reused
	}
}
