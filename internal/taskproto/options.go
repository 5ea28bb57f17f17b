package taskproto

import (
	"github.com/raftmr/raftmr/internal/format"
)

// Header says how to treat the first record of each input file.
type Header = format.Header

// The values of --header. With HeaderUnset a first record is data, and CSV
// files are not split.
const (
	HeaderUnset  = format.HeaderUnset
	HeaderNone   = format.HeaderNone
	HeaderSkip   = format.HeaderSkip
	HeaderRepeat = format.HeaderRepeat
)

// Options are the settings of a job that its tasks need.
type Options struct {
	Params map[string]string
	// MemoryBytes bounds the engine's memory in one task process.
	MemoryBytes int64
	// Format is that of every input file. If it is empty, each file's content and name decide.
	Format format.Name
	// Columns are the only ones that the job needs of a Parquet file. Empty means all.
	Columns []string
	// OutputFormat is that of the job's parts, and Schema declares their columns. Empty means lines.
	OutputFormat format.Name
	Schema       string
	// Compressed means that the worker compresses the output's files, and Printed
	// that the client prints its parts one after another.
	Compressed, Printed bool
	// Delimiter ends a record. Empty means LF or CRLF.
	Delimiter string
	// LoneCR makes a CR with no LF end a record too, as in Hadoop.
	LoneCR bool
	Header Header
	// KeyFields is how many tab-separated fields of a command's line are its key.
	KeyFields int
	// PartitionFields is how many of a key's fields choose its reducer; 0 means all.
	PartitionFields int
	// SkipBadRecords is how many records may fail in one map task and be left out.
	SkipBadRecords int64
	// SampleRecords, if positive, is how many records a task reads from its files at most.
	SampleRecords int64
	// Profile asks for a CPU profile of each task of a stage.
	Profile bool
	// WorkDir, if set, is the absolute path of the shared folder that tasks run in.
	WorkDir string
	// Command is set for a job made of commands.
	Command *Command
	// Each is set for a job of "raftmr each".
	Each *Each
	// Python is set for a pipeline in Python.
	Python *Python
}

// Python says how to run a pipeline in Python.
type Python struct {
	// Script is the name of the job's file in the task's working directory.
	Script string
	// Interpreter is the value of --python. Empty means python3.
	Interpreter string
}

// FormatOptions returns the settings that concern the input's formats.
func (o Options) FormatOptions() format.Options {
	return format.Options{
		Delimiter: o.Delimiter, LoneCR: o.LoneCR, Header: o.Header, Columns: o.Columns,
		KeepInnerMarks: o.Command != nil && o.Command.Hadoop != nil,
		Stream:         o.Command != nil && o.Command.Mapper != "",
	}
}

// FormatOf returns the format of an input file whose content doesn't name one.
func (o Options) FormatOf(fileName string) format.Name {
	if o.Format != "" {
		return o.Format
	}
	return format.Choose(fileName, o.FormatOptions())
}

// These name the counter of the records that SkipBadRecords has left out.
const (
	SkippedGroup = "raftmr"
	SkippedName  = "skipped_records"
)
