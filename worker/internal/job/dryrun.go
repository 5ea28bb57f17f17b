package job

import (
	"cmp"
	"context"
	"errors"

	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
)

// DryRun returns the job's first plan for a cluster with that many slots. Unlike
// a planning task, it stores no plan and runs no stage on a sample.
func (j *Job) DryRun(ctx context.Context, slots int) (first *input.Plan, err error) {
	a := NewAttempt(&wire.Assignment{Job: string(j.id), Attempt: 1, Kind: wire.StageKind_STAGE_KIND_PLAN}, func() {})
	defer a.Stop()
	defer context.AfterFunc(ctx, a.Stop)()
	staged, err := j.admit(a.ctx, a)
	if err == nil {
		first, err = input.NewPlan(a.ctx, &staged.Manifest, slots, inputStaging(a, staged), func(planning taskproto.Planning) (taskproto.Planned, error) {
			planning.DryRun = true
			return j.newTask(a, staged, taskproto.Plan).ask(a.ctx, planning)
		})
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), errors.New(failed(a, err).GetMessage()))
	}
	return first, nil
}
