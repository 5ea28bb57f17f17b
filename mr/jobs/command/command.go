// Package command runs jobs whose mapper, combiner and reducer are other
// programs, for both "raftmr run" and "raftmr streaming". It also runs the job of
// "raftmr each", which is described in each.go.
//
// The first two differ in a job's settings, not in its code. A mapper starts once for
// each file of its task, so that it always knows what it reads. Names and
// parameters reach a command as variables, never as shell text.
package command

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/jobs/command/streaming"
)

// Name is what a manifest calls this job.
const Name = "command"

// Job runs the commands in a job's options, with the files of the folder shipped.
func Job(shipped string) mr.Program {
	return mr.StreamFor(func(options mr.Options) (mr.Stream, error) {
		j, err := newJob(options, shipped)
		if err != nil {
			return mr.Stream{}, err
		}
		stream := mr.Stream{
			Check:  func(mr.Options) (mr.Traits, error) { return j.traits, nil },
			Map:    j.mapTask,
			Reduce: j.reduceTask,
			// Under a comparator a value includes its key, so few values repeat.
			TallyRepeats:   j.order.comparator == nil,
			Partition:      j.order.partitioner(),
			OmitEmptyParts: j.hadoop != nil && j.hadoop.LazyOutput,
		}
		if j.combiner.text != "" {
			stream.Combine = j.combine
		}
		if j.reducer.text != "" {
			stream.ReduceBuffers = 1 // It holds each line that the reducer prints.
		}
		return stream, nil
	})
}

// job is what a job's options come to.
type job struct {
	// hadoop is nil for "raftmr run".
	hadoop                    *streaming.Settings
	mapper, combiner, reducer step
	// output lays out a pair in a part file.
	output  layout
	order   order
	traits  mr.Traits
	shipped string
	// spareFolders maps a role to the folders that its last attempt left untouched.
	spareFolders sync.Map
}

// step is a mapper, combiner or reducer.
type step struct {
	role string
	// text is the command, or empty to pass pairs on.
	text string
	// in lays out the pairs that the command reads; out is how it writes them.
	in, out layout
	// stageEnv is as in streaming.Settings.MapEnv.
	stageEnv []string
}

func newJob(options mr.Options, shipped string) (*job, error) {
	c := options.Command
	if c == nil {
		return nil, errors.New("the job has no commands; give --mapper or --reducer")
	}
	j := &job{
		hadoop:   c.Hadoop,
		mapper:   step{role: "mapper", text: c.Mapper},
		combiner: step{role: "combiner", text: c.Combiner},
		reducer:  step{role: "reducer", text: c.Reducer},
		shipped:  shipped,
	}
	if c.Hadoop != nil {
		return j, j.followHadoop()
	}

	// The tab after a key stays with the value, so a line that has none gains none.
	lines := layout{separator: []byte("\t"), keyFields: cmp.Or(options.KeyFields, 1), verbatim: true}
	if options.PartitionFields > lines.keyFields {
		return nil, fmt.Errorf("--partition-fields %d is more than the key's %d; raise --key-fields", options.PartitionFields, lines.keyFields)
	}
	j.mapper.out, j.combiner.in, j.combiner.out, j.reducer.in, j.reducer.out, j.output = lines, lines, lines, lines, lines, lines
	j.traits.ProgramPerFile = c.Mapper != ""
	if c.Reducer != "" {
		j.traits.Reducers = 1 // it may print a total
	} else {
		j.traits.Ordered = options.PartitionFields == 0
	}
	return j, nil
}

func (j *job) followHadoop() (err error) {
	h := j.hadoop
	j.mapper.in, j.mapper.out = newLayout(h.Map.In), newLayout(h.Map.Out)
	j.reducer.in, j.reducer.out = newLayout(h.Reduce.In), newLayout(h.Reduce.Out)
	j.combiner.in, j.combiner.out = j.reducer.in, j.reducer.out
	j.mapper.stageEnv, j.combiner.stageEnv, j.reducer.stageEnv = h.MapEnv, h.MapEnv, h.ReduceEnv
	j.output = layout{separator: []byte(h.OutputSeparator)}
	j.traits.Reducers = 1
	j.order, err = hadoopOrder(h, j.offsetKeys())
	return err
}
