package client

import (
	"io"
	"math"
	"time"

	"github.com/raftmr/raftmr/internal/kept"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/mr/jobs/command/streaming"
)

// These are the values that a Spec's zero fields stand for.
const (
	DefaultMemoryBytes = taskproto.DefaultMemoryBytes
	DefaultMaxAttempts = 4
	DefaultTaskTimeout = 10 * time.Minute
)

// These are the least that Spec.MemoryBytes and Spec.TaskMemoryBytes may be.
const (
	MinMemoryBytes     = 16 << 20
	MinTaskMemoryBytes = 2 * MinMemoryBytes
)

// Unlimited lifts the limit when it is a MaxAttempts or a TaskTimeout.
const Unlimited = math.MaxInt64

// RedoNone is the Spec.Redo that reuses all kept work, although the code has changed.
const RedoNone = kept.RedoNone

// These are the special values of Spec.Reducers.
const (
	// MapOnly writes the maps' output as it is, with no reduce stage.
	MapOnly = -1
	// AutoReducers chooses the number by the input's size, whatever the job prefers.
	AutoReducers = -2
)

// Spec describes a job. It needs an input, Output, and one of Job, a command and Each.
// Any other field that is zero has the default of `raftmr run`. Relative paths
// start from the working directory.
type Spec struct {
	// Name is shown in lists of jobs. It defaults to Job's last name, or to Mapper or Each.
	Name string

	// Job is wordcount, index, grep, sort, a Go package or file, a job already built,
	// or a Python script. The modules and packages beside a script are shipped with it.
	Job string
	// Python is the interpreter that runs a Python script on the workers: a path, or
	// a name on their PATH. It defaults to python3.
	Python string
	// Mapper, Combiner and Reducer are shell commands that read and write lines.
	// They take the place of Job. An empty one passes its input on.
	Mapper, Combiner, Reducer string
	// Streaming, if set, runs the commands as Hadoop Streaming would, with no shell.
	Streaming *streaming.Settings
	// Each is a shell command to run once for each input file, in the place of Job.
	// In it {in} stands for a local path to the file, which is otherwise its stdin, and
	// {out} for a path to write its result, which is otherwise its stdout. The result
	// goes to the file's relative path in Output, with Suffix added.
	Each, Suffix string
	// Params are the job's own parameters, such as grep's "pattern".
	Params map[string]string
	// Env holds KEY=VALUE pairs for the tasks' environment, or a bare KEY to pass
	// on this process's value. A key's last value counts.
	Env []string
	// Files are put in each task's working directory.
	Files []File
	// WorkDir is a folder, shared by the workers, that all tasks run in. By default each
	// has a private one. It can't go with Files.
	WorkDir string

	// Inputs are files, folders, globs and s3:// addresses.
	Inputs []string
	// NamedInputs holds the paths of a pipeline's other inputs, by the names that
	// its code gives them. The job must read exactly the inputs that it is given.
	NamedInputs map[string][]string
	// Stdin is what the input [Stdio] reads, and defaults to standard input. Submit
	// reads it to its end.
	Stdin io.Reader
	// Sample, if positive, makes the job read only that many records from the
	// start of each path in its Inputs and NamedInputs.
	Sample int64
	// AllowEmptyFolders accepts an input that is a folder with no files.
	AllowEmptyFolders bool
	// Format is "text", "csv", "jsonl", "parquet" or "raw". By default each file's
	// format follows from its content and suffix.
	Format string
	// Columns are the only ones that are read from Parquet files. By default all are.
	Columns []string
	// Encoding names the input's character set, such as "latin1".
	Encoding string
	// Delimiter ends a record. It defaults to LF or CRLF.
	Delimiter string
	// LoneCR makes a CR with no LF after it end a record too.
	LoneCR bool
	// Header says what each file's first line is: data ("none"), to be left out
	// ("skip"), or to be given to every split ("repeat"). By default it is data,
	// and CSV files are not split.
	Header string
	// SkipBadFiles leaves out, and lists, files that are cut short or corrupt.
	SkipBadFiles bool
	// SkipBadRecords is how many records in each task may be skipped because they
	// can't be parsed or a function in Go or Python fails on them. They are kept under _rejected/.
	SkipBadRecords int64

	// SplitBytes is the size of one map task's input. By default it follows from
	// the size of the whole input.
	SplitBytes int64
	// NoSplit never cuts a file between tasks.
	NoSplit bool
	// EvenSplits, if its Count is set, takes the place of SplitBytes.
	EvenSplits EvenSplits
	// LinesPerSplit gives each map task that many lines, in place of any size.
	LinesPerSplit int

	// Reducers is a number, MapOnly or AutoReducers. By default the job chooses.
	Reducers int
	// KeyFields is how many tab-separated fields of a command's line are its key.
	// It defaults to 1.
	KeyFields int
	// PartitionFields is how many of a key's fields choose its reducer. It defaults to all.
	PartitionFields int

	// Output is the folder or s3:// prefix to create.
	Output string
	// Overwrite lets the output replace an earlier job's, once the new one is
	// complete. It never replaces a folder that has no _SUCCESS, or that holds a
	// file that the job reads.
	Overwrite bool
	// Stdout gets the job's parts if Output is [Stdio], and defaults to standard
	// output. Wait writes them once the job has succeeded.
	Stdout io.Writer
	// TempDir is a folder or s3:// prefix that the workers share, in which those
	// parts are kept until then. On a cluster it defaults to the working directory.
	TempDir string
	// OutputFormat is "text", which is the default, or "parquet". Parquet needs a
	// Schema, such as "word string, count bigint", and makes a row of each line.
	OutputFormat, Schema string
	// Compress is the output's codec: "gzip", "zstd" or "deflate". It defaults to none.
	Compress string
	// Encryption applies to an output on S3. It defaults to the bucket's own setting.
	Encryption Encryption

	// Profile is a local folder in which Wait saves the merged CPU profile of the
	// job's tasks, as [ProfileName] for Go or [PythonProfileName] for Python.
	Profile string

	// MemoryBytes bounds the engine's memory in one task. It defaults to
	// DefaultMemoryBytes, or to half of TaskMemoryBytes if that is less.
	MemoryBytes int64
	// TaskCPUs and TaskMemoryBytes are what one task needs in all, the job's own code
	// and the programs that it starts included. Workers set that much aside, and those
	// that have less get none of the job. A task that uses more memory is stopped.
	// By default a task counts as one slot and MemoryBytes, and has no limit.
	TaskCPUs        int
	TaskMemoryBytes int64
	// Priority orders jobs that want the same slots: the highest gets free ones first.
	// It may be negative. No running task is stopped to make room.
	Priority int32
	// MaxAttempts is how many failures of one task fail the job. It is also how many
	// times Each is tried on one file.
	MaxAttempts int
	// NoBackups never runs a second attempt beside a slow one.
	NoBackups bool
	// MaxRunning is how many of the job's attempts may run at once, in the whole
	// cluster. By default there is no limit.
	MaxRunning int
	// Stages holds settings for single stages, by name: "map" or "reduce".
	Stages map[string]StageSpec
	// TaskTimeout fails an attempt that makes no progress for this long.
	TaskTimeout time.Duration
	// Timeout fails the job if it runs for longer. By default there is no limit.
	Timeout time.Duration
	// After holds the ids of jobs that must all succeed before this one starts.
	// It needs a cluster.
	After []string
	// SkipIfDone makes Submit safe to repeat. If the output is already complete,
	// the job is skipped and its id is DoneID. If another job of the cluster is
	// writing the output, that job is adopted in place of this one.
	SkipIfDone bool
	// CommandLine is the command that submits the job, word by word. The cluster
	// records it, with the working directory, to show how to resume the job. It must
	// hold no secret. One of more than 4 KiB is not recorded.
	CommandLine []string

	// Resume also makes Submit safe to repeat. It adopts the same job if that is still
	// running, and is skipped if the same job has made the output from the same input.
	// Otherwise it reuses the work that earlier runs for this output have kept.
	Resume bool
	// Redo names the first stage whose kept work must not be reused, or is RedoNone.
	// Resume needs it once the job's code or parameters have changed.
	Redo string
	// Cache is a folder or s3:// prefix that keeps the results of the tasks that read
	// files, so that a later job with the same code reads only new and changed files.
	Cache string
}

// File is a local file or folder that is sent to the tasks.
type File struct {
	Path string
	// Name is what tasks call it, and defaults to Path's last name. With "." a
	// folder's contents are in the working directory itself.
	Name string
	// Archive means that Path is a jar, zip, tar, tgz or tar.gz file, and that
	// tasks get a folder of what it holds.
	Archive bool
}

// EvenSplits cuts the input into splits of one size, and never packs two files
// into one task.
type EvenSplits struct {
	// Count is the number of splits to aim for.
	Count int
	// MinBytes and MaxBytes, if set, bound the size. MinBytes wins.
	MinBytes, MaxBytes int64
}

// Encryption is the server-side encryption that a job asks S3 for.
type Encryption struct {
	// Method is "AES256", "aws:kms" or "aws:kms:dsse".
	Method string
	// KMSKey names a key other than the account's default one.
	KMSKey string
}

// StageSpec overrides a Spec's fields for one stage. A zero field overrides nothing.
type StageSpec struct {
	MaxAttempts int
	NoBackups   bool
	MaxRunning  int
	// ReserveCPUs and ReserveMemoryBytes are set aside for each task, unless the Spec has
	// TaskCPUs or TaskMemoryBytes. Unlike those they never fail a job: a task may
	// use more, and runs alone on a worker that has less.
	ReserveCPUs        int
	ReserveMemoryBytes int64
}

// These are the names of a job's stages.
const (
	StageMap    = "map"
	StageReduce = "reduce"
)
