package job

import (
	"cmp"
	"context"
	"fmt"

	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
)

// compute runs a task of one of the job's own stages, unless a checkpoint has its result.
func (j *Job) compute(ctx context.Context, a *Attempt, result *wire.Result) error {
	t, first, err := j.newComputeTask(ctx, a)
	if err != nil {
		return err
	}
	j.saver.dropSuperseded(a.assignment.GetSuperseded())
	if t.Stage.WritesFiles() {
		t.output = t.staged.NewOutput(ctx, a.id(), a.Step)
		defer t.output.KeepCopies(j.dir, t.worthSpooling)()
	}
	if t.Stage.ReadsFiles && t.staged.Manifest.Input.Each {
		return t.computeEach(ctx, first, result)
	}
	if a.assignment.GetTryCheckpoint() {
		if restored, err := t.restore(ctx, result); restored || err != nil {
			return err
		} else if a.assignment.GetInputGone() {
			return errNoCheckpoint
		}
	}
	if _, err := t.runCode(ctx, first, result); err != nil {
		return err
	}
	t.save(result, first)
	return nil
}

func (j *Job) newComputeTask(ctx context.Context, a *Attempt) (t *task, first *input.Plan, err error) {
	staged, err := j.admit(ctx, a)
	if err != nil {
		return nil, nil, err
	}
	first, own, err := j.loadPlans(ctx, a, staged)
	if err != nil {
		return nil, nil, err
	}
	t = j.newTask(a, staged, taskproto.Run)
	t.Stage = own.Stages[a.assignment.GetPosition()]
	t.Stage.Tasks, t.Splits = int(a.assignment.GetTasks()), first.Splits()
	if t.Stage.ReadsFiles {
		source := first.Sources[t.Stage.Source]
		if int(t.Index) >= source.Maps() {
			return nil, nil, fmt.Errorf("the plan has no split %d", t.Index)
		}
		t.split = source.Split(t.Index)
		for _, segment := range t.split.Segments {
			a.size.Add(segment.Length)
		}
	}
	return t, first, nil
}

// runCode runs the job's code on the task's input, and fills in the result.
func (t *task) runCode(ctx context.Context, first *input.Plan, result *wire.Result) (ran taskResult, err error) {
	if t.Stage.ReadsFiles {
		err = t.job.checkInput(ctx, t.attempt, first.Files)
	}
	if err == nil {
		err = t.findInputs(ctx, withOutput)
	}
	if err != nil && t.output != nil {
		_ = t.output.Discard() // It may have restored files.
	} else if err == nil {
		ran, err = t.run(ctx)
	}
	result.Stats, result.Digest = ran.stats, ran.Digest
	return ran, err
}

// computeEach runs the command of "raftmr each" on those of the task's files that have no kept result.
func (t *task) computeEach(ctx context.Context, first *input.Plan, result *wire.Result) (err error) {
	var kept *wire.Stats
	var workMS int64
	if t.attempt.assignment.GetTryCheckpoint() {
		if kept, workMS, err = t.restoreFiles(ctx); err == nil && len(t.split.Segments) == 0 && kept.GetRecordsIn() > 0 {
			kept.SizeBytes = t.attempt.size.Load()
			result.Stats, result.Checkpoint = kept, &wire.Checkpoint{Restored: true, Stored: true, WorkMs: workMS}
			t.attempt.onlyStoring()
			if err = t.output.Finish(); err == nil {
				return nil
			}
		}
		if err != nil {
			return cmp.Or(t.output.Discard(), err)
		}
	}
	ran, err := t.runCode(ctx, first, result)
	if err == nil {
		t.saveFiles(result, ran.Stats.CountersByResult)
		addStats(result.Stats, kept)
	}
	return err
}
