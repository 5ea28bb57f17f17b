package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/client"
	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/internal/clientwire"
)

// acceptDone lets a command that shows one job take client.DoneID, as a script can't
// know whether its job was skipped.
func (a *app) acceptDone(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		switch {
		case args[0] != client.DoneID:
			return run(command, args)
		case a.json:
			skipped, err := client.New(client.Config{}).Status(command.Context(), client.DoneID)
			if err != nil {
				return err
			}
			return report.JSON(a.stdout, report.NewDetails(clientwire.Status(skipped), nil, nil))
		default:
			_, err := fmt.Fprintln(a.stdout, "The job was skipped, as its output was already complete.")
			return err
		}
	}
}
