package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/internal/builtin"
	"github.com/raftmr/raftmr/internal/format"
	"github.com/raftmr/raftmr/internal/format/parquet"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/mr"
)

// UsageError is a mistake in a Spec or a Config. Its message calls a field by
// the name of the matching flag of `raftmr run`.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

// Validate returns a *UsageError for what is wrong with the Spec itself. It
// looks at no file and no cluster. Submit calls it first.
func (s Spec) Validate() error {
	if err := errors.Join(s.checkOptions(), s.checkNeeds(), s.checkEach(), s.checkStdio(), s.checkParquet(), s.checkEnvironment(), s.checkProgram()); err != nil {
		return &UsageError{err}
	}
	return nil
}

func (s Spec) checkOptions() error {
	switch {
	case slices.Contains(s.After, ""):
		return errors.New("--after is empty; was the job before this one submitted?")
	case len(s.Inputs) == 0 && len(s.NamedInputs) == 0:
		return errors.New("--input is missing")
	case s.Output == "":
		return errors.New("--output is empty")
	case s.Overwrite && s.SkipIfDone:
		return errors.New("--overwrite replaces a complete output and --skip-if-done keeps it; give only one of them")
	case s.Redo != "" && !s.Resume:
		return errors.New("--redo says what --resume must not reuse, so it needs --resume")
	case s.Resume && s.Output == Stdio:
		return errors.New("--resume finds earlier work beside the output, so it can't go with --output -; give a folder")
	case s.Encryption.KMSKey != "" && !strings.HasPrefix(s.Encryption.Method, "aws:kms"):
		return errors.New("--sse-kms-key-id needs --sse aws:kms")
	case s.MemoryBytes != 0 && s.MemoryBytes < MinMemoryBytes:
		return errors.New("--memory must be at least 16MiB")
	case slices.ContainsFunc(s.Files, func(f File) bool { return f.Path == "" }):
		return errors.New("--file is empty")
	case s.WorkDir != "" && len(s.Files) > 0:
		return errors.New("with --workdir, tasks have no private folder for shipped files; put those files in that folder, and don't ship them")
	}
	for name, paths := range s.NamedInputs {
		if name == "" || len(paths) == 0 || slices.Contains(paths, "") {
			return fmt.Errorf("--named-input %s= needs both a name and a path", name)
		}
	}
	for name := range s.Stages {
		if name != StageMap && name != StageReduce {
			return fmt.Errorf("the job has no stage %q; its stages are %s and %s", name, StageMap, StageReduce)
		}
	}
	return errors.Join(
		s.checkSigns(),
		checkChoice("--format", s.Format, format.Names()...),
		checkChoice("--header", s.Header, "none", "skip", "repeat"),
		checkChoice("--compress", s.Compress, "gzip", "zstd", "deflate"),
		checkChoice("--sse", s.Encryption.Method, "AES256", "aws:kms", "aws:kms:dsse"),
		input.CheckEncoding(s.Encoding),
	)
}

func (s Spec) checkParquet() error {
	switch asParquet := s.OutputFormat == string(format.Parquet); {
	case !asParquet && s.Schema != "":
		return errors.New("--schema needs --output-format parquet")
	case !asParquet:
		return checkChoice("--output-format", s.OutputFormat, "text", "parquet")
	case s.Schema == "":
		return errors.New("--output-format parquet needs the columns' names and types, as in --schema 'word string, count bigint'")
	case s.Compress != "":
		return errors.New("Parquet is compressed with zstd already; leave out --compress") //nolint:staticcheck // It starts with a name.
	case s.Output == Stdio:
		return errors.New("--output - prints the parts one after another, which would not be a Parquet file; give a folder")
	}
	if err := parquet.CheckSchema(s.Schema); err != nil {
		return fmt.Errorf("--schema: %w", err)
	}
	return nil
}

func (s Spec) checkSigns() error {
	maps, reduces := s.Stages[StageMap], s.Stages[StageReduce]
	for name, negative := range map[string]bool{
		"--reducers":         s.Reducers < 0 && s.Reducers != MapOnly && s.Reducers != AutoReducers,
		"--key-fields":       s.KeyFields < 0,
		"--partition-fields": s.PartitionFields < 0,
		"--max-attempts":     min(s.MaxAttempts, maps.MaxAttempts, reduces.MaxAttempts) < 0,
		"--max-running":      min(s.MaxRunning, maps.MaxRunning, reduces.MaxRunning) < 0,
		"--sample":           s.Sample < 0,
		"--skip-bad-records": s.SkipBadRecords < 0,
		"--split-size":       s.SplitBytes < 0,
		"--timeout":          s.Timeout < 0,
		"--task-timeout":     s.TaskTimeout < 0,
		"LinesPerSplit":      s.LinesPerSplit < 0,
		"EvenSplits":         min(int64(s.EvenSplits.Count), s.EvenSplits.MinBytes, s.EvenSplits.MaxBytes) < 0,
	} {
		if negative {
			return fmt.Errorf("%s can't be negative", name)
		}
	}
	return nil
}

func checkChoice(flag, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s is %q, but must be one of %s", flag, value, strings.Join(choices, ", "))
}

func (s Spec) checkProgram() error {
	switch commands := s.hasCommands(); {
	case s.Job+s.Each == "" && !commands:
		return errors.New("name a job (wordcount, index, grep, sort, a Python script or Go code), or give --mapper")
	case s.Job != "" && commands:
		return fmt.Errorf("--mapper and --reducer replace the job's name; leave out them or %q", s.Job)
	case s.Reducers == MapOnly && s.Combiner+s.Reducer != "":
		return errors.New("with --reducers 0 the job is map-only, and would never run its --reducer or --combiner; leave one or the other out")
	case commands && s.Profile != "":
		return errors.New("--profile is for Go and Python jobs: to profile a command, run it under its own language's profiler")
	case !commands && s.KeyFields != 0:
		return errors.New("--key-fields is for --mapper: a job in Go or Python says itself what its keys are")
	case s.Python != "" && !s.inPython():
		return errors.New("--python is for a job that is a Python script; in a command, name the interpreter yourself")
	}
	if program, ok := builtin.Lookup(s.builtinName()); ok {
		_, err := mr.Check(program, s.taskOptions())
		return err
	}
	return nil
}
