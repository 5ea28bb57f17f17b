package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/client"
	"github.com/raftmr/raftmr/cmd/internal/diagnose"
	"github.com/raftmr/raftmr/cmd/internal/report"
	coordinators "github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

func (a *app) jobCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "job",
		Short: "List, inspect, wait for and cancel a cluster's jobs",
		Long: `List, inspect, wait for and cancel a cluster's jobs.

An ID may be cut to any start that no other job shares.`,
		Example: `  raftmr job list
  raftmr job show 3fa8`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError{errors.New("say what to do: list, show, wait, logs or cancel")}
		},
	}
	command.AddCommand(a.jobListCommand(), a.jobShowCommand(), a.jobWaitCommand(), a.jobLogsCommand(), a.jobCancelCommand())
	return command
}

func oneJobID(_ *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return errors.New("give one job's ID, which `raftmr job list` shows")
	}
	return nil
}

func (a *app) jobListCommand() *cobra.Command {
	var limit uint32
	command := &cobra.Command{
		Use:   "list",
		Short: "List jobs, newest first",
		Example: `  raftmr job list --limit 10
  raftmr job list --json | jq -r '.jobs[] | select(.state == "running").id'`,
		Args: cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, c *coordinators.Client, _ []string) error {
			jobs, err := c.Jobs(ctx, limit)
			switch {
			case err != nil:
				return err
			case a.json:
				return report.JSON(a.stdout, report.NewJobList(jobs))
			case len(jobs) == 0:
				fmt.Fprintln(a.stderr, a.hintFlags().Complete(report.NoJobs))
			default:
				report.Jobs(a.stdout, jobs)
			}
			return nil
		}),
	}
	command.Flags().Uint32Var(&limit, "limit", 0, "list only the newest `N` jobs")
	return command
}

func (a *app) jobShowCommand() *cobra.Command {
	var listAttempts bool
	command := &cobra.Command{
		Use:   "show ID",
		Short: "Show a job, why it failed, and what cost it time",
		Example: `  raftmr job show 3fa8
  raftmr job show 3fa8 --attempts`,
		Args: oneJobID,
		RunE: a.acceptDone(a.connected(func(ctx context.Context, c *coordinators.Client, args []string) error {
			status, history, err := jobHistory(ctx, c, id.Job(args[0]))
			if err != nil {
				return err
			}
			details := report.NewDetails(status, history.GetLeaderChanges(), diagnose.Job(status, history))
			if listAttempts {
				details.ListAttempts(history.GetAttempts())
			}
			if a.json {
				return report.JSON(a.stdout, details)
			}
			details.Print(a.stdout, a.hintFlags())
			return nil
		})),
	}
	command.Flags().BoolVar(&listAttempts, "attempts", false, "list every attempt too")
	return command
}

func jobHistory(ctx context.Context, c *coordinators.Client, job id.Job) (*wire.JobStatus, *wire.AttemptList, error) {
	status, err := c.Job(ctx, job)
	if err != nil {
		return nil, nil, err
	}
	history, err := c.Attempts(ctx, id.Job(status.GetSpec().GetId()), 0)
	return status, history, err
}

func (a *app) jobWaitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "wait ID",
		Short: "Show a job's progress until it ends",
		Long: `Show a job's progress until it ends, through any change of leader. Exit 0 if it succeeded.

Ctrl-C ends only the waiting; "raftmr job cancel" ends the job.`,
		Example: `  id=$(raftmr run wordcount --input books --output counts --detach)
  raftmr job wait "$id"`,
		Args: oneJobID,
		RunE: a.acceptDone(func(command *cobra.Command, args []string) error {
			if len(a.cluster) == 0 {
				return errNoCluster
			}
			ctx, c := command.Context(), client.New(client.Config{Cluster: a.cluster, Certs: a.certsDir})
			defer c.Close()
			// Waiting has no time limit, so first make sure that there is a cluster and a job.
			status, err := c.Status(ctx, args[0])
			if err != nil {
				return err
			}
			waiting, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
			defer stop()
			return a.await(ctx, waiting, c, status.ID)
		}),
	}
}

func (a *app) jobCancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel ID",
		Short: "Stop a job",
		Long: `Stop a job. It leaves no output, but finished work that was costly is kept for --resume.

A job that has begun to commit its output, or has ended, can't be cancelled.`,
		Example: "  raftmr job cancel 3fa8",
		Args:    oneJobID,
		RunE: a.connected(func(ctx context.Context, c *coordinators.Client, args []string) error {
			status, err := c.Cancel(ctx, id.Job(args[0]))
			if err != nil {
				return err
			}
			if a.json {
				return report.JobJSON(a.stdout, status)
			}
			report.Summary(a.stdout, status, nil)
			return nil
		}),
	}
}
