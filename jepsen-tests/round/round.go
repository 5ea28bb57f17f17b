// Package round is one test of a cluster: start it, run clients and faults for
// a while, let it recover, and check everything.
//
// The seed fixes the cluster, each client's choices and each lane's faults. It
// can't fix how real processes interleave, so a failure may take a few runs of
// its seed to come again; what the first left behind is kept.
package round

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/raftmr/raftmr/jepsen-tests/check"
	"github.com/raftmr/raftmr/jepsen-tests/nemesis"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// RecoveryLimit is how long a cluster has, once faults stop, to become whole,
// end every job and clean up.
const RecoveryLimit = time.Minute

// probedTaskTimeout is the jobs' --task-timeout in the probed build, so that a
// task process that hangs is given up within the round.
const probedTaskTimeout = 2 * time.Second

// Binaries are the paths of what a round runs.
type Binaries struct {
	Shipped, Probed string
	// Jobs has one for each of workload.Packages.
	Jobs map[string]string
}

// Round describes one.
type Round struct {
	nemesis.Plan
	Coordinators, Workers int
	// Duration is how long the faults go on, and Recovery what they get after.
	Duration, Recovery time.Duration
	// Keep leaves the history and logs even if all is well.
	Keep bool
	// MostlyResume is as in workload.Config.
	MostlyResume bool
}

// FromSeed cycles through the shapes of a round, so that any eight seeds in a row
// have them all. The lasting faults take turns.
func FromSeed(seed uint64, duration time.Duration) Round {
	lasting := nemesis.LastingNames()[seed/4%uint64(len(nemesis.LastingNames()))]
	plan := []nemesis.Plan{
		{Mixed: true, Probed: true},
		{Mixed: true},
		{Mixed: true, SpareWorkers: true},
		{Mixed: true, Probed: true, Lasting: lasting},
		{Mixed: true, Probed: true},
		{Mixed: true},
		{Probed: seed%16 < 8},
		{Mixed: true, Probed: true, Lasting: lasting},
	}[seed%8]
	plan.Seed = seed
	rng := rand.New(rand.NewPCG(seed, 0))
	return Round{Plan: plan, Coordinators: []int{3, 3, 5}[rng.IntN(3)], Workers: 3 + rng.IntN(2), Duration: duration, Recovery: RecoveryLimit}
}

func (r Round) String() string {
	build, faults := "shipped", "single faults"
	if r.Probed {
		build = "probed"
	}
	if r.Mixed {
		faults = "mixed faults"
	}
	if r.SpareWorkers {
		faults += ", none that costs work"
	}
	if r.Lasting != "" {
		faults += "; " + r.Lasting
	}
	return fmt.Sprintf("seed %d (%s build, %d coordinators, %d workers, %s)", r.Seed, build, r.Coordinators, r.Workers, faults)
}

// Result is what a round did and found.
type Result struct {
	Faults     nemesis.Counts
	Violations []check.Violation
	// Jobs counts those in the log, Succeeded those whose output was checked,
	// and Calls the operations in the history.
	Jobs, Succeeded, Calls int
	Resumed                Resumed
	// Recovery is how long the cluster took to end every job once faults stopped.
	Recovery time.Duration
	// Dir is kept, with the history and the logs, if anything went wrong.
	Dir string
}

// trial is a round in progress.
type trial struct {
	Round
	Result
	binaries Binaries
	rig      *rig.Rig
	clients  *workload.Workload
	report   *nemesis.Report
}

// Run returns an error only for the suite's own trouble.
func (r Round) Run(ctx context.Context, binaries Binaries) (Result, error) {
	dir, err := os.MkdirTemp("", fmt.Sprintf("raftmr-jepsen-%d-", r.Seed))
	if err != nil {
		return Result{}, err
	}
	t := &trial{Round: r, Result: Result{Dir: dir}, binaries: binaries}
	if err = t.run(ctx); ctx.Err() != nil {
		return Result{}, errors.Join(ctx.Err(), os.RemoveAll(dir))
	}
	if err == nil && len(t.Violations) == 0 && !r.Keep {
		t.Dir, err = "", os.RemoveAll(dir)
	}
	return t.Result, err
}

func (t *trial) run(ctx context.Context) (err error) {
	config := rig.Config{
		Binary: t.binaries.Shipped, Dir: t.Dir, Coordinators: t.Coordinators, Workers: t.Workers, Slots: 2,
		SmallDisks: true, SmallScratch: t.Lasting == nemesis.OverflowScratch,
	}
	work := workload.Config{Dir: t.Dir, Programs: t.binaries.Jobs, Seed: t.Seed, MostlyResume: t.MostlyResume}
	if t.Probed {
		config.Binary, work.TaskTimeout = t.binaries.Probed, probedTaskTimeout
	}
	starting, cancel := context.WithTimeout(ctx, RecoveryLimit)
	defer cancel()
	if t.rig, err = rig.Start(starting, config); err != nil {
		return fmt.Errorf("start the cluster: %w", err)
	}
	defer t.rig.Close()
	if t.clients, err = workload.Start(ctx, t.rig, work); err != nil {
		return err
	}
	defer t.clients.Close()
	log, err := os.Create(filepath.Join(t.Dir, "faults.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	faulty, cancel := context.WithTimeout(ctx, t.Duration)
	defer cancel()
	if t.report, err = nemesis.Run(faulty, t.Plan, t.rig, t.clients, log); err != nil {
		return err
	}
	t.Faults, t.Violations = t.report.Struck, t.report.Violations
	<-faulty.Done()
	return t.judge(ctx)
}
