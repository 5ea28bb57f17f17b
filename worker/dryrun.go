package worker

import (
	"context"

	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/datadir"
	"github.com/raftmr/raftmr/worker/internal/job"
	"github.com/raftmr/raftmr/worker/internal/process"
)

// DryRun makes the first plan of a staged job, with no cluster. It uses config's
// Dir and Builtin, and plans for a cluster that has config.Slots in all.
func DryRun(ctx context.Context, config Config, spec *wire.JobSpec) (*input.Plan, error) {
	data, err := datadir.Open(config.Dir)
	if err != nil {
		return nil, err
	}
	defer data.Close()
	j := job.New(&job.Site{
		Scratch: data.Scratch(), Builtin: config.Builtin,
		Code: job.NewCodeCache(data.Scratch(), maxCodeBytes), Processes: process.NewPool[*job.Job](1, 0),
		CheckDisk: func() datadir.Space {
			space, _ := data.Space() // This only serves to explain another error.
			return space
		},
	}, spec)
	defer j.Close()
	return j.DryRun(ctx, config.Slots)
}
