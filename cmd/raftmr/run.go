package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/raftmr/raftmr/client"
)

// runOptions holds the values of the flags that describe a job.
type runOptions struct {
	spec                 client.Spec
	how                  launchOptions
	files, params, named []string
	maxAttempts          uint32
	dryRun               bool
}

func (a *app) runCommand() *cobra.Command {
	options := new(runOptions)
	command := &cobra.Command{
		Use:   "run {JOB | --mapper CMD} --input PATH --output DIR",
		Short: "Run a job, on this machine or on a cluster",
		Long: `Run a job and wait for it. Without --cluster it runs on this machine.

JOB is wordcount, index, grep, sort, a Python script, a Go package or file, or a job already built.
In its place, --mapper and --reducer take shell commands that read and write lines.`,
		Example: `  raftmr run wordcount --input books --output counts
  raftmr run grep --param pattern='ERROR|FATAL' --input 'logs/**/*.gz' --output errors
  zcat access.log.gz | raftmr run wordcount --input - --sample 1000 --output -
  raftmr run ./examples/bytes-per-client --input access.log --output bytes
  raftmr run clean.py --input 'crawl/*.jsonl.gz' --output clean
  raftmr run --mapper 'python3 map.py' --reducer 'python3 reduce.py' --file map.py --file reduce.py --input logs --output out`,
		Args: func(_ *cobra.Command, args []string) error { return checkRunArguments(options.spec, args) },
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 0 {
				options.spec.Job = args[0]
			}
			return a.runJob(command, options)
		},
	}
	command.Flags().SortFlags = false
	options.addFlags(command.Flags())
	require(command, "output")
	return command
}

// runJob completes the Spec from the other flags, and runs the job.
func (a *app) runJob(command *cobra.Command, o *runOptions) (err error) {
	spec := o.spec
	for _, path := range o.files {
		spec.Files = append(spec.Files, client.File{Path: path})
	}
	// In a Spec 0 means the default, and in these two flags it means no limit.
	spec.MaxAttempts = cmp.Or(int(o.maxAttempts), client.Unlimited)
	spec.TaskTimeout = cmp.Or(spec.TaskTimeout, client.Unlimited)
	if spec.NamedInputs, err = namedInputs(o.named); err != nil {
		return usageError{err}
	}
	if spec.Params, err = keyValues("--param", o.params); err == nil {
		_, err = keyValues("--env", withOwnValues(spec.Env))
	}
	if err != nil {
		return usageError{err}
	}
	if err := a.checkRunFlags(command, spec, o.how); err != nil {
		return usageError{err}
	}
	if o.dryRun {
		return a.dryRun(command.Context(), spec, o.how.slots)
	}
	_, err = a.launch(command.Context(), spec, o.how)
	return err
}

const workDirHelp = "`folder`, shared by the workers, that tasks run in (default: a private one for each task)"

func (o *runOptions) addFlags(flags *pflag.FlagSet) {
	spec := &o.spec
	flags.StringArrayVar(&spec.Inputs, "input", nil, "file, folder, glob or s3:// `path` to read, or - for standard input; repeat for more")
	flags.StringArrayVar(&o.named, "named-input", nil, "`NAME=PATH` of an input that a pipeline reads by its name; repeat for more")
	flags.StringVar(&spec.Output, "output", "", "`folder` or s3:// prefix to create, or - to print the result")
	flags.BoolVar(&spec.Overwrite, "overwrite", false, "replace an earlier job's output, once the new one is complete")
	flags.StringVar(&spec.TempDir, "temp-dir", "", "`folder` or s3:// prefix, shared with the workers, that holds the result for --output - (default on a cluster: the working directory)")
	flags.StringVar(&spec.Mapper, "mapper", "", "shell `command` that turns input lines into key<TAB>value lines")
	flags.StringVar(&spec.Combiner, "combiner", "", "shell `command` that shrinks a mapper's sorted output")
	flags.StringVar(&spec.Reducer, "reducer", "", "shell `command` that reads the lines sorted by key")
	flags.StringArrayVar(&o.files, "file", nil, "file or folder at `path` to put in each task's working directory; repeat for more")
	flags.StringVar(&spec.WorkDir, "workdir", "", workDirHelp)
	flags.StringArrayVar(&o.params, "param", nil, "`KEY=VALUE` for the job; repeat for more")
	flags.StringArrayVar(&spec.Env, "env", nil, "`KEY=VALUE` for the tasks' environment, or KEY to pass on your own value; repeat for more")
	flags.StringVar(&spec.Python, "python", "", "`path` or name of the interpreter that runs a Python job on the workers (default python3)")
	flags.Int64Var(&spec.Sample, "sample", 0, "read only this `number` of records from the start of each input")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print the job's stages, their tasks and the input's size, and run nothing")
	flags.StringVar(&spec.Profile, "profile", "", "save the merged CPU profile of the job's tasks in this `folder`, as "+client.ProfileName+" for Go or "+client.PythonProfileName+" for Python")
	flags.Var((*reducerCount)(&spec.Reducers), "reducers", "`number` of reducers: 0 for map-only, auto to size by the input (default: the job's choice)")
	flags.IntVar(&spec.KeyFields, "key-fields", 0, "`number` of tab-separated fields in a command's key (default 1)")
	flags.IntVar(&spec.PartitionFields, "partition-fields", 0, "`number` of the key's fields that choose its reducer (default all)")
	flags.Var((*escapedText)(&spec.Delimiter), "delimiter", "`text` that ends a record, with escapes such as \\0 or \\r (default LF or CRLF)")
	flags.Var(choice(&spec.Format, "text", "csv", "jsonl", "parquet", "raw"), "format", "read every input file as `text|csv|jsonl|parquet|raw` (default: by its content and suffix)")
	flags.StringSliceVar(&spec.Columns, "columns", nil, "read only the columns with these `names` from Parquet files, separated by commas")
	flags.StringVar(&spec.Encoding, "encoding", "", "`name` of the input's character set, such as latin1 or shift_jis")
	flags.Var(choice(&spec.Header, "none", "skip", "repeat"), "header", "each file's first line: `none|skip|repeat` (data, left out, or given to every split)")
	flags.Var(choice(&spec.OutputFormat, "text", "parquet"), "output-format", "write the output's parts as `text|parquet` (default text)")
	flags.StringVar(&spec.Schema, "schema", "", "`columns` of a Parquet output, such as 'word string, count bigint'")
	flags.Var(choice(&spec.Compress, "gzip", "zstd"), "compress", "compress the output with `gzip|zstd`")
	flags.Var(choice(&spec.Encryption.Method, "AES256", "aws:kms", "aws:kms:dsse"), "sse", "have S3 encrypt the output with `AES256|aws:kms|aws:kms:dsse` (default: as the bucket does)")
	flags.StringVar(&spec.Encryption.KMSKey, "sse-kms-key-id", "", "`key` in KMS for --sse aws:kms (default: the account's)")
	flags.Var((*byteSize)(&spec.SplitBytes), "split-size", "input `size` of one map task, such as 64MiB (default: by the input's size)")
	flags.BoolVar(&spec.NoSplit, "no-split", false, "never cut a file between tasks")
	flags.Var((*byteSize)(&spec.MemoryBytes), "memory", "`size` of the engine's memory in one task (default 256MiB, or half of --task-memory if that is less)")
	flags.Var((*byteSize)(&spec.TaskMemoryBytes), "task-memory", "`size` of all the memory that one task needs, its own programs included; a task that uses more is stopped")
	flags.IntVar(&spec.TaskCPUs, "task-cpus", 0, "`number` of cores that one task needs (default: one slot's share)")
	flags.Int32Var(&spec.Priority, "priority", 0, "jobs with a higher `number` get free slots first; it may be negative")
	flags.BoolVar(&spec.SkipBadFiles, "skip-bad-files", false, "leave out, and list, files that are cut short or corrupt")
	flags.Int64Var(&spec.SkipBadRecords, "skip-bad-records", 0, "move up to this `number` of records in each task to _rejected/, if they can't be parsed or a function in Go or Python fails on them")
	flags.Uint32Var(&o.maxAttempts, "max-attempts", client.DefaultMaxAttempts, "`number` of failures of one task that fail the job; 0 for no limit")
	flags.DurationVar(&spec.TaskTimeout, "task-timeout", client.DefaultTaskTimeout, "fail an attempt that makes no progress for this `time`; 0 for never")
	flags.BoolVar(&spec.NoBackups, "no-backups", false, "never run a second attempt beside a slow one")
	flags.IntVar(&spec.MaxRunning, "max-running", 0, "`number` of the job's tasks that may run at once (default: no limit)")
	flags.StringVar(&spec.Name, "name", "", "`name` to show in lists (default: the job's)")
	flags.DurationVar(&spec.Timeout, "timeout", 0, "fail the job if it runs longer than this `time`")
	flags.StringArrayVar(&spec.After, "after", nil, "start when the job with this `id` has succeeded, and fail if it doesn't; repeat to wait for several")
	flags.BoolVar(&spec.SkipIfDone, "skip-if-done", false, "succeed at once if the output has its _SUCCESS file; if a job of the cluster is writing it, use that job")
	flags.BoolVar(&spec.Resume, "resume", false, "reuse the work that earlier runs kept for this output, follow the same job if it is running, and do nothing if it has succeeded")
	flags.StringVar(&spec.Redo, "redo", "", "with --resume, run this `stage`, or the first that has this step of a pipeline, and all later ones again; none reuses them all although the code has changed")
	flags.StringVar(&spec.Cache, "cache", "", "`folder` or s3:// prefix that keeps results between runs, so that only new and changed files are read")
	flags.BoolVar(&o.how.detach, "detach", false, "print the job's id and leave it running")
	flags.IntVar(&o.how.slots, "slots", 0, "`number` of tasks at once without --cluster (default: one for each core)")
}

// allFlags returns the flags of "raftmr run", for a command that has some of them too.
func (o *runOptions) allFlags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.addFlags(flags)
	return flags
}

// namedInputs reads the values of --named-input. A name may have several paths.
func namedInputs(pairs []string) (map[string][]string, error) {
	inputs := map[string][]string{}
	for _, pair := range pairs {
		name, path, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("--named-input takes NAME=PATH, not %q", pair)
		}
		inputs[name] = append(inputs[name], path)
	}
	return inputs, nil
}

// checkRunFlags finds the mistakes that a Spec can't show.
func (a *app) checkRunFlags(command *cobra.Command, spec client.Spec, how launchOptions) error {
	switch {
	case how.detach && len(a.cluster) == 0:
		return errors.New("a job can outlive this command, or wait for another, only on a cluster: give --cluster")
	case spec.Output == client.Stdio && (how.detach || a.json):
		return errors.New("--output - prints the job's result, so it can't go with --detach or --json, which print the job")
	case spec.Profile != "" && how.detach:
		return errors.New("--profile is saved by this command when the job has ended, so it can't go with --detach")
	case command.Flags().Changed("sample") && spec.Sample < 1:
		return errors.New("--sample must be at least 1")
	}
	return nil
}

const globAdvice = "--input and --file take one path each, so repeat the flag, or quote a glob: --input 'logs/*.gz'"

// checkRunArguments explains the extra words that a shell makes of an unquoted glob.
func checkRunArguments(spec client.Spec, args []string) error {
	switch {
	case len(args) > 0 && spec.Mapper+spec.Combiner+spec.Reducer != "":
		return fmt.Errorf("unexpected argument %q: --mapper and --reducer replace the job's name, and need quotes if they have spaces.\n%s", args[0], globAdvice)
	case len(args) > 1:
		return fmt.Errorf("unexpected argument %q after the job %q.\n%s", args[1], args[0], globAdvice)
	}
	return nil
}
