package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/raftmr/raftmr/cmd/internal/report"
)

// app holds what all commands share.
type app struct {
	stdout, stderr io.Writer
	// args are the words of the command line, less the program's name.
	args     []string
	cluster  []string
	certsDir string
	json     bool
	// progress shows, on stderr, the one job that a command may follow.
	progress *report.Progress
	// parsed is set once the command line is known to be well formed.
	parsed bool
}

// allFromEnvironment annotates a command whose own flags, not only the global
// ones, may come from RAFTMR_* variables.
var allFromEnvironment = map[string]string{"environment": "all"}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "raftmr",
		Short: "MapReduce in one binary, with a coordinator that survives its leader's death",
		Example: `  raftmr run wordcount --input books --output counts
  raftmr demo`,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.prepare,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringSliceVar(&a.cluster, "cluster", nil, "any coordinator's `HOST:PORT`, or several (RAFTMR_CLUSTER)")
	flags.StringVar(&a.certsDir, "certs", "", "`folder` of certificates; made for you when everything is on loopback (RAFTMR_CERTS)")
	flags.BoolVar(&a.json, "json", false, "print the result as one JSON object")
	root.AddCommand(
		a.runCommand(),
		a.eachCommand(),
		a.streamingCommand(),
		a.buildCommand(),
		a.keptCommand(),
		a.jobCommand(),
		a.statusCommand(),
		a.uiCommand(),
		a.coordinatorCommand(),
		a.workerCommand(),
		a.certsCommand(),
		a.adminCommand(),
		a.demoCommand(),
		a.completionCommand(),
	)
	a.addVersion(root)
	refuseRepeats(root)
	return root
}

// prepare fills flags from the environment. It also runs cobra's remaining checks
// of the flags, so that any later error is known not to be a usage error.
func (a *app) prepare(command *cobra.Command, _ []string) error {
	var errs []error
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		variable := "RAFTMR_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		wanted := command.Annotations["environment"] == "all" || flag.Name == "cluster" || flag.Name == "certs"
		if value := os.Getenv(variable); wanted && value != "" && !flag.Changed {
			if err := command.Flags().Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", variable, err))
			}
		}
	})
	err := errors.Join(errors.Join(errs...), command.ValidateRequiredFlags(), command.ValidateFlagGroups())
	a.parsed = err == nil
	if a.json {
		a.stdout = &resultWriter{Writer: a.stdout}
	}
	return err
}

// require marks flags that have no default.
func require(command *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(command.MarkFlagRequired(name))
	}
}
