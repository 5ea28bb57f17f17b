package pipeline

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/pipeline/planner"
)

// sameKey reports whether two keys that have been through a shuffle are one.
// They are ==, unless they hold a NaN.
func sameKey[K comparable](keys *codec.Codec[K], a, b *K) bool {
	return *a == *b || *a != *a && bytes.Equal(keys.Append(nil, a), keys.Append(nil, b)) //nolint:staticcheck // Only a NaN differs from itself.
}

// ReduceByKey merges the values of each key, the earlier first. With a nil merge it keeps the first.
func ReduceByKey[K comparable, V any](in Data[Pair[K, V]], step Step, merge func(a, b V) V) Data[Pair[K, V]] {
	g := in.Graph()
	result, records := addNode[Pair[K, V]](g, step, planner.ByKey, in.node)
	shuffled := newPairForm[K, V](g, step)
	shuffled.combine(step, merge)
	result.node.Exchange = []planner.Form{g.addForm(shuffled)}
	g.code[result.node.ID].start = func(o *operator, next []any) any {
		out, total, started := newOutput(o, records, next), new(Pair[K, V]), false
		s := &stepper[Pair[K, V]]{op: o, end: func() {
			if started {
				out.add(*total)
			}
			out.Finish()
		}}
		s.handle = func(records []Pair[K, V], _ []origin) error {
			for ; s.at < len(records); s.at++ {
				switch record := &records[s.at]; {
				case !started:
					*total, started = *record, true
				case !sameKey(&shuffled.keys, &total.Key, &record.Key):
					out.add(*total)
					*total = *record
				case merge != nil:
					total.Value = merge(total.Value, record.Value)
				}
			}
			return nil
		}
		return s
	}
	return KeepKeys(result, step)
}

// combine makes the form merge values before the shuffle.
func (f *pairForm[K, V]) combine(step Step, merge func(a, b V) V) {
	if hashed, ok := engine.CombineColumns(&f.keys, &f.values, merge); ok {
		f.spec.Combiner = hashed
		return
	}
	f.spec.Combiner = engine.CombineSorted(func(_ *engine.Task, in *engine.Pairs, out *engine.Sink) error {
		return step.Blame(engine.Protect(func() error { f.combineSorted(in, out, merge); return nil }))
	})
}

// combineSorted decodes a key's values only if there are several to merge.
func (f *pairForm[K, V]) combineSorted(in *engine.Pairs, out *engine.Sink, merge func(a, b V) V) {
	var heap codec.Heap
	var key, encoded []byte
	var total, value V
	for more := in.Next(); more; {
		key, encoded = append(key[:0], in.Key()...), append(encoded[:0], in.Value()...)
		merged := false
		for more = in.Next(); more && !in.NewKey(); more = in.Next() {
			if merge == nil {
				continue
			} else if !merged {
				f.values.Decode(&total, encoded, &heap)
			}
			f.values.Decode(&value, in.Value(), &heap)
			total, merged = merge(total, value), true
		}
		if merged {
			encoded = f.values.Append(encoded[:0], &total)
		}
		out.Emit(key, encoded)
	}
}

// Grouper is a function that gets a key and all its values.
type Grouper[K comparable, V, U any] = func(key K, values iter.Seq[V], emit func(U)) error

// GroupByKey calls f for each key. The values are in the order of the input.
func GroupByKey[K comparable, V, U any](in Data[Pair[K, V]], step Step, f Grouper[K, V, U]) Data[U] {
	return addGroups(in, step, newPairForm[K, V](in.Graph(), step), func(o *operator, records codec.Codec[U], out *output[U]) func(K, iter.Seq[V]) error {
		emit := newEmit(o, records, out)
		return func(key K, values iter.Seq[V]) error { return f(key, values, emit) }
	})
}

// GroupByKeySorted is GroupByKey with each key's values in the order of what by returns for them.
func GroupByKeySorted[K, S comparable, V, U any](in Data[Pair[K, V]], step Step, by func(V) S, f Grouper[K, V, U]) Data[U] {
	result := GroupByKey(in, step, f)
	sortValues[K](in.graph, result.node, by)
	return result
}

// sortValues makes a ByKey node get each key's values in the order of what by returns for them.
func sortValues[K, S comparable, V any](g *Graph, n *planner.Node, by func(V) S) {
	sorted := &sortedPairForm[K, S, V]{newPairForm[K, V](g, n.Step), keysOf[S](g, n.Step, false), by}
	n.Exchange, n.SortsValues = []planner.Form{g.addForm(sorted)}, true
}

// listShare is the part of a task's memory that the values of one key may take in Collect: an eighth.
const listShare = 8

// Collect gives each key once, with a slice of its values.
func Collect[K comparable, V any](in Data[Pair[K, V]], step Step) Data[Pair[K, []V]] {
	shuffled := newPairForm[K, V](in.Graph(), step)
	result := addGroups(in, step, shuffled, func(o *operator, _ codec.Codec[Pair[K, []V]], out *output[Pair[K, []V]]) func(K, iter.Seq[V]) error {
		var list []V
		var bytes int
		limit := o.task.BudgetBytes() / listShare
		add := func(value V) bool {
			list, bytes = append(list, value), bytes+int(unsafe.Sizeof(value))
			if size := shuffled.values.Size; size != nil {
				bytes += size(&list[len(list)-1])
			}
			return bytes <= limit
		}
		return func(key K, values iter.Seq[V]) error {
			list, bytes = list[:0], 0
			if values(add); bytes > limit {
				return engine.BadInput(fmt.Errorf("one key's values take more than %d KiB, about an eighth of --memory; raise that, or use GroupByKey, which streams them", limit>>10))
			}
			out.add(Pair[K, []V]{key, slices.Clone(list)})
			clear(list)
			return nil
		}
	})
	return KeepKeys(result, step)
}

// addGroups adds a node that calls a function for each key. Start makes that function for one task.
func addGroups[K comparable, V, U any](in Data[Pair[K, V]], step Step, shuffled *pairForm[K, V], start func(*operator, codec.Codec[U], *output[U]) func(K, iter.Seq[V]) error) Data[U] {
	g := in.Graph()
	result, records := addNode[U](g, step, planner.ByKey, in.node)
	result.node.Exchange = []planner.Form{g.addForm(shuffled)}
	g.code[result.node.ID].start = func(o *operator, next []any) any {
		out := newOutput(o, records, next)
		f := start(o, records, out)
		return newPuller(o, out, func(in *puller[Pair[K, V]]) error { return eachGroup(in, &shuffled.keys, f) })
	}
	return result
}

func eachGroup[K comparable, V any](in *puller[Pair[K, V]], keys *codec.Codec[K], f func(K, iter.Seq[V]) error) error {
	var key K
	var once singleUse
	hasValue := func() bool {
		next := in.peek()
		return next != nil && sameKey(keys, &key, &next.Key)
	}
	values := func(yield func(V) bool) {
		once.use()
		for hasValue() && yield(in.take().Value) {
			continue
		}
	}
	err := engine.Protect(func() error {
		for first := in.peek(); first != nil; first = in.peek() {
			key, once = first.Key, singleUse{}
			if err := f(key, values); err != nil {
				return err
			}
			for hasValue() {
				in.take()
			}
		}
		return nil
	})
	if err != nil {
		return engine.Locate(err, "at the key "+excerpt(key))
	}
	return nil
}

// sortedPairForm stores a pair under its key's length, its key, and then what
// orders its value. Only the first two choose its partition.
type sortedPairForm[K, S comparable, V any] struct {
	*pairForm[K, V]
	order codec.Codec[S]
	by    func(V) S
}

const keyLengthBytes = 4

func groupOf(key []byte) []byte { return key[keyLengthBytes:][:binary.BigEndian.Uint32(key)] }

func (f *sortedPairForm[K, S, V]) outputSpec() engine.OutputSpec {
	return engine.OutputSpec{PartitionKey: groupOf, IntegerKeys: f.spec.IntegerKeys}
}

func (f *sortedPairForm[K, S, V]) save(o *operator, sink *engine.Sink) any {
	key, order := make([]byte, keyLengthBytes), new(S)
	var value []byte
	s := &stepper[Pair[K, V]]{op: o, skippable: true}
	s.handle = func(records []Pair[K, V], _ []origin) error {
		for ; s.at < len(records); s.at++ {
			record := &records[s.at]
			*order = f.by(record.Value)
			key = f.keys.Append(key[:keyLengthBytes], &record.Key)
			binary.BigEndian.PutUint32(key, uint32(len(key)-keyLengthBytes))
			key, value = f.order.Append(key, order), f.values.Append(value[:0], &record.Value)
			sink.Emit(key, value)
		}
		return nil
	}
	return s
}

func (f *sortedPairForm[K, S, V]) load(o *operator, next []any) {
	loadRecords(o, f.records, next, func(record, _ *Pair[K, V], in *engine.Pairs) {
		f.keys.Decode(&record.Key, groupOf(in.Key()), &o.heap)
		f.values.Decode(&record.Value, in.Value(), &o.heap)
	})
}
