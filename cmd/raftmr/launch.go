package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/client"
	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/internal/clientwire"
)

// errInterrupted is in the error of a run that a signal ended.
var errInterrupted = errors.New("interrupted")

// slowSubmission is how long a submission may take before the command says what it waits for.
const slowSubmission = 10 * time.Second

// launchOptions say what the command does around a job. They are no part of the job.
type launchOptions struct {
	detach bool
	// slots is as in client.Config.
	slots int
	// notes are printed once the job is submitted.
	notes []string
}

// launch runs a job on --cluster, or else on this machine, and prints its result.
func (a *app) launch(ctx context.Context, spec client.Spec, how launchOptions) (submitted bool, err error) {
	// A lost terminal ends a private cluster, so its job must be cleaned up too.
	var others []os.Signal
	if len(a.cluster) == 0 && !signal.Ignored(syscall.SIGHUP) {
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

	if spec.Output == client.Stdio {
		// The summary moves to stderr, so that stdout holds only the job's result.
		spec.Stdout, a.stdout = resultPrinter{wanted, a.stdout}, a.stderr
	} else {
		spec.CommandLine = a.commandLine()
	}
	if i := slices.IndexFunc(a.args, report.IsMasked); i >= 0 && spec.Resume {
		fmt.Fprintf(a.stderr, "%s looks like a placeholder from a suggested command. If it is, put the first run's value in place of %s.\n", report.Line(a.args[i]), report.Masked)
	}
	slow := time.AfterFunc(slowSubmission, func() {
		fmt.Fprintln(a.stderr, "Still reading or listing the input, building the job or writing beside the output. If that storage is hung, interrupt twice to leave.")
	})
	c := client.New(client.Config{Cluster: a.cluster, Certs: a.certsDir, Slots: how.slots, OnTaskLog: a.progress.TaskLog, OnNotice: func(notice string) {
		slow.Stop()
		fmt.Fprintln(a.stderr, report.Line(notice))
	}})
	job, err := c.Submit(wanted, spec)
	slow.Stop()
	if submitted = err == nil; submitted {
		err = a.attend(ctx, wanted, c, job, how)
	}
	switch {
	case errors.Is(err, context.Canceled) && wanted.Err() != nil:
		err = errInterrupted
	case errors.Is(err, syscall.EPIPE) && spec.Output == client.Stdio:
		err = nil // The reader has had enough, as in "--output - | head".
	}
	return submitted, errors.Join(err, c.Close())
}

// resultPrinter writes the result of --output -, until the user interrupts.
type resultPrinter struct {
	wanted context.Context
	stdout io.Writer
}

func (p resultPrinter) Write(b []byte) (int, error) {
	if err := p.wanted.Err(); err != nil {
		return 0, err
	}
	return p.stdout.Write(b)
}

// attend says what became of a submission and, without --detach, follows the
// job to its end. When wanted ends, the job is cancelled; ctx lasts until that is done.
func (a *app) attend(ctx, wanted context.Context, c *client.Client, job client.Status, how launchOptions) error {
	switch {
	case job.ID == client.DoneID:
		return a.printSkipped(job, how)
	case job.Adopted:
		fmt.Fprintf(a.stderr, "Job %s is already writing %s, so no second job is started. It keeps its own priority and limits.\n", job.ID, report.Text(job.Output))
	case len(a.cluster) == 0:
		fmt.Fprintf(a.stderr, "Job %s runs on this machine.\n", job.ID)
	default:
		where := fmt.Sprintf("%s, led by %s", strings.Join(a.cluster, ","), clientwire.Status(job).GetLeader())
		fmt.Fprintf(a.stderr, "Job %s runs on the cluster at %s.\n", job.ID, report.Text(where))
	}
	for _, note := range how.notes {
		fmt.Fprintln(a.stderr, report.Line(note))
	}
	if how.detach {
		return a.printID(job)
	}
	if job.Adopted {
		return a.await(ctx, wanted, c, job.ID)
	}
	job, err := a.follow(ctx, wanted, c, job.ID)
	if err != nil {
		return err
	}
	if job.CleanupErr != nil {
		fmt.Fprintf(a.stderr, "The staging folder beside the output could not be removed: %s\n", report.Text(job.CleanupErr.Error()))
	}
	if job.ID == client.DoneID {
		return a.printSkipped(job, how)
	}
	err = a.conclude(ctx, c, job)
	if wanted.Err() != nil && err != nil {
		return fmt.Errorf("%w: %w", errInterrupted, err)
	}
	return err
}

// printSkipped prints the result of a job that --skip-if-done or --resume has skipped.
func (a *app) printSkipped(job client.Status, how launchOptions) error {
	fmt.Fprintf(a.stderr, "Nothing to do: %s has its _SUCCESS.\n", report.Text(job.Output))
	if how.detach || a.json {
		return a.printID(job)
	}
	return nil
}

// printID prints the result of --detach: the job's id, or the whole job with --json.
func (a *app) printID(job client.Status) error {
	if a.json {
		return report.JobJSON(a.stdout, clientwire.Status(job))
	}
	_, err := fmt.Fprintln(a.stdout, job.ID)
	return err
}
