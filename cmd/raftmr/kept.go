package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/kept"
	"github.com/raftmr/raftmr/internal/sweep"
)

func (a *app) keptCommand() *cobra.Command {
	var discard bool
	command := &cobra.Command{
		Use:   "kept OUTPUT",
		Short: "List or discard the work that is kept for --resume",
		Long: `List the finished work that failed, cancelled and killed runs have kept beside an output.
It needs no cluster. Kept work is removed when a run for that output succeeds, or after seven days.`,
		Example: `  raftmr kept counts
  raftmr kept s3://reports/daily --discard`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("name one output, as it was given to --output")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			list, err := listKept(command.Context(), args[0], discard)
			if err != nil {
				return err
			} else if a.json {
				return report.JSON(a.stdout, list)
			}
			list.Print(a.stdout)
			return nil
		},
	}
	command.Flags().BoolVar(&discard, "discard", false, "remove the kept work; a job that is still running goes on, without the checkpoints that it has so far")
	return command
}

func listKept(ctx context.Context, path string, discard bool) (list report.KeptList, err error) {
	dir, err := os.Getwd()
	if err != nil {
		return list, err
	}
	output, err := blob.Resolve(dir, path)
	if err != nil {
		return list, err
	}
	_ = sweep.Beside(ctx, output, "", nil) // A killed run that it misses is listed as unfinished.
	works, err := kept.Beside(ctx, output)
	if err != nil {
		return list, fmt.Errorf("looking for kept work: %w", err)
	}
	list = report.NewKeptList(output, discard)
	for _, work := range works {
		if work.Output != output {
			list.AddOther(work.Output)
			continue
		}
		if err := work.Measure(ctx); err != nil {
			return list, fmt.Errorf("measuring the work in %s: %w", work.Wrapper(), err)
		}
		if list.Add(work); discard {
			if err := work.Empty(ctx); err != nil {
				return list, work.Explain(err)
			}
		}
	}
	return list, nil
}
