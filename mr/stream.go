package mr

import (
	"errors"

	"github.com/raftmr/raftmr/internal/engine"
)

// Stream is a job whose functions each do a whole task: they pull untyped input
// and emit at will. It suits adapters, such as the one that runs other programs;
// most jobs are easier to write as a [Job].
//
// A task's Input, its Sink and each Output may be used from different
// goroutines, one at a time each, until the function returns.
type Stream struct {
	// Check validates the options, before any input is read, and describes the job.
	Check func(options Options) (Traits, error)
	// Map does a map task. It is required.
	Map func(t *Task, in *Input, out *Sink) error
	// Combine, if set, replaces each memory-full of a map's pairs, which it gets
	// sorted. It is called from within Sink.Emit, and after Map returns.
	Combine func(t *Task, in *Pairs, out *Sink) error
	// TallyRepeats makes a job with no Combine faster where long stretches of pairs
	// share a value, such as ("word", "1"). Reduce still gets every pair, in order.
	TallyRepeats bool
	// Reduce does a reduce task. The default writes each pair to the task's part.
	Reduce func(t *Task, in *Pairs) error
	// ReduceBuffers is how many buffers from [Task.NewBuffer] Reduce may fill with
	// a record of the largest size even if its input has only short ones: 0, 1 or 2.
	// Reducers keep that much memory free, and so spill sooner.
	ReduceBuffers int
	// Group and Partition are as in [Job].
	Group     func(key []byte) []byte
	Partition func(key []byte, reducers int) int
	// PartName names the output of a task. The default is part-00000 onward.
	PartName func(index int) string
	// OmitEmptyParts leaves out the part of a task that wrote nothing to it.
	OmitEmptyParts bool
}

// Traits is what a [Stream] says about itself before its input is split.
type Traits struct {
	// Ordered, MapOnly and Reducers are as in [Job].
	Ordered  bool
	MapOnly  bool
	Reducers int
	// FilePerTask gives every file, whole, a map task of its own.
	FilePerTask bool
	// ProgramPerFile says that Map starts a program for each file. Fewer small files then share a task.
	ProgramPerFile bool
}

func (s Stream) compile(options Options) (m *mapReduce, err error) {
	m = &mapReduce{
		mapTask: s.runMap, reduceTask: s.runReduce,
		output:        engine.OutputSpec{PartitionKey: s.Group, Partition: s.Partition},
		reduceBuffers: s.ReduceBuffers, partName: s.PartName, omitEmptyParts: s.OmitEmptyParts,
	}
	if s.Check != nil {
		if m.traits, err = s.Check(options); err != nil {
			return nil, err
		}
	}
	switch {
	case s.Map == nil:
		return nil, errors.New("the job has no Map function")
	case s.Combine != nil:
		m.output.Combiner = engine.CombineSorted(func(t *engine.Task, in *engine.Pairs, out *engine.Sink) error {
			return s.Combine((*Task)(t), (*Pairs)(in), (*Sink)(out))
		})
	case s.TallyRepeats:
		m.output.Combiner = engine.CountRepeats()
	}
	return m, nil
}

func (s Stream) runMap(t *engine.Task, in *engine.Input, out *engine.Sink) error {
	return s.Map((*Task)(t), &Input{Block{in}}, (*Sink)(out))
}

func (s Stream) runReduce(t *engine.Task, in *engine.Pairs) error {
	if s.Reduce != nil {
		return s.Reduce((*Task)(t), (*Pairs)(in))
	}
	for out := t.Output(); in.Next(); {
		out.Pair(in.Key(), in.Value())
	}
	return nil
}

// StreamFor is a job whose shape, such as whether it combines, follows from its
// options. Its error fails the job before any input is read.
type StreamFor func(options Options) (Stream, error)

func (f StreamFor) compile(options Options) (*mapReduce, error) {
	s, err := f(options)
	if err != nil {
		return nil, err
	}
	return s.compile(options)
}

// Sink takes the pairs of a [Stream]'s map task.
type Sink engine.Sink

// Emit takes a copy of a pair. In a map-only job it writes the line key<TAB>value.
func (s *Sink) Emit(key, value []byte) { (*engine.Sink)(s).Emit(key, value) }

// Pairs steps through pairs in the byte order of their keys. Those with equal
// keys are in the order of the input.
type Pairs engine.Pairs

// Next moves to the next pair, and reports whether there is one.
func (p *Pairs) Next() bool { return (*engine.Pairs)(p).Next() }

// NewKey reports whether the current pair is its key's first.
func (p *Pairs) NewKey() bool { return (*engine.Pairs)(p).NewKey() }

// Key returns the current key, which is valid until Next and must not be changed.
func (p *Pairs) Key() []byte { return (*engine.Pairs)(p).Key() }

// Value returns the current value, which is valid until Next.
func (p *Pairs) Value() []byte { return (*engine.Pairs)(p).Value() }

// KeyString returns a copy of the current key.
func (p *Pairs) KeyString() string { return (*engine.Pairs)(p).KeyString() }

// ValueString returns a copy of the current value.
func (p *Pairs) ValueString() string { return (*engine.Pairs)(p).ValueString() }
