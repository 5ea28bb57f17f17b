// Package taskproto is the protocol between a worker and a task process.
//
// The worker does all network I/O, decompression and transcoding, and hands the
// task file descriptors. This package and the data path import only the
// standard library, so a job builds quickly and without a network.
package taskproto

import (
	"os"

	"github.com/raftmr/raftmr/internal/format"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/plan"
)

// Version changes whenever a job built against one release could not work with
// a worker of another.
const Version = 2

// Kind says what a task process is asked to do.
type Kind uint8

// The kinds of task.
const (
	// Plan checks the job's options and asks its program for more stages.
	Plan Kind = iota + 1
	// Sample runs a stage on a few short segments, and returns the Boundaries of
	// its ordered outputs. Its stage inputs are empty, and it writes no files.
	Sample
	// Run does one task of a stage.
	Run
)

// Job is sent once, when the process starts. The process's working directory
// holds the shipped files, unless it is the options' WorkDir.
type Job struct {
	ID   id.Job
	Name string
	// Output is for showing to the job's code; the task never opens it.
	Output  string
	Options Options
	// ScratchDir is this process's own, for spills. The worker deletes it.
	ScratchDir string
}

// Task is one piece of work.
type Task struct {
	Kind    Kind
	Index   id.Task
	Attempt id.Attempt
	// Number counts the earlier attempts at this task.
	Number int
	// Stage has its number of Tasks filled in. It is empty in a planning task.
	Stage plan.Stage
	// SourceTasks has an element for each of the stage's inputs, or in a planning
	// task for each of the continuation's. It is the number of tasks that this one
	// reads from there, which is 1 for a SamePartition input.
	SourceTasks []int
	// InputDigests has an element for each of the stage's inputs. Two tasks whose
	// broadcast inputs have the same digest read the same pairs from them.
	InputDigests [][]byte
	// Splits has the number of splits of each of the job's sources, in a task of a stage.
	Splits []int
	// Segments is the task's split, in order, if its stage reads files.
	Segments []Segment
	// Planning is set in a planning task.
	Planning Planning
}

// ReducersUnset is the value of Planning.Reducers if the user asked for no number.
const ReducersUnset = -1

// Planning is what a job's program may base a plan on, besides its options and
// the continuation's inputs. None of it depends on the cluster. The numbers of
// reducers are given only to the job's first planning task.
type Planning struct {
	// InputBytes is the stored size of the job's input files.
	InputBytes int64
	// DataBytes guesses the size of each input once it is decompressed. Its keys
	// are the names of the inputs, and "" for --input. Only the first planning task gets it.
	DataBytes map[string]int64
	// DryRun means that the plan will only be shown. A program that would ask for
	// more planning may guess at the later stages instead.
	DryRun bool
	// Reducers is the number that the user asked for, or ReducersUnset. With
	// "--reducers auto" it equals DefaultReducers.
	Reducers int
	// DefaultReducers suits the size of the input. It is at least 1.
	DefaultReducers int
	// Stages counts the stages of the job's earlier plans, so it is the number of this plan's first.
	Stages int
	// State is that of the continuation which asked for this task.
	State []byte
}

// Planned is the result of a planning task.
type Planned struct {
	plan.Plan
	// Sources are the sets of files that the job's stages read. Only the job's
	// first plan names them. With none, the job has one source, which is --input.
	Sources []Source
	// FilePerTask makes every input file, whole, a split of its own. Only the
	// job's first plan can ask for that.
	FilePerTask bool
	// ProgramPerFile says that each input file costs the start of a program, however small it is.
	ProgramPerFile bool
	// JoinSplits promises that the job's output is the same whichever splits share
	// a task, so that a small cluster may give one task several.
	JoinSplits bool
	// FastMap says that the stages which read files go about as fast as the files
	// can be read from memory, so that splits should be large.
	FastMap bool
	// Notes are lines for the job's summary. A later plan may repeat those of an earlier one.
	Notes []string
}

// Segment is a part of one input file. It owns the records that start at an
// offset in [Offset, Offset+Length).
type Segment struct {
	// Name is the file's path, starting as the user typed it.
	Name string
	// Location is its absolute path or s3:// address.
	Location string
	Offset   int64
	Length   int64
	// Whole means read to the end of the stream. Length is then the stored
	// size, which differs from the stream's if it is compressed or transcoded.
	Whole bool
	// Last means that the segment reaches the end of its file.
	Last bool
	// FileSize is the file's stored size when the job listed it.
	FileSize int64
	// Result is the path, within the output, of the file that "raftmr each" makes from this one.
	Result string
	// Format is the file's format, and Context what that format noted when it planned the segment.
	Format  format.Name
	Context string
	// SplitIndex numbers the split that the segment is part of, if the stage has JoinedSplits.
	SplitIndex id.Task
}

// Split returns the segment as its format knows it.
func (s Segment) Split() format.Split {
	return format.Split{Offset: s.Offset, Length: s.Length, Whole: s.Whole, Context: s.Context}
}

// Host is the worker, as a running task sees it. The task closes each file.
// When a stream behind a descriptor breaks, the task may see only its end: the
// worker knows the cause, and fails the attempt whatever the task returns.
type Host interface {
	// OpenInput returns a segment's file, decoded, from offset to its end: a
	// regular file at that position, or a pipe that may be closed early. A
	// UTF-8 byte-order mark is still there. Parquet is read by ranges, so its
	// pipe ends after expect bytes, unless that is 0.
	OpenInput(segment int, offset, expect int64) (*os.File, error)
	// CreateShuffle returns the empty regular file for all the task's stage
	// outputs. In it, the partitions of each output follow those of the outputs
	// before it. A task that emits nothing doesn't call it.
	CreateShuffle() (*os.File, error)
	// OpenStageInput returns the task's share of one stage input, as a stream of
	// frames in the order of the source tasks; see package shuffle. A task opens
	// each input at most once. It may have several open at a time, leave one
	// waiting for long, or close one before its end.
	OpenStageInput(input int) (*os.File, error)
	// CreateOutput returns a regular file or a pipe for one output file, named
	// by a relative path such as "part-00003". The worker compresses, uploads
	// and syncs it.
	CreateOutput(name string) (*os.File, error)
	// Progress says that the task has moved, which resets its timeout.
	Progress(fraction float64, status string)
}

// Result ends a task.
type Result struct {
	// Failure is nil on success.
	Failure *Failure
	// Planned is set by a planning task.
	Planned Planned
	// Boundaries is set by a sample task, and has an element for each of the stage's outputs.
	Boundaries [][][]byte
	// Digest is that of the shuffle file; empty if none was made.
	Digest []byte
	Stats  Stats
	// Children is filled in by Serve, unless the runner has set ChildrenKept. So is Profile, in pprof's format, if the options ask for it.
	Children Children
	Profile  []byte
}

// Blame says what caused a failure, which decides what happens next.
type Blame uint8

// The kinds of blame.
const (
	// BlameCode is an error, panic or exit status of the job's. It is retried.
	BlameCode Blame = iota + 1
	// BlameInput is bad input or a bad option. It fails the job at once.
	BlameInput
	// BlameHost is a system error on this machine, such as a full scratch disk.
	BlameHost
	// BlameShuffle is damage in the output of an earlier task.
	BlameShuffle
	// BlameUnfit means that this machine lacks a program that the job needs. The worker declines the job.
	BlameUnfit
)

// Failure is why a task failed.
type Failure struct {
	Blame Blame
	// Message starts with the cause, and names the input file and offset if known.
	Message string
	// With BlameShuffle, the damage is in what task Source wrote for stage input Input.
	Input  int
	Source id.Task
}

func (f *Failure) Error() string { return f.Message }

// OutputSize is what a task wrote to one stage output.
type OutputSize struct {
	Records int64
	// PartitionBytes is the size of the keys and values that each partition's reader will get.
	PartitionBytes []int64
	// These are as in wire.OutputSize.
	Combined, Grouped, CustomPartitioner bool
}

// Stats is what a task did.
type Stats struct {
	RecordsIn, BytesIn   int64
	RecordsOut, BytesOut int64
	Spills, SpilledBytes int64
	// Counters are the user's, by "group.name".
	Counters map[string]int64
	// CountersByResult says which of them came from each file of "raftmr each", by the name of its result.
	CountersByResult map[string]map[string]int64
	// Outputs has an element for each stage output.
	Outputs []OutputSize
	// HotKey is the start of the sorted key, or group of keys, that had the most
	// data, and HotKeyBytes is how much.
	HotKey      []byte
	HotKeyBytes int64
	// Notes are lines for the user, such as skipped records.
	Notes []string
}
