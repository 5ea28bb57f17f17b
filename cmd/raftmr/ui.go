package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/cmd/internal/dashboard"
	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/coordinator/client"
)

func (a *app) uiCommand() *cobra.Command {
	var address string
	command := &cobra.Command{
		Use:   "ui",
		Short: "Serve a dashboard of the cluster, and print the address to open",
		Long: `Serve a dashboard of the cluster on loopback, and print the address to open.

It uses your client certificate and follows the leader. The address holds a random token:
whoever has it can see and cancel jobs, until this command ends.`,
		Example: `  raftmr ui --cluster 127.0.0.1:7101
  raftmr ui --listen 127.0.0.1:8080`,
		Args: cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, c *client.Client, _ []string) error {
			ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
			defer stop()
			server, err := dashboard.Listen(address)
			if errors.Is(err, dashboard.ErrBadAddress) {
				return usageError{err}
			} else if err != nil {
				return err
			}
			// The dashboard starts for a cluster that has no leader, but not for an address where nobody answers.
			if survey := c.Survey(ctx); len(survey.Coordinators) == 0 {
				if _, err := c.Cluster(ctx); err != nil && !errors.Is(err, client.ErrNoLeader) {
					return err
				}
			}
			if a.json {
				err = report.JSON(a.stdout, map[string]string{"url": server.URL()})
			} else {
				_, err = fmt.Fprintln(a.stdout, server.URL())
			}
			if err != nil {
				return err
			}
			fmt.Fprintln(a.stderr, "Open that address in a browser. Ctrl-C ends the dashboard, and no job.")
			// A command from the page may be pasted into a shell that has none of raftmr's variables.
			return server.Serve(ctx, c, report.NewClusterFlags(a.clusterFlags(func(string, string) bool { return true })...))
		}),
	}
	command.Flags().StringVar(&address, "listen", dashboard.AnyPort, "loopback `HOST:PORT`; port 0 picks a free one")
	return command
}
