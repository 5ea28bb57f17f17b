package pipeline

import (
	"iter"

	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/pipeline/planner"
)

// addTransform adds a node that applies f to records wherever they are. Start
// returns the receiver for one task.
func addTransform[T, U, F any](in Data[T], step Step, f Func[F], start func(o *operator, f F, records codec.Codec[U], next []any) receiver[T]) Data[U] {
	g, inputs := in.Graph(), []*planner.Node{in.node}
	if f.side != nil {
		inputs = append(inputs, f.side)
	}
	result, records := addNode[U](g, step, planner.Transform, inputs...)
	if f.side != nil {
		result.node.Exchange = []planner.Form{0, f.side.Records}
	}
	g.code[result.node.ID].start = func(o *operator, next []any) any { return start(o, f.bind(o), records, next) }
	return result
}

// KeepKeys declares that the step which made d changed only values, and returns d.
func KeepKeys[K comparable, V any](d Data[Pair[K, V]], step Step) Data[Pair[K, V]] {
	d.node.KeepsKeys, d.node.Pairs = true, d.graph.addForm(newPairForm[K, V](d.graph, step))
	return d
}

// Filter keeps the records for which keep returns true.
func Filter[T any](in Data[T], step Step, keep Func[func(T) bool]) Data[T] {
	result := addTransform(in, step, keep, func(o *operator, keep func(T) bool, results codec.Codec[T], next []any) receiver[T] {
		out := newOutput(o, results, next)
		out.size = nil // It has no more records than it was given.
		s := &stepper[T]{op: o, skippable: true, flush: out.flush, end: out.Finish}
		s.handle = func(records []T, origins []origin) error {
			for ; s.at < len(records); s.at++ {
				if keep(records[s.at]) {
					*out.slot(), out.origin = records[s.at], origins[s.at]
					out.keep()
				}
				o.task.Progress()
			}
			return nil
		}
		return s
	})
	result.node.KeepsKeys = true
	return result
}

// FlatMap replaces each record with those that f emits for it.
func FlatMap[T, U any](in Data[T], step Step, f Func[func(T, func(U)) error]) Data[U] {
	return addTransform(in, step, f, func(o *operator, f func(T, func(U)) error, results codec.Codec[U], next []any) receiver[T] {
		out := newOutput(o, results, next)
		emit := newEmit(o, results, out)
		s := &stepper[T]{op: o, skippable: true, flush: out.flush, end: out.Finish}
		call := f
		if o.task.Options().SkipBadRecords > 0 {
			call = allOrNothing(out, f)
		}
		s.handle = func(records []T, origins []origin) error {
			for ; s.at < len(records); s.at++ {
				out.origin = origins[s.at]
				if err := call(records[s.at], emit); err != nil {
					return err
				}
				o.task.Progress()
			}
			return nil
		}
		return s
	})
}

// newEmit returns the function by which users' code adds to an output. It copies
// what the caller could still change, so the caller may reuse a slice.
func newEmit[T any](o *operator, records codec.Codec[T], out *output[T]) func(T) {
	if !records.Mutable {
		return func(record T) { // This is out.add, without two further calls for each record.
			n := out.count
			out.records[n], out.origins[n], out.count = record, out.origin, n+1
			if n+1 == len(out.records) || out.size != nil {
				out.checkSize()
			}
		}
	}
	copies := copier[T]{codec: records, heap: &o.heap}
	return func(record T) {
		*out.slot() = record
		copies.detach(out.slot())
		out.keep()
	}
}

// allOrNothing withdraws what f has emitted for a record if it then fails on that record.
func allOrNothing[T, U any](out *output[U], f func(T, func(U)) error) func(T, func(U)) error {
	return func(record T, emit func(U)) error {
		if out.count >= batchRecords || out.bytes >= batchBytes {
			out.flush()
		}
		kept := out.count
		out.holding = true
		defer func() { out.count = kept }()
		err := f(record, emit)
		if err == nil {
			kept = out.count
		}
		return err
	}
}

// MapPartitions calls f once in each task, with all the task's records.
func MapPartitions[T, U any](in Data[T], step Step, f func(iter.Seq[T], func(U)) error) Data[U] {
	return addTransform(in, step, Plain(f), func(o *operator, f func(iter.Seq[T], func(U)) error, results codec.Codec[U], next []any) receiver[T] {
		out := newOutput(o, results, next)
		return newPuller(o, out, func(in *puller[T]) error {
			var once singleUse
			return f(func(yield func(T) bool) {
				once.use()
				for in.peek() != nil && yield(in.take()) {
					continue
				}
			}, newEmit(o, results, out))
		})
	})
}

// CountEach gives one record in each task: the number of the task's records.
func CountEach[T any](in Data[T], step Step) Data[int64] {
	return addTransform(in, step, Plain(struct{}{}), func(o *operator, _ struct{}, results codec.Codec[int64], next []any) receiver[T] {
		out, count := newOutput(o, results, next), int64(0)
		s := &stepper[T]{op: o, end: func() { out.add(count); out.Finish() }}
		s.handle = func(records []T, _ []origin) error {
			count, s.at = count+int64(len(records)), len(records)
			return nil
		}
		return s
	})
}

// Union has the records of each collection, one collection after another.
func Union[T any](step Step, first Data[T], others ...Data[T]) Data[T] {
	inputs := []*planner.Node{first.node}
	for _, other := range others {
		inputs = append(inputs, other.node)
	}
	result, _ := addNode[T](first.Graph(), step, planner.Union, inputs...)
	return result
}
