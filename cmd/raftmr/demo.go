package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/cmd/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	var ui bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Watch a job survive the death of its leader",
		Long: `Start three coordinators and two workers as real processes on this machine, count words,
kill the leader with SIGKILL in the middle, check the output, and clean up.`,
		Example: `  raftmr demo
  raftmr demo --ui`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			binary, err := os.Executable()
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			// Piped into `head`, the demo must still live to clean up.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			return demo.Run(ctx, demo.Config{Binary: binary, Out: a.stdout, UI: ui})
		},
	}
	command.Flags().BoolVar(&ui, "ui", false, "show it, slowed down, on the dashboard")
	return command
}
