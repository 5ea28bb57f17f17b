package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/staging"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/jobs"
	commands "github.com/raftmr/raftmr/mr/jobs/command"
)

const (
	defaultMemoryBytes = 256 << 20
	minMemoryBytes     = 16 << 20
	defaultMaxAttempts = 4
	defaultTaskTimeout = 10 * time.Minute
)

// runFlags are those flags of `run` that don't go straight into the job.
type runFlags struct {
	command       taskproto.Command
	files, params []string
	maxAttempts   uint32
	timeout       time.Duration
	noBackups     bool
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	l := &launch{}
	l.Spec = &wire.JobSpec{}
	m := &l.Manifest
	m.Reducers, m.Options.MemoryBytes = manifest.ReducersDefault, defaultMemoryBytes
	command := &cobra.Command{
		Use:   "run {JOB | --mapper CMD} --input PATH --output DIR",
		Short: "Run a job, on this machine or on a cluster",
		Long: `Run a job and wait for it. Without --cluster it runs on this machine.

JOB is wordcount, index, grep, sort, a Go package or file, or a job already built.
In its place, --mapper and --reducer take shell commands that read and write lines.`,
		Example: `  raftmr run wordcount --input books --output counts
  raftmr run grep --param pattern='ERROR|FATAL' --input 'logs/**/*.gz' --output errors
  raftmr run ./examples/bytes-per-client --input access.log --output bytes
  raftmr run --mapper 'python3 map.py' --reducer 'python3 reduce.py' --file map.py --file reduce.py --input logs --output out`,
		Args: f.checkArguments,
		RunE: func(command *cobra.Command, args []string) error {
			if slices.Contains(l.Spec.GetAfter(), "") {
				return usageError{errors.New("--after is empty; was the job before this one submitted?")}
			}
			if err := errors.Join(f.applyOptions(l), f.applyProgram(l, args)); err != nil {
				return usageError{err}
			}
			return a.launch(command.Context(), l)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&m.Input.Patterns, "input", nil, "file, folder, glob or s3:// `path` to read; repeat for more")
	flags.StringVar(&l.Spec.Output, "output", "", "`folder` or s3:// prefix to create")
	flags.StringVar(&f.command.Mapper, "mapper", "", "shell `command` that turns input lines into key<TAB>value lines")
	flags.StringVar(&f.command.Combiner, "combiner", "", "shell `command` that shrinks a mapper's sorted output")
	flags.StringVar(&f.command.Reducer, "reducer", "", "shell `command` that reads the lines sorted by key")
	flags.StringArrayVar(&f.files, "file", nil, "file or folder at `path` to put in each task's working directory; repeat for more")
	flags.StringArrayVar(&f.params, "param", nil, "`KEY=VALUE` for the job; repeat for more")
	flags.StringArrayVar(&m.Env, "env", nil, "`KEY=VALUE` for the tasks' environment; repeat for more")
	flags.Var((*reducerCount)(&m.Reducers), "reducers", "`number` of reducers: 0 for map-only, auto to size by the input (default: the job's choice)")
	flags.IntVar(&m.Options.KeyFields, "key-fields", 0, "`number` of tab-separated fields in a command's key (default 1)")
	flags.IntVar(&m.Options.PartitionFields, "partition-fields", 0, "`number` of the key's fields that choose its reducer (default all)")
	flags.Var((*escapedText)(&m.Options.Delimiter), "delimiter", "`text` that ends a record, with escapes such as \\0 or \\r (default LF or CRLF)")
	flags.StringVar(&m.Input.Encoding, "encoding", "", "`name` of the input's character set, such as latin1 or shift_jis")
	flags.Var(choice(&m.Options.Header, taskproto.HeaderNone, taskproto.HeaderSkip, taskproto.HeaderRepeat), "header", "each file's first line: `none|skip|repeat` (data, left out, or given to every split)")
	flags.Var(choice(&m.Compress, "gzip", "zstd"), "compress", "compress the output with `gzip|zstd`")
	flags.Var(choice(&m.Encryption.Method, "AES256", "aws:kms", "aws:kms:dsse"), "sse", "have S3 encrypt the output with `AES256|aws:kms|aws:kms:dsse` (default: as the bucket does)")
	flags.StringVar(&m.Encryption.KMSKey, "sse-kms-key-id", "", "`key` in KMS for --sse aws:kms (default: the account's)")
	flags.Var((*byteSize)(&m.Input.SplitBytes), "split-size", "input `size` of one map task, such as 64MiB (default: by the input's size)")
	flags.BoolVar(&m.Input.NoSplit, "no-split", false, "never cut a file between tasks")
	flags.Var((*byteSize)(&m.Options.MemoryBytes), "memory", "`size` of the engine's memory in one task")
	flags.BoolVar(&m.Input.SkipBadFiles, "skip-bad-files", false, "leave out, and list, files that are cut short or corrupt")
	flags.Int64Var(&m.Options.SkipBadRecords, "skip-bad-records", 0, "leave out, and list, up to this `number` of records in each task that make a Go Map fail")
	flags.Uint32Var(&f.maxAttempts, "max-attempts", defaultMaxAttempts, "`number` of failures of one task that fail the job; 0 for no limit")
	flags.DurationVar(&m.TaskTimeout, "task-timeout", defaultTaskTimeout, "fail an attempt that makes no progress for this `time`; 0 for never")
	flags.BoolVar(&f.noBackups, "no-backups", false, "never run a second attempt beside a slow one")
	flags.StringVar(&l.Spec.Name, "name", "", "`name` to show in lists (default: the job's)")
	flags.DurationVar(&f.timeout, "timeout", 0, "fail the job if it runs longer than this `time`")
	flags.StringArrayVar(&l.Spec.After, "after", nil, "start when the job with this `id` has succeeded, and fail if it doesn't; repeat to wait for several")
	flags.BoolVar(&l.skipIfDone, "skip-if-done", false, "succeed at once if the output has its _SUCCESS file; if a job of the cluster is writing it, use that job")
	flags.BoolVar(&l.detach, "detach", false, "print the job's id and leave it running")
	flags.IntVar(&l.slots, "slots", 0, "`number` of tasks at once without --cluster (default: one for each core)")
	require(command, "input", "output")
	return command
}

// checkArguments explains the extra words that a shell makes of an unquoted glob.
func (f *runFlags) checkArguments(_ *cobra.Command, args []string) error {
	const advice = "--input and --file take one path each, so repeat the flag, or quote a glob: --input 'logs/*.gz'"
	switch {
	case len(args) > 0 && f.command != taskproto.Command{}:
		return fmt.Errorf("unexpected argument %q: --mapper and --reducer replace the job's name, and need quotes if they have spaces.\n%s", args[0], advice)
	case len(args) > 1:
		return fmt.Errorf("unexpected argument %q after the job %q.\n%s", args[1], args[0], advice)
	}
	return nil
}

func (f *runFlags) applyOptions(l *launch) error {
	options := &l.Manifest.Options
	switch {
	case l.Spec.GetOutput() == "":
		return errors.New("--output is empty")
	case l.Manifest.Encryption.KMSKey != "" && !strings.HasPrefix(l.Manifest.Encryption.Method, "aws:kms"):
		return errors.New("--sse-kms-key-id needs --sse aws:kms")
	case options.MemoryBytes < minMemoryBytes:
		return errors.New("--memory must be at least 16MiB")
	case min(options.KeyFields, options.PartitionFields) < 0 || options.SkipBadRecords < 0 || min(f.timeout, l.Manifest.TaskTimeout) < 0:
		return errors.New("counts and times can't be negative")
	}
	var err error
	if options.Params, err = keyValues("--param", f.params); err != nil {
		return err
	}
	if _, err := keyValues("--env", l.Manifest.Env); err != nil {
		return err
	}
	for _, path := range f.files {
		if path == "" {
			return errors.New("--file is empty")
		}
		// As with cp, "." and "folder/." stand for what is in the folder.
		name := filepath.Base(path)
		if name == ".." {
			name = "."
		}
		l.Files = append(l.Files, staging.Shipped{Path: path, Name: name})
	}
	l.Spec.MaxMapAttempts, l.Spec.MaxReduceAttempts = f.maxAttempts, f.maxAttempts
	l.Spec.NoMapBackups, l.Spec.NoReduceBackups = f.noBackups, f.noBackups
	l.Spec.TimeoutMs = (f.timeout + time.Millisecond - 1).Milliseconds()
	return input.CheckEncoding(l.Manifest.Input.Encoding)
}

func (f *runFlags) applyProgram(l *launch, args []string) error {
	switch {
	case len(args) == 0 && f.command == taskproto.Command{}:
		return errors.New("name a job (wordcount, index, grep, sort, or Go code), or give --mapper")
	case l.Manifest.Reducers == 0 && f.command.Combiner+f.command.Reducer != "":
		return errors.New("with --reducers 0 the job is map-only, and would never run its --reducer or --combiner; leave one or the other out")
	case len(args) == 0 && l.Manifest.Options.SkipBadRecords > 0:
		return errors.New("--skip-bad-records is for Go jobs: a command must skip bad lines itself")
	case len(args) == 0:
		l.Manifest.Builtin, l.Manifest.Options.Command = commands.Name, &f.command
		l.nameAfterCommands(&f.command)
		_, err := mr.Check(commands.Job(""), l.Manifest.Options)
		return err
	case l.Manifest.Options.KeyFields != 0:
		return errors.New("--key-fields is for --mapper: a Go job says itself what its keys are")
	}
	l.Spec.Program, l.Spec.Name = args[0], cmp.Or(l.Spec.GetName(), filepath.Base(args[0]))
	if job, builtin := jobs.Lookup(args[0]); builtin {
		l.Manifest.Builtin = args[0]
		_, err := mr.Check(job, l.Manifest.Options)
		return err
	}
	l.source = args[0]
	return nil
}

// nameAfterCommands describes a job of commands for people to see.
func (l *launch) nameAfterCommands(c *taskproto.Command) {
	stages := slices.DeleteFunc([]string{c.Mapper, c.Combiner, c.Reducer}, func(stage string) bool { return stage == "" })
	l.Spec.Program = cmp.Or(strings.Join(stages, " → "), "identity")
	l.Spec.Name = cmp.Or(l.Spec.GetName(), c.Mapper, l.Spec.GetProgram())
}
