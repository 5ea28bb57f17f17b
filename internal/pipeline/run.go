package pipeline

import (
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/pipeline/planner"
	"github.com/raftmr/raftmr/internal/rows"
)

// run is one task of a stage.
type run struct {
	graph     *Graph
	work      planner.Work
	operators []*operator

	task    *engine.Task
	streams engine.Streams
	heap    codec.Heap
	// rows describes the batch that was last read from a file.
	rows interface{ Origin(i int) rows.Origin }
	// sideBytes is how much memory is left for side inputs.
	sideBytes int
	// cleanups run when the task ends, whether or not it has failed.
	cleanups []func()
}

// operator is a planned operator within a task.
type operator struct {
	planner.Operator
	*run
	node *planner.Node
	code *nodeCode
	// space is the operator's own part of the budget, if it is a join. With
	// intact, it still holds the hash table that an earlier task built.
	space  []byte
	intact bool
	// heapBytes is what the writer of a WriteFile may allocate.
	heapBytes int
	// sample is set if the operator samples the keys that it saves.
	sample *keySample
}

func (o *operator) form() form { return o.graph.forms[o.Form-1] }

// inputs returns the streams of the operator's stage inputs. Sorted ones are a single stream.
func (o *operator) inputs() (inputs []*engine.Pairs) {
	for _, input := range o.Inputs {
		inputs = append(inputs, o.streams.Inputs[input])
	}
	if o.Sorted {
		return inputs[:1]
	}
	return inputs
}

// inputsKey is the same in two tasks if they get the same pairs from the operator's broadcast inputs.
func (o *operator) inputsKey() string {
	key := fmt.Sprint(o.Node)
	for _, input := range o.Inputs {
		key += fmt.Sprintf(" %x", o.task.Info().InputDigests[input])
	}
	return key + ";"
}

func (r *run) operatorsThat(action planner.Action) []*operator {
	return slices.DeleteFunc(slices.Clone(r.operators), func(o *operator) bool { return o.Action != action })
}

// prepare sets memory aside for the operators, before the engine divides the rest.
func (r *run) prepare(t *engine.Task) {
	r.task = t
	r.graph.task.Store(t) // A combiner may count before the task's code starts.
	r.reserveTables()
	r.reserveSides()
	r.reserveWriters()
	r.reserveMatches()
	// Batches of records are on the Go heap, and so is what they leave until it is collected.
	const batchesShare, batchesBytes = 4, 12 << 20
	heapBytes := min(t.FreeBytes()/batchesShare, batchesBytes)
	t.ReserveHeap(heapBytes)
	if r.graph.ballast == nil {
		r.graph.ballast = make([]byte, heapBytes*2/3)
	}
}

// run links the operators, from the last to the first, and has the first push its records.
func (r *run) run(_ *engine.Task, streams engine.Streams) error {
	r.streams = streams
	defer func() {
		for _, cleanup := range r.cleanups {
			cleanup()
		}
	}()
	next := make([][]any, len(r.operators))
	for i := len(r.operators) - 1; i > 0; i-- {
		o := r.operators[i]
		var receiver any
		if o.Action == planner.Save {
			receiver = o.form().save(o, streams.Outputs[o.Output])
		} else {
			receiver = o.code.start(o, next[i])
		}
		next[o.From] = slices.Insert(next[o.From], 0, receiver)
	}
	switch first := r.operators[0]; first.Action {
	case planner.ReadFiles:
		first.code.read(first, streams.Files, next[0])
	case planner.Load:
		first.form().load(first, next[0])
	case planner.Repartition:
		for in, out := first.inputs()[0], streams.Outputs[first.Output]; in.Next(); {
			out.Emit(in.Key(), in.Value())
		}
	}
	if r.work.Measured {
		r.report()
	}
	return nil
}

// protect calls f, and fails the task in the step's name if f fails or panics.
func (o *operator) protect(f func() error) {
	if o.task.Err() == nil {
		if err := engine.Protect(f); err != nil {
			o.task.Fail(o.node.Blame(err))
		}
	}
}

// excerpt returns the start of a record or key, for an error.
func excerpt(value any) string {
	const excerptBytes = 200
	return clip.Text(fmt.Sprintf("%+v", value), excerptBytes)
}

// reject skips a record on which the step has failed, if the job allows that,
// and otherwise fails the task.
func (o *operator) reject(record any, from origin, err error) {
	if from == noOrigin {
		o.task.RejectValue(fmt.Appendf(nil, "%+v", record), o.node.Blame(err))
	} else {
		o.streams.Files.RejectRow(o.rows.Origin(from.row()), o.node.Blame(err))
	}
}
