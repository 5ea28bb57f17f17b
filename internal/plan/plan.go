// Package plan describes a job as a graph of stages. Every kind of job compiles
// to a plan: a map-only job has one stage, and a map and a reduce are two.
//
// A job's program makes its plan in a planning task. The shape of the graph goes
// into the Raft log, and the rest stays in the job's staging folder. A plan may
// ask for another planning task, which reads small results of its stages and
// appends more stages.
//
// The package imports only the standard library, because jobs link it.
package plan

// Plan is the result of one planning task.
type Plan struct {
	// Stages are appended to those of the job's earlier plans. Each reads only
	// stages that come before it.
	Stages []Stage
	// Next is nil in the job's last plan.
	Next *Continuation
	// Redone is set by the worker if --redo names a stage of this plan or of an earlier one.
	Redone bool
}

// Stage is a set of tasks that run the same code on different parts of the data.
type Stage struct {
	// Name is shown to users, as in "map 3".
	Name string
	// Tasks may be left 0 in a stage that reads files, which then has a task for
	// each split, and in one with a SamePartition input, which then has as many
	// tasks as the stage that it reads.
	Tasks int
	// ReadsFiles gives each task one split of the job's input files. Source says
	// of which files, if the job's first plan has named several sources.
	ReadsFiles bool
	Source     int
	// JoinedSplits is set by the planner if it gave the job's tasks several splits
	// each. It counts the splits.
	JoinedSplits int
	// Inputs are the outputs of earlier stages that its tasks read.
	Inputs []Input
	// Outputs are what its tasks leave on their workers' disks for later stages.
	Outputs []Output
	// Publishes means that its tasks write files of the job's output.
	Publishes bool
	// Rejects is set by the engine if the job skips bad records. It starts the names
	// of the files in the job's output in which the stage's tasks keep those.
	Rejects string
	// Round is set if the stage is part of a loop.
	Round Round
	// Step tells the job's program what the stage does. Nothing else looks at it.
	Step []byte
	// Identity, if set, stands for Step in the fingerprints of the stage's tasks. Unlike
	// Step, it stays the same when the program is changed only in later stages.
	Identity []byte
	// Positional means that a task's number decides more than the number in its files'
	// names, so a cached result can't serve a task with another.
	Positional bool
	// Steps names the steps of a pipeline that the stage runs, as in "map job.py:7".
	Steps []string
	// Redone is set by the worker if --redo names this stage or an earlier one.
	Redone bool
}

// WritesFiles reports whether the stage's tasks may add any file to the job's output.
func (s Stage) WritesFiles() bool { return s.Publishes || s.Rejects != "" }

// Round is one pass through a loop. It only serves to show the loop to users.
type Round struct {
	// Loop is the loop's name, which no other loop of the job has.
	Loop string
	// Number counts from 1 up to Limit. The loop may end sooner.
	Number, Limit int
}

// SampledPartitions returns the most partitions that one of the stage's ordered
// outputs has, or 0 if none needs boundaries from a sample of the input files.
func (s Stage) SampledPartitions() (most int) {
	for _, output := range s.Outputs {
		if s.ReadsFiles && output.Ordered && output.Partitions > 1 {
			most = max(most, output.Partitions)
		}
	}
	return most
}

// Input is one output of an earlier stage, and the way in which it is read.
type Input struct {
	Kind Kind
	// Stage counts from 0 through the stages of all the job's plans, in order.
	Stage int
	// Output is an index into that stage's Outputs.
	Output int
}

// Kind says which part of an output each task of the reading stage gets.
type Kind uint8

// The kinds of input.
const (
	// Shuffle gives each task its share of the partitions, from every task of
	// the earlier stage. That is one partition if there are as many partitions as
	// reading tasks, and a run of neighbouring ones if there are more.
	Shuffle Kind = iota + 1
	// SamePartition gives task i all that task i of the earlier stage wrote.
	SamePartition
	// Broadcast gives every task all that the earlier stage wrote.
	Broadcast
)

// Output is a stream of key-value pairs that a stage writes.
type Output struct {
	// Partitions is at least 1.
	Partitions int
	// Ordered asks for partitions by ranges of keys instead of by hash. If the
	// stage reads files, the planning task samples them and sets Boundaries.
	Ordered bool
	// Boundaries are the first keys of partitions 1 onward.
	Boundaries [][]byte
}

// Continuation asks for another planning task.
type Continuation struct {
	// Inputs are broadcasts. The planning task runs once they are complete, and
	// must base its choices on them alone: sizes, samples or a loop's condition.
	// If one of them is made again with another result, the stages that the task
	// appended are discarded, and it runs again.
	Inputs []Input
	// Keep lists stages that later plans may read, so that their data is not
	// deleted meanwhile. A stage that is read after its deletion runs again.
	Keep []int
	// State is handed to the job's program in that task.
	State []byte
}
