package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/access"
	"github.com/raftmr/raftmr/internal/certs"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the cluster's coordinators and workers",
		Long: `Show the cluster's coordinators and workers.

Without a leader it shows what the coordinators that answer know, says what is missing, and exits 1.`,
		Example: `  raftmr status --cluster 127.0.0.1:7101
  raftmr status --json | jq -r .leader`,
		Args: cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			cluster := report.Inspect(ctx, c)
			if !a.json {
				cluster.Print(a.stdout, a.hintFlags())
			} else if err := report.JSON(a.stdout, cluster); err != nil {
				return err
			}
			if cluster.Problem != "" {
				return errors.New(cluster.Problem)
			}
			return nil
		}),
	}
}

var errNoCluster = usageError{errors.New("this needs a cluster: give --cluster HOST:PORT or set RAFTMR_CLUSTER")}

// connectedBody is the body of a command that needs a client of the cluster.
type connectedBody func(ctx context.Context, c *client.Client, args []string) error

func (a *app) connected(run connectedBody) func(*cobra.Command, []string) error {
	return a.connectedAs(certs.Client, run)
}

func (a *app) connectedAs(role certs.Role, run connectedBody) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if len(a.cluster) == 0 {
			return errNoCluster
		}
		c, err := access.Connect(a.cluster, a.certsDir, role)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(command.Context(), c, args)
	}
}
