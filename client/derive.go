package client

// This file derives, from a Spec, what workers and coordinators are told of a
// job. Only it and needs.go apply defaults.

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/raftmr/raftmr/internal/bundle"
	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/format"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/python"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/mr/jobs"
	"github.com/raftmr/raftmr/mr/jobs/command"
)

// The Raft log keeps a job's inputs and program only for display, and only this much of them.
const (
	shownInputs = 8
	shownBytes  = 512
	// A longer command line is left out whole, since part of one would run another job.
	shownCommandBytes = 4 << 10
)

func (s Spec) hasCommands() bool { return s.Mapper+s.Combiner+s.Reducer != "" || s.Streaming != nil }

// builtinName names the job among those in a worker's own executable. It is
// empty for a job that brings its own code.
func (s Spec) builtinName() string {
	switch {
	case s.hasCommands():
		return command.Name
	case s.Each != "":
		return command.EachName
	case s.inPython():
		return python.JobName
	case slices.Contains(jobs.Names(), s.Job):
		return s.Job
	}
	return ""
}

// taskOptions derives what a task process is told.
func (s Spec) taskOptions() taskproto.Options {
	options := taskproto.Options{
		Params: s.Params, MemoryBytes: s.engineMemoryBytes(),
		Delimiter: s.Delimiter, LoneCR: s.LoneCR, Header: taskproto.Header(s.Header), SkipBadRecords: s.SkipBadRecords,
		SampleRecords: s.Sample, KeyFields: s.KeyFields, PartitionFields: s.PartitionFields, Format: format.Name(s.Format),
		Profile: s.Profile != "", Compressed: s.Compress != "", Printed: s.Output == Stdio,
		Columns: s.Columns, OutputFormat: format.Name(s.OutputFormat), Schema: s.Schema,
	}
	if s.Streaming != nil { // Hadoop reads lines, whatever a file is called.
		options.Format = cmp.Or(options.Format, format.Text)
	}
	if s.hasCommands() {
		options.Command = &taskproto.Command{Mapper: s.Mapper, Combiner: s.Combiner, Reducer: s.Reducer, Hadoop: s.Streaming}
	}
	if s.Each != "" {
		options.Format = format.Raw
		options.Each = &taskproto.Each{Command: s.Each, MaxAttempts: cmp.Or(s.Stages[StageMap].MaxAttempts, s.MaxAttempts, DefaultMaxAttempts)}
	}
	if s.inPython() {
		options.Python = &taskproto.Python{Script: filepath.Base(s.Job), Interpreter: s.interpreter()}
	}
	return options
}

// patterns lists the paths of all the inputs, as manifest.Input holds them.
func (s Spec) patterns() (patterns, names []string) {
	if len(s.NamedInputs) == 0 {
		return s.Inputs, nil
	}
	patterns, names = slices.Clone(s.Inputs), make([]string, len(s.Inputs))
	for _, name := range slices.Sorted(maps.Keys(s.NamedInputs)) {
		for _, pattern := range s.NamedInputs[name] {
			patterns, names = append(patterns, pattern), append(names, name)
		}
	}
	return patterns, names
}

// manifest derives what workers are told, except for the input's listing.
// Relative inputs start from dir.
func (s Spec) manifest(dir string) manifest.Manifest {
	patterns, names := s.patterns()
	m := manifest.Manifest{
		Builtin: s.builtinName(), Options: s.taskOptions(),
		Input: manifest.Input{
			Patterns: patterns, Names: names, Dir: dir, AllowEmptyFolders: s.AllowEmptyFolders, Encoding: s.Encoding, SkipBadFiles: s.SkipBadFiles,
			SplitBytes: s.SplitBytes, NoSplit: s.NoSplit, EvenSplits: manifest.EvenSplits(s.EvenSplits), LinesPerSplit: s.LinesPerSplit,
			Each: s.Each != "", Suffix: s.Suffix, StableSplits: s.Cache != "",
		},
		Compress: s.Compress, Overwrite: s.Overwrite, Encryption: manifest.Encryption(s.Encryption),
	}
	m.Env, m.Zone = s.environment()
	switch s.Reducers {
	case 0:
		m.Reducers = manifest.ReducersDefault
	case AutoReducers:
		m.Reducers = manifest.ReducersAuto
	case MapOnly:
		m.Reducers = 0
	default:
		m.Reducers = s.Reducers
	}
	if s.TaskTimeout != Unlimited {
		m.TaskTimeout = cmp.Or(s.TaskTimeout, DefaultTaskTimeout)
	}
	return m
}

// shipped derives the file's entry in a staging request.
func (f File) shipped() bundle.Shipped {
	// As with cp, "." and "folder/." stand for what is in the folder.
	name := filepath.Base(f.Path)
	if name == ".." {
		name = "."
	}
	return bundle.Shipped{Path: f.Path, Name: cmp.Or(f.Name, name)}
}

// jobSpec derives what coordinators are told, except for what comes of staging
// the job. The output is s.Output made absolute.
func (s Spec) jobSpec(output string) *wire.JobSpec {
	name, program := filepath.Base(s.Job), s.Job
	if s.hasCommands() {
		commands := slices.DeleteFunc([]string{s.Mapper, s.Combiner, s.Reducer}, func(text string) bool { return text == "" })
		program = cmp.Or(strings.Join(commands, " → "), "identity")
		name = cmp.Or(s.Mapper, program)
	} else if s.Each != "" {
		name, program = s.Each, s.Each
	}
	spec := &wire.JobSpec{
		Name: clip.Text(cmp.Or(s.Name, name), shownBytes), Program: clip.Text(program, shownBytes), Output: output, Protocol: taskproto.Version, ManifestFormat: manifest.Format,
		After: slices.DeleteFunc(slices.Clone(s.After), func(job string) bool { return job == DoneID }),
	}
	if s.Resume {
		spec.Reuse = wire.Reuse_REUSE_ALL
	} else if s.Cache != "" {
		spec.Reuse = wire.Reuse_REUSE_FILE_STAGES
	}
	spec.MaxMapAttempts, spec.NoMapBackups = s.policy(StageMap)
	spec.MaxReduceAttempts, spec.NoReduceBackups = s.policy(StageReduce)
	spec.MaxRunningMaps, spec.MaxRunningReduces = s.maxRunning(StageMap), s.maxRunning(StageReduce)
	spec.Priority, spec.Required, spec.MapNeeds, spec.ReduceNeeds = s.Priority, s.required(), s.needs(StageMap), s.needs(StageReduce)
	// Rounding up keeps a tiny limit from becoming 0, which means none.
	if spec.TimeoutMs = s.Timeout.Milliseconds(); s.Timeout%time.Millisecond != 0 {
		spec.TimeoutMs++
	}
	patterns, names := s.patterns()
	for i, pattern := range patterns[:min(len(patterns), shownInputs)] {
		if i >= len(s.Inputs) {
			pattern = names[i] + "=" + pattern
		}
		spec.Inputs = append(spec.Inputs, clip.Text(pattern, shownBytes))
	}
	if len(patterns) > shownInputs {
		spec.Inputs = append(spec.Inputs, fmt.Sprintf("and %d more", len(patterns)-shownInputs))
	}
	return spec
}

// commandLine returns what the log keeps of s.CommandLine, which ran in dir. It may be nil.
func (s Spec) commandLine(dir string) *wire.CommandLine {
	if all := dir + " " + strings.Join(s.CommandLine, " "); len(s.CommandLine) == 0 || len(all) > shownCommandBytes || !utf8.ValidString(all) {
		return nil
	}
	return &wire.CommandLine{Dir: dir, Words: s.CommandLine}
}

// policy returns a stage's settings as the log holds them, where 0 attempts means no limit.
func (s Spec) policy(stage string) (maxAttempts uint32, noBackups bool) {
	own := s.Stages[stage]
	if limit := cmp.Or(own.MaxAttempts, s.MaxAttempts, DefaultMaxAttempts); limit <= math.MaxUint32 {
		maxAttempts = uint32(limit)
	}
	return maxAttempts, own.NoBackups || s.NoBackups
}

// maxRunning returns a stage's limit on running attempts, where 0 means no limit.
func (s Spec) maxRunning(stage string) uint32 {
	return uint32(min(cmp.Or(s.Stages[stage].MaxRunning, s.MaxRunning), math.MaxUint32))
}
