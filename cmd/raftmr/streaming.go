package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/raftmr/raftmr/client"
	"github.com/raftmr/raftmr/cmd/internal/hadoop"
)

// streamingFlags names the flags of "raftmr run" that "raftmr streaming" has too.
var streamingFlags = []string{"memory", "task-memory", "task-cpus", "priority", "max-running", "workdir", "overwrite", "resume", "redo", "cache", "slots"}

func (a *app) streamingCommand() *cobra.Command {
	var options runOptions
	var line *hadoop.CommandLine
	command := &cobra.Command{
		Use:   "streaming -input PATH -output DIR [-mapper CMD] [-reducer CMD] ...",
		Short: "Run a Hadoop Streaming command line",
		Long: `Take the place of "hadoop jar hadoop-streaming.jar": the same arguments give
the same part files and the same exit status.

  -input PATH[,PATH]   -output DIR            -numReduceTasks N
  -mapper CMD          -combiner CMD          -reducer CMD|aggregate|NONE
  -files PATH[#NAME]   -archives PATH[#NAME]  -cmdenv NAME=VALUE
  -D NAME=VALUE        -conf FILE             -io text|keyonlytext
  -inputformat CLASS   -partitioner CLASS     -lazyOutput   -background

docs/hadoop.md lists the supported properties and classes, and the differences from Hadoop.`,
		Example:            "  raftmr streaming -files map.py,reduce.py -mapper map.py -reducer reduce.py -input logs -output out",
		DisableFlagParsing: true,
		PersistentPreRunE: func(command *cobra.Command, args []string) error {
			own, theirs := ownFlags(command.Flags(), args)
			err := command.Flags().Parse(own)
			if err == nil {
				err = a.prepare(command, nil)
			}
			if help, _ := command.Flags().GetBool("help"); help {
				return pflag.ErrHelp
			}
			if memory := options.spec.MemoryBytes; err == nil && memory != 0 && memory < client.MinMemoryBytes {
				err = errors.New("--memory must be at least 16MiB")
			}
			if err == nil {
				line, err = hadoop.Parse(theirs)
			}
			if errors.Is(err, hadoop.ErrHelp) {
				return pflag.ErrHelp
			}
			return withHadoopStatus(err, hadoop.ExitFailed)
		},
		RunE: func(command *cobra.Command, _ []string) error {
			overrideProperties(&line.Spec, options.spec, command.Flags())
			how := launchOptions{slots: options.how.slots, notes: line.Notes}
			if how.detach = line.Background && len(a.cluster) > 0; line.Background && !how.detach {
				how.notes = append(how.notes, "-background needs --cluster, so this command waits for the job")
			}
			submitted, err := a.launch(command.Context(), line.Spec, how)
			if submitted {
				return withHadoopStatus(err, hadoop.ExitFailed)
			}
			return withHadoopStatus(err, hadoop.ExitNotLaunched)
		},
	}
	all := options.allFlags()
	for _, name := range streamingFlags {
		command.Flags().AddFlag(all.Lookup(name))
	}
	return command
}

// overrideProperties puts the values of streamingFlags in a job. They outrank Hadoop's properties.
func overrideProperties(job *client.Spec, given client.Spec, flags *pflag.FlagSet) {
	job.MemoryBytes, job.TaskMemoryBytes, job.TaskCPUs, job.WorkDir = given.MemoryBytes, given.TaskMemoryBytes, given.TaskCPUs, given.WorkDir
	job.Overwrite, job.Resume, job.Redo, job.Cache = given.Overwrite, given.Resume, given.Redo, given.Cache
	if flags.Changed("priority") {
		job.Priority = given.Priority
	}
	if flags.Changed("max-running") {
		for name, stage := range job.Stages {
			stage.MaxRunning = given.MaxRunning
			job.Stages[name] = stage
		}
	}
}

// ownFlags separates raftmr's flags, with their values, from Hadoop's arguments.
func ownFlags(flags *pflag.FlagSet, args []string) (own, theirs []string) {
	for len(args) > 0 {
		name, _, joined := strings.Cut(strings.TrimPrefix(args[0], "--"), "=")
		flag, n := flags.Lookup(name), 1
		if args[0] != "-h" && (flag == nil || !strings.HasPrefix(args[0], "--")) {
			theirs, args = append(theirs, args[0]), args[1:]
			continue
		}
		if flag != nil && flag.NoOptDefVal == "" && !joined {
			n = min(2, len(args))
		}
		own, args = append(own, args[:n]...), args[n:]
	}
	return own, theirs
}

// withHadoopStatus gives err the exit status that Hadoop has for it, if any.
func withHadoopStatus(err error, otherwise int) error {
	refusal, refused := errors.AsType[*hadoop.Error](err)
	switch {
	case err == nil:
		return nil
	case refused:
		return exitError{err, refusal.Status}
	case errors.Is(err, errInterrupted):
		return exitError{err, hadoop.ExitInterrupted}
	}
	return exitError{err, otherwise}
}
