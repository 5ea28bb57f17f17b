package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/raftmr/raftmr/internal/bundle"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/output"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/process"
	"github.com/raftmr/raftmr/worker/internal/tasklog"
)

// task is one piece of work for a task process, and the worker's side of it.
type task struct {
	taskproto.Task
	job     *Job
	attempt *Attempt
	staged  *bundle.Job

	// What the task may read and write; each may be nil.
	split  *input.Split
	inputs []stageInput
	output *output.Files
	// gathered holds the whole of each input of a planning task.
	gathered [][]byte

	// What it has asked for so far; see host.go.
	reader    *input.Reader
	segment   int
	hasOutput bool
	// stopFetch holds, for each input that it has opened, a function that ends the fetch.
	stopFetch map[int]func()
	refusal   error
}

type taskResult struct {
	taskproto.Result
	stats *wire.Stats
}

func (j *Job) newTask(a *Attempt, staged *bundle.Job, kind taskproto.Kind) *task {
	return &task{job: j, attempt: a, staged: staged, stopFetch: map[int]func(){}, Task: taskproto.Task{
		Kind: kind, Index: id.Task(a.assignment.GetTask()), Attempt: a.id(), Number: int(a.assignment.GetNumber()),
	}}
}

// findInputs looks up where the output that the task reads is.
func (t *task) findInputs(ctx context.Context, want wanted) (err error) {
	t.inputs, err = t.job.stageInputs(ctx, t.attempt, want)
	t.SourceTasks, t.InputDigests = nil, nil
	for _, input := range t.inputs {
		t.SourceTasks = append(t.SourceTasks, int(input.read.GetTasks()))
		t.InputDigests = append(t.InputDigests, input.Digest(input.partitions()))
	}
	return err
}

// run keeps the task's output, whole and durable, only if it returns no error.
func (t *task) run(ctx context.Context) (result taskResult, err error) {
	if t.split != nil {
		t.Segments = t.split.Segments
	}
	if result.Result, err = t.execute(ctx); err == nil {
		result.stats, err = wireStats(result.Stats)
	}
	if err == nil && t.output != nil {
		t.attempt.onlyStoring()
		err = t.output.Finish()
	}
	if err == nil {
		result.stats.SizeBytes, result.stats.InputName = t.attempt.size.Load(), t.slowInputName()
		return result, nil
	}
	if t.output != nil {
		// Trouble with storage reaches the task only as a broken pipe.
		err = cmp.Or(t.output.Discard(), err)
	}
	if t.hasOutput {
		t.job.Store().Discard(t.Attempt)
	}
	if full, ok := errors.AsType[diskFullError](err); ok {
		err = t.job.explainFullDisk(full)
	}
	if len(t.Segments) > 0 {
		err = reading{err, t.Segments[t.segment].Name}
	}
	return result, err
}

// execute keeps the process for another task only if this one went well: there
// is no knowing what a failure left in it.
func (t *task) execute(ctx context.Context) (result taskproto.Result, err error) {
	printed, flush := t.printed()
	defer flush()
	p, release := t.job.site.Processes.Take(t.job, t.attempt.assignment.GetNeeds().GetMemoryBytes())
	var reusable *process.Process
	defer func() { release(reusable) }()
	if p == nil {
		if p, err = t.startProcess(ctx, printed); err != nil {
			return result, t.blameFullDisk(err)
		}
	}
	t.attempt.setInJobCode(true)
	result, err = p.Run(ctx, t.Task, t, printed, t.attempt.tracker.Advance)
	t.attempt.setInJobCode(false)
	t.attempt.Profile = result.Profile
	if err == nil && result.Failure != nil {
		err = result.Failure
		if result.Failure.Blame == taskproto.BlameShuffle && result.Failure.Input < len(t.inputs) {
			err = t.inputs[result.Failure.Input].Damaged(result.Failure.Source, err)
		}
	}
	// Even a success is in doubt if the task lost its files while it ran.
	if p.LostItsFolder() {
		err = transient(errors.New("the worker's data folder was deleted while the task ran"))
	}
	if err != nil {
		// The disk is measured before Close frees the room that the process took.
		err = t.blameFullDisk(err)
		p.Close()
	}
	// A task can't tell a broken stream from one that ended, so what the worker
	// saw comes first.
	notes, streamErr := t.closeStreams()
	result.Stats.Notes = append(notes, result.Stats.Notes...)
	own := cmp.Or(context.Cause(ctx), t.blameFullDisk(t.refusal), streamErr)
	if err == nil && own == nil {
		reusable = p
	} else if err == nil {
		p.Close()
	}
	return result, cmp.Or(own, err)
}

// printed returns the writer for what the task's process prints.
func (t *task) printed() (w io.Writer, flush func()) {
	if t.job.site.Echo == nil {
		return &t.attempt.Log, func() {}
	}
	echo := &tasklog.Echo{Show: func(lines []string) { t.job.site.Echo(t.attempt.assignment, lines) }}
	return io.MultiWriter(&t.attempt.Log, echo), echo.Flush
}

// blameFullDisk takes the worker's disk, if that is full, for the cause of an error.
func (t *task) blameFullDisk(err error) error {
	if err == nil {
		return nil
	}
	if outcome := outcomeOf(err); outcome == wire.Outcome_OUTCOME_USER_ERROR || outcome == wire.Outcome_OUTCOME_SYSTEM_ERROR {
		if space := t.job.site.CheckDisk(); space.Full() {
			return diskFullError{err, space}
		}
	}
	return err
}

// environment sets up a Go job's garbage collector. The job's own variables come last, and so count.
func (t *task) environment() []string {
	m := &t.staged.Manifest
	if m.Builtin != "" {
		return m.Env
	}
	// A task has no use for short pauses. If it ran on beside the collector, its heap would
	// grow without bound on a busy machine, and copying pointers would cost twice as much.
	env := []string{"GODEBUG=gcstoptheworld=1"}
	// Without a limit, the heap grows to twice the live data.
	if heap := t.job.spec.GetRequired().GetMemoryBytes() - m.Options.MemoryBytes; heap > 0 {
		env = append(env, fmt.Sprint("GOMEMLIMIT=", heap))
	}
	return append(env, m.Env...)
}

func (t *task) startProcess(ctx context.Context, printed io.Writer) (*process.Process, error) {
	j, m := t.job, &t.staged.Manifest
	if dir := m.Options.WorkDir; dir != "" {
		if _, err := os.Stat(dir); err != nil {
			return nil, declined(fmt.Errorf("this worker doesn't see the job's --workdir, which must be on storage that every worker shares: %w", err))
		}
	}
	endStep := t.attempt.Step("fetching the job's code")
	argv, err := j.command(ctx, t.staged)
	if endStep(); err != nil {
		return nil, err
	}
	defer t.attempt.setInJobCode(false)
	p, err := process.Start(ctx, process.Spec{
		Argv: argv,
		Env:  t.environment(), Zone: m.Zone, TaskTimeout: m.TaskTimeout, MemoryLimit: j.spec.GetRequired().GetMemoryBytes(),
		Dir: filepath.Join(j.dir, "process-"+strconv.FormatInt(j.spawned.Add(1), 10)),
		Job: taskproto.Job{ID: j.id, Name: j.spec.GetName(), Output: j.spec.GetOutput(), Options: m.Options},
		Prepare: func(dir string) error {
			// What follows this is the start of the job's own program.
			defer t.attempt.setInJobCode(true)
			defer t.attempt.Step("unpacking the job's files")()
			return t.staged.UnpackFiles(ctx, dir)
		},
	}, printed)
	switch {
	case errors.Is(err, syscall.E2BIG):
		return nil, fatal(fmt.Errorf("%w; the job's environment is too large, so ship the data with --file", err))
	case m.Builtin != "":
		// The executable is the worker's own, whatever is wrong with it.
		return p, err
	case errors.Is(err, taskproto.ErrVersion), errors.Is(err, syscall.ENOEXEC):
		return nil, fatal(err)
	case errors.Is(err, syscall.EACCES):
		return nil, declined(fmt.Errorf("%w; the worker's data folder seems to be mounted noexec, so choose another with the worker's --data or, without a cluster, with TMPDIR", err))
	}
	return p, err
}
