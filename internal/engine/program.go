package engine

import (
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// Segment is the part of an input file that a task reads.
type Segment = taskproto.Segment

// Build makes a job's program from its options, once in each process. Its error
// fails the job before any input is read.
type Build func(options taskproto.Options) (Program, error)

// Program is a job's code. Planning and stages may run in different processes,
// so all that a stage needs from planning must be in its [plan.Stage].
type Program interface {
	// Plan does a planning task. In all but the job's first, inputs holds the
	// pairs of the continuation's inputs. They are not sorted, and their outputs
	// must not have used [CountRepeats].
	Plan(t *Task, planning taskproto.Planning, inputs []*Pairs) (taskproto.Planned, error)
	// Code returns the code for a stage that Plan has made.
	Code(stage plan.Stage) (StageCode, error)
}

// StageCode is what the tasks of one stage run. It declares how it uses each
// input and output, so that the engine can divide the memory before it starts.
type StageCode struct {
	// Inputs and Outputs have an element for each of the stage's.
	Inputs  []InputSpec
	Outputs []OutputSpec
	// LongBuffers is how many buffers from [Task.NewBuffer] Run may fill with a
	// pair of the largest size, even if its sorted inputs have only short ones.
	// Sorting keeps that much memory free, and so spills sooner.
	LongBuffers int
	// PartName names a task's part, in a stage that publishes. The default is
	// part-00000 onward. Two stages of a job must not use the same name.
	PartName func(index int) string
	// OmitEmptyPart leaves out the part of a task that wrote nothing to it.
	OmitEmptyPart bool
	// Prepare, if set, is called before the engine divides the memory, and may set
	// some aside with [Task.Retain], [Task.Reserve] and [Task.ReserveHeap].
	Prepare func(t *Task)
	// Run does one task.
	Run func(t *Task, streams Streams) error
}

// InputSpec says how a stage reads one of its inputs.
type InputSpec struct {
	// Sorted asks for the pairs in the byte order of their keys. Otherwise they
	// stream past by source task, then by partition, then in the order in which
	// they were written. So pairs that were written in key order to one partition,
	// with no combiner, can be read by SamePartition and need no second sort.
	Sorted bool
	// Continues makes a sorted input part of the one before it. Its pairs come in
	// that input's stream, after that input's pairs with the same key.
	Continues bool
	// Combiner must be that of the output which is read.
	Combiner Combiner
	// PartitionKey may be that output's too. The task's stats then name the largest
	// group of keys that had to share a partition, and not the largest key.
	PartitionKey func(key []byte) []byte
}

// OutputSpec says how a stage writes one of its outputs.
type OutputSpec struct {
	// IntegerKeys means that the keys are a pipeline's integers, which have a hash of their own.
	IntegerKeys bool
	// Combiner shrinks the output. It keeps each key's values in order, but may
	// change the order of different keys.
	Combiner Combiner
	// PartitionKey returns the part of a key that chooses its partition. The default is all of it.
	PartitionKey func(key []byte) []byte
	// Partition chooses a partition, from 0. The default is a hash, or a range of
	// keys if the output is ordered.
	Partition func(key []byte, partitions int) int
	// Uncounted keeps the output out of the task's numbers of records and bytes,
	// because it is not the user's data.
	Uncounted bool
}

// Streams are what a task reads and writes, besides its part, which
// [Task.Output] returns. Each may be used from any goroutine, but from one at a
// time, until the task's code returns.
type Streams struct {
	// Files is nil unless the stage reads files.
	Files   *Input
	Inputs  []*Pairs
	Outputs []*Sink
}
