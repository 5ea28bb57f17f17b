package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/raftmr/raftmr/cmd/internal/build"
	"github.com/raftmr/raftmr/cmd/internal/embedded"
	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/cmd/internal/submit"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/mr/jobs"
)

// errInterrupted is in the error of a run that a signal ended.
var errInterrupted = errors.New("interrupted")

// launch is a job on its way from a command line to a cluster.
type launch struct {
	submit.Job
	// source is the Go code to build, unless the job is built in.
	source     string
	detach     bool
	skipIfDone bool
	// slots is the size of a private cluster; 0 means one for each core.
	slots int
	// notes are printed once the job is submitted.
	notes []string
	// submitted is set once the cluster has the job.
	submitted bool
}

// launch runs a job on --cluster, or else on a private cluster in this process.
func (a *app) launch(ctx context.Context, l *launch) error {
	private := len(a.cluster) == 0
	if private && (l.detach || len(l.Spec.GetAfter()) > 0) {
		return usageError{errors.New("a job can outlive this command, or wait for another, only on a cluster: give --cluster")}
	}
	if err := l.ResolveOutput(); err != nil {
		return err
	}
	if skipped, err := a.skip(ctx, l); skipped || err != nil {
		return err
	}
	l.Spec.After = slices.DeleteFunc(l.Spec.GetAfter(), func(job string) bool { return job == doneID })
	// A lost terminal ends a private cluster, so its job must be cleaned up too.
	var others []os.Signal
	if private && !signal.Ignored(syscall.SIGHUP) {
		others = append(others, syscall.SIGHUP)
	}
	// A reader that has gone, as in "raftmr run ... | head -1", must not end the job.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	wanted, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	signals := stopSignals(others...)
	go func() {
		<-signals
		interrupt(errInterrupted)
		<-signals
		os.Exit(exitFailed)
	}()
	err := l.ListInput(wanted)
	if err == nil {
		err = a.withCluster(ctx, l.slots, func(ctx context.Context, c *client.Client) error {
			err := a.runOn(ctx, wanted, c, l)
			if l.skipIfDone && outputTaken(err) {
				return a.adopt(ctx, wanted, c, l, err)
			}
			return err
		})
	}
	if errors.Is(err, context.Canceled) && wanted.Err() != nil {
		return errInterrupted
	}
	return err
}

func (a *app) withCluster(ctx context.Context, slots int, use func(context.Context, *client.Client) error) error {
	if len(a.cluster) > 0 {
		c, err := a.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		return use(ctx, c)
	}
	slots, err := slotCount(slots)
	if err != nil {
		return err
	}
	builtin, err := taskArguments()
	if err != nil {
		return err
	}
	return embedded.Run(ctx, slots, builtin, use)
}

// runOn takes the job from its source to its end. When wanted ends, the job is
// cancelled; ctx lasts until that is done.
func (a *app) runOn(ctx, wanted context.Context, c *client.Client, l *launch) error {
	private := len(a.cluster) == 0
	if l.source != "" {
		platform, err := workersPlatform(wanted, c)
		if err != nil {
			return err
		}
		executable, err := build.Job(wanted, l.source, platform)
		if errors.Is(err, build.ErrUnknown) {
			return usageError{fmt.Errorf("%w. Built in are %s", err, strings.Join(jobs.Names(), ", "))}
		} else if err != nil {
			return err
		}
		defer executable.Close()
		l.Code, l.Spec.Platform = executable.Path, executable.Platform
	}
	staged, err := l.Stage(wanted, c, private)
	if err != nil {
		return err
	}
	defer staged.Release()
	status, err := staged.Submit(ctx, c)
	if err != nil {
		return err
	}
	job, where := id.Job(staged.Spec.GetId()), "on this machine"
	if !private {
		where = fmt.Sprintf("on the cluster at %s, led by %s", strings.Join(a.cluster, ","), status.GetLeader())
	}
	fmt.Fprintf(a.stderr, "Job %s runs %s.\n", job, report.Text(where))
	l.submitted = true
	for _, note := range l.notes {
		fmt.Fprintln(a.stderr, report.Line(note))
	}
	if l.detach {
		return a.printID(status)
	}
	status, err = a.follow(ctx, wanted, c, job)
	if err != nil {
		if private {
			err = errors.Join(err, staged.Abandon(ctx))
		}
		return err
	}
	if err := staged.Finish(ctx, status); err != nil {
		fmt.Fprintf(a.stderr, "The staging folder beside the output could not be removed: %s\n", report.Text(err.Error()))
	}
	if status.GetState() == wire.JobState_JOB_STATE_FAILED {
		// A run on another cluster, or without one, may have published the output first.
		if skipped, err := a.skip(wanted, l); skipped {
			return err
		}
	}
	err = a.conclude(ctx, c, status)
	if wanted.Err() != nil && err != nil {
		return fmt.Errorf("%w: %w", errInterrupted, err)
	}
	return err
}

// printID prints the result of --detach: the job's id, or the whole job with --json.
func (a *app) printID(status *wire.JobStatus) error {
	if a.json {
		return report.JobJSON(a.stdout, status)
	}
	_, err := fmt.Fprintln(a.stdout, status.GetSpec().GetId())
	return err
}

// workersPlatform is the one with the most slots, or this machine's if no
// worker has joined yet.
func workersPlatform(ctx context.Context, c *client.Client) (string, error) {
	workers, err := c.Workers(ctx)
	best, slots := runtime.GOOS+"/"+runtime.GOARCH, map[string]uint32{}
	for _, worker := range workers {
		platform := worker.GetInfo().GetPlatform()
		if slots[platform] += worker.GetInfo().GetSlots(); slots[platform] > slots[best] {
			best = platform
		}
	}
	return best, err
}
