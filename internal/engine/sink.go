package engine

import (
	"cmp"
	"fmt"

	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/engine/partition"
	"github.com/raftmr/raftmr/internal/shuffle"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// MaxPairBytes bounds the size of a key and its value together. The limit is
// lower with less than 512 MiB of memory: about a quarter of it.
const MaxPairBytes = shuffle.MaxPairBytes

// Sink takes the pairs of one stage output.
type Sink struct {
	task *Task
	// maxPairBytes is the limit under the task's budget.
	maxPairBytes int

	// At most one of these is set, and it takes the pairs. A combiner passes them
	// on to another Sink. With none, the pairs are dropped, as they are when a
	// sample has no use for them.
	combiner combiner
	buffers  *partition.Buffers
	sampler  *partition.Sampler
	part     *Output

	// end is the sink behind the combiner.
	end *Sink

	spec OutputSpec
	// The output's partitions are those of buffers from first onward.
	first, partitions int
	// ranges is set if the output is ordered.
	ranges *partition.Ranges
	// records and partitionBytes count what went into buffers.
	records        int64
	partitionBytes []int64
}

// PartSink returns a sink that writes each pair to the task's part, as the line key<TAB>value.
func (t *Task) PartSink() *Sink {
	return &Sink{task: t, maxPairBytes: t.runner.budget.pair(), part: t.Output()}
}

// Emit takes a copy of a pair.
func (s *Sink) Emit(key, value []byte) {
	size := len(key) + len(value)
	s.task.Progress()
	switch {
	case size > s.maxPairBytes:
		s.task.refusePair(size)
	case s.combiner != nil:
		s.combiner.add(key, value)
	case s.buffers != nil:
		s.count(s.write(key, value), 1, size)
	case s.sampler != nil:
		s.sampler.Add(s.partitionKey(key), size)
	case s.part != nil:
		s.part.Pair(key, value)
	}
}

// PastCombiner returns the sink to which this one's combiner sends its pairs.
func (s *Sink) PastCombiner() *Sink { return cmp.Or(s.end, s) }

// Flush sends on all that the sink's combiner holds.
func (s *Sink) Flush() {
	if s.combiner != nil {
		s.combiner.flush()
	}
}

// Written returns the number and size of the pairs that are in the stage output so far.
func (s *Sink) Written() (records, bytes int64) {
	end := s.PastCombiner()
	for _, size := range end.partitionBytes {
		bytes += size
	}
	return end.records, bytes
}

// count notes that a partition has got some pairs, each of this size.
func (s *Sink) count(partition int, pairs int64, size int) {
	s.records += pairs
	s.partitionBytes[partition] += pairs * int64(size)
}

// write adds a pair to its partition, which it returns, without checking or counting it.
func (s *Sink) write(key, value []byte) (chosen int) {
	switch {
	case s.spec.Partition != nil:
		if chosen = s.spec.Partition(s.partitionKey(key), s.partitions); chosen < 0 || chosen >= s.partitions {
			s.task.failWith(fmt.Errorf("the Partition function chose reducer %d of %d for key %.80q", chosen, s.partitions, key))
			return 0
		}
	case s.partitions == 1:
	case s.ranges != nil:
		chosen = s.ranges.Find(s.partitionKey(key))
	case s.spec.IntegerKeys:
		chosen = partition.Integer(codec.Integer(s.partitionKey(key)), s.partitions)
	default:
		chosen = partition.Hash(s.partitionKey(key), s.partitions)
	}
	s.checkWrite(s.buffers.Add(s.first+chosen, key, value))
	return chosen
}

func (s *Sink) checkWrite(err error) {
	if err != nil && s.task.Err() == nil {
		s.task.failWriting(err)
	}
}

func (s *Sink) partitionKey(key []byte) []byte {
	if s.spec.PartitionKey != nil {
		return s.spec.PartitionKey(key)
	}
	return key
}

func (t *Task) failWriting(err error) { t.failHost("writing "+t.info.Stage.Name+" output", err) }

// stageOutputs are all the stage outputs of a task. They share one shuffle
// file, in which each output's partitions follow those of the outputs before it.
type stageOutputs struct {
	task *Task
	// sinks are what the task's code writes to. The same element of ends is the
	// sink behind its combiner, or the same sink if it has none.
	sinks, ends []*Sink
	// buffers is nil in a sample task, and in a task with no stage outputs.
	buffers *partition.Buffers
}

func openStageOutputs(t *Task) *stageOutputs {
	r, planned := t.runner, t.info.Stage.Outputs
	o := &stageOutputs{task: t}
	partitions := 0
	for i, output := range planned {
		if len(output.Boundaries) >= output.Partitions {
			t.failWith(BadInput(fmt.Errorf("output %d of stage %q has %d boundaries, and only %d partitions", i, t.info.Stage.Name, len(output.Boundaries), output.Partitions)))
			return o
		}
		o.ends = append(o.ends, &Sink{task: t, maxPairBytes: r.budget.pair(), spec: t.code.Outputs[i], first: partitions, partitions: output.Partitions})
		partitions += output.Partitions
	}
	if t.info.Kind == taskproto.Run && partitions > 0 {
		o.buffers = partition.NewBuffers(r.arena, min(r.budget.partitions(), r.arena.Untaken()/4), partitions, t.host.CreateShuffle)
	}
	for i, end := range o.ends {
		end.buffers, end.partitionBytes = o.buffers, make([]int64, end.partitions)
		if planned[i].Ordered && t.info.Kind == taskproto.Sample {
			end.sampler = partition.NewSampler(r.budget.partitions() / 2 / len(planned))
			end.sampler.LimitTo(end.partitions)
		} else if planned[i].Ordered {
			end.ranges = partition.NewRanges(planned[i].Boundaries)
		}
	}
	o.sinks = addCombiners(t, o.ends)
	return o
}

// finish completes the outputs of a task that has succeeded.
func (o *stageOutputs) finish() {
	t := o.task
	for _, sink := range o.sinks {
		sink.Flush()
	}
	if t.info.Kind == taskproto.Sample {
		t.result.Boundaries = make([][][]byte, len(o.ends))
	}
	for i, end := range o.ends {
		if end.sampler != nil {
			t.result.Boundaries[i] = end.sampler.Boundaries(end.partitions)
		}
	}
	if o.buffers != nil {
		var err error
		if t.result.Digest, err = o.buffers.Finish(); err != nil {
			t.failWriting(err)
		}
	}
}

func (o *stageOutputs) close() {
	stats := &o.task.result.Stats
	stats.Outputs = make([]taskproto.OutputSize, len(o.ends))
	for i, end := range o.ends {
		if spec := end.spec; !spec.Uncounted {
			records, bytes := end.Written()
			stats.RecordsOut, stats.BytesOut = stats.RecordsOut+records, stats.BytesOut+bytes
			stats.Outputs[i] = taskproto.OutputSize{
				Records: records, PartitionBytes: end.partitionBytes, Grouped: spec.PartitionKey != nil, CustomPartitioner: spec.Partition != nil,
				Combined: spec.Combiner.mode != notCombined && spec.Combiner.mode != countingRepeats,
			}
		}
	}
	if o.buffers != nil {
		o.buffers.Close()
	}
}
