package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
)

// eachFlags names the flags of "raftmr run" that "raftmr each" has too.
var eachFlags = []string{
	"input", "output", "overwrite", "file", "workdir", "param", "env", "dry-run", "sse", "sse-kms-key-id",
	"max-attempts", "task-timeout", "no-backups", "task-memory", "task-cpus", "priority", "max-running",
	"name", "timeout", "after", "skip-if-done", "resume", "redo", "cache", "detach", "slots",
}

func (a *app) eachCommand() *cobra.Command {
	options := new(runOptions)
	command := &cobra.Command{
		Use:   "each COMMAND --input PATH --output DIR",
		Short: "Run a command once for each file",
		Long: `Run a shell command once for each input file, of any kind. Without --cluster it runs on this machine.

{in} stands for a local path to the file, and {out} for a path to write. Without {in} the file is the
command's stdin, and without {out} the result is its stdout. The result goes to the file's relative
path in the output. A file that fails doesn't stop the others: the job fails at the end, and lists them.`,
		Example: `  raftmr each 'gzip -9' --input logs --output packed --suffix .gz
  raftmr each 'ffmpeg -i {in} {out}' --input 'talks/**/*.wav' --output audio --suffix .mp3`,
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 || args[0] == "":
				return errors.New("give the command to run on each file, in quotes, as in 'wc -c {in}'")
			case len(args) > 1:
				return fmt.Errorf("unexpected argument %q after the command %q, which needs quotes if it has spaces.\n%s", args[1], args[0], globAdvice)
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			options.spec.Each = args[0]
			return a.runJob(command, options)
		},
	}
	flags, all := command.Flags(), options.allFlags()
	flags.SortFlags = false
	all.Lookup("output").Usage = "`folder` or s3:// prefix to create"
	all.Lookup("max-attempts").Usage = "`number` of times that the command is tried on one file; 0 for no limit"
	all.Lookup("name").Usage = "`name` to show in lists (default: the command)"
	for _, name := range eachFlags {
		if flags.AddFlag(all.Lookup(name)); name == "output" {
			flags.StringVar(&options.spec.Suffix, "suffix", "", "`text` to add to the name of each result, such as .gz")
		}
	}
	require(command, "output")
	return command
}
