// Package job runs the attempts of one job on one worker: every kind of
// task, from planning to cleaning up.
//
// What all of a job's attempts need (the manifest, the code, the plan, the list
// of stage output) is loaded once, by whichever comes first. An attempt always
// ends in a result that is valid protobuf, bounded in size, and says whose
// fault a failure was. An attempt that fails leaves no output.
package job

import (
	"context"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/bundle"
	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/commit"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/kept"
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/internal/shuffle/transfer"
	"github.com/raftmr/raftmr/internal/staging"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/datadir"
	"github.com/raftmr/raftmr/worker/internal/process"
)

// Site is what a worker lends to all of its jobs.
type Site struct {
	Self    id.Worker
	Scratch string
	Slots   int
	// Builtin is the command for a built-in job, less the job's name.
	Builtin   []string
	Cluster   *client.Client
	Peers     *transfer.Fetcher
	Code      *CodeCache
	Processes *process.Pool[*Job]
	// CheckDisk measures the scratch disk now.
	CheckDisk func() datadir.Space
	// Echo, if set, gets the lines that tasks print.
	Echo func(*wire.Assignment, []string)
}

// Job is safe for concurrent use.
type Job struct {
	site *Site
	spec *wire.JobSpec
	id   id.Job
	area staging.Area
	// dir holds all of the job's scratch. It is made when first needed.
	dir     string
	spawned atomic.Int64
	store   *transfer.Store

	admission cell[*bundle.Job]
	code      cell[string]
	sameInput cell[struct{}]
	firstPlan cell[*input.Plan]
	// laterPlans is keyed by the attempts that made them.
	laterPlans cells[id.Attempt, *plan.Plan]
	sources    cells[sourcesKey, versionedSources]
	indexes    cells[indexKey, recordIndex]
	saver      *saver
}

// New does no I/O.
func New(site *Site, spec *wire.JobSpec) *Job {
	j := &Job{
		site: site, spec: spec, id: id.Job(spec.GetId()),
		area: staging.Area{Staging: spec.GetStaging(), Output: spec.GetOutput()},
		// A forgotten job may come back while its old files are being deleted.
		dir:       filepath.Join(site.Scratch, spec.GetId()+"-"+id.Random(4)),
		admission: newCell[*bundle.Job](),
		code:      newCell[string](),
		sameInput: newCell[struct{}](),
		firstPlan: newCell[*input.Plan](),
		saver:     newSaver(),
	}
	j.store = transfer.NewStore(j.dir)
	return j
}

// Store holds the job's stage output on this worker.
func (j *Job) Store() *transfer.Store { return j.store }

// Discard deletes an attempt's stage output.
func (j *Job) Discard(attempt id.Attempt) {
	j.saver.release(attempt)
	j.store.Discard(attempt)
}

// Close ends the job's processes and deletes its scratch. Only attempts that are hung may still be running.
func (j *Job) Close() {
	j.site.Processes.Evict(j)
	j.saver.stop()
	j.store.CloseFiles()
	_ = datadir.Remove(j.dir) // what stays goes when the worker stops or starts
}

// Run does an attempt, and returns early if it is stopped.
func (j *Job) Run(a *Attempt) *wire.Result {
	defer a.Stop()
	result := &wire.Result{Job: string(j.id), Attempt: uint32(a.id()), Outcome: wire.Outcome_OUTCOME_SUCCEEDED}
	if err := j.runTask(a.ctx, a, result); err != nil {
		result = failed(a, err)
	}
	result.RanMs = a.Age().Milliseconds()
	return result
}

func (j *Job) runTask(ctx context.Context, a *Attempt, result *wire.Result) (err error) {
	switch kind := a.assignment.GetKind(); kind {
	case wire.StageKind_STAGE_KIND_PLAN:
		result.Plan, err = j.makePlan(ctx, a)
	case wire.StageKind_STAGE_KIND_COMPUTE:
		err = j.compute(ctx, a, result)
	case wire.StageKind_STAGE_KIND_COMMIT:
		err = j.commit(ctx, a)
	case wire.StageKind_STAGE_KIND_SETTLE:
		defer a.Step("checking whether the output was published")()
		result.Published, err = commit.Settle(ctx, j.area)
	case wire.StageKind_STAGE_KIND_CLEANUP:
		result.Kept, err = j.cleanUp(ctx, a)
	default:
		err = declined(fmt.Errorf("this worker doesn't know the kind of task %v; upgrade it", kind))
	}
	return err
}

func (j *Job) commit(ctx context.Context, a *Attempt) error {
	winners, err := j.publishers(ctx, a)
	if err != nil {
		return err
	}
	defer a.Step("publishing the output")()
	area := j.area
	area.Identity = hex.EncodeToString(a.assignment.GetIdentity())
	return commit.Publish(ctx, area, winners)
}

func (j *Job) cleanUp(ctx context.Context, a *Attempt) (*wire.KeptWork, error) {
	defer a.Step("removing the staging folder")()
	j.saver.stop()
	if a.assignment.GetPublished() {
		j.expireCache(ctx, a)
		return nil, kept.FinishPublished(ctx, j.area, j.spec.GetKeptBefore())
	}
	summary, err := kept.Finish(ctx, j.area, false)
	return summary.Wire(), err
}

// expireCache follows a job that has succeeded, which has marked all the entries that
// it used. If it fails, the next job with that cache tries again.
func (j *Job) expireCache(ctx context.Context, a *Attempt) {
	if j.spec.GetReuse() == wire.Reuse_REUSE_NONE {
		return
	}
	if staged, err := j.admit(ctx, a); err == nil && staged.Manifest.Reuse.Cache != "" {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		defer a.waitWithDeadline()()
		_ = checkpoint.ForCache(staged.Manifest.Reuse.Cache, staged.Manifest.Encryption).Expire(ctx, time.Now().Add(-checkpoint.CacheTerm))
	}
}
