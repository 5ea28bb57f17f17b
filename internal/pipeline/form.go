package pipeline

import (
	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/engine/column"
)

// form is a way to store records of some type as pairs.
type form interface {
	outputSpec() engine.OutputSpec
	// save returns the receiver that writes records to a sink.
	save(o *operator, sink *engine.Sink) any
	// load pushes the records of the operator's inputs to next, and finishes them.
	load(o *operator, next []any)
}

// valueForm keeps a whole record in a pair's value.
type valueForm[T any] struct {
	records codec.Codec[T]
	spec    engine.OutputSpec
	// newKey, if set, returns the function that gives one task's records their
	// keys. That function may also say that a record is not needed.
	newKey func(o *operator) func(dst []byte, record *T) (key []byte, needed bool)
}

// recordForm stores records with no key.
func recordForm[T any](records codec.Codec[T]) *valueForm[T] { return &valueForm[T]{records: records} }

func (f *valueForm[T]) outputSpec() engine.OutputSpec { return f.spec }

func (f *valueForm[T]) save(o *operator, sink *engine.Sink) any {
	var key, value []byte
	keyOf := func(dst []byte, _ *T) ([]byte, bool) { return dst, true }
	if f.newKey != nil {
		keyOf = f.newKey(o)
	}
	if o.Sample > 0 {
		o.sample = newKeySample(o)
	}
	s := &stepper[T]{op: o, skippable: f.newKey != nil, end: sink.Flush}
	s.handle = func(records []T, _ []origin) error {
		for ; s.at < len(records); s.at++ {
			var needed bool
			if key, needed = keyOf(key[:0], &records[s.at]); !needed {
				continue
			}
			value = f.records.Append(value[:0], &records[s.at])
			if sink.Emit(key, value); o.sample != nil {
				o.sample.Add(key, len(key)+len(value))
			}
		}
		return nil
	}
	return s
}

func (f *valueForm[T]) load(o *operator, next []any) {
	loadRecords(o, f.records, next, func(record, _ *T, in *engine.Pairs) { f.records.Decode(record, in.Value(), &o.heap) })
}

// loadRecords decodes each pair of the operator's inputs. Decode also gets the
// previous record, if that is still there and had the same key.
func loadRecords[T any](o *operator, records codec.Codec[T], next []any, decode func(record, sameKey *T, in *engine.Pairs)) {
	out := fanOut(o, records, next)
	batch, origins := make([]T, batchLength[T]()), make([]origin, batchRecords)
	n, bytes := 0, 0
	for _, in := range o.inputs() {
		for in.Next() {
			var sameKey *T
			if n > 0 && !in.NewKey() {
				sameKey = &batch[n-1]
			}
			decode(&batch[n], sameKey, in)
			if n, bytes = n+1, bytes+len(in.Key())+len(in.Value()); n == len(batch) || bytes >= batchBytes {
				out.Push(batch[:n], origins[:n])
				clear(batch[:n])
				n, bytes = 0, 0
			}
		}
	}
	if n > 0 {
		out.Push(batch[:n], origins[:n])
	}
	out.Finish()
}

// pairForm stores a [Pair] under its own key.
type pairForm[K comparable, V any] struct {
	records codec.Codec[Pair[K, V]]
	keys    codec.Codec[K]
	values  codec.Codec[V]
	spec    engine.OutputSpec
}

func newPairForm[K comparable, V any](g *Graph, step Step) *pairForm[K, V] {
	f := &pairForm[K, V]{records: valuesOf[Pair[K, V]](g, step), keys: keysOf[K](g, step, false), values: valuesOf[V](g, step)}
	f.spec.IntegerKeys = f.keys.IsInteger()
	return f
}

func (f *pairForm[K, V]) outputSpec() engine.OutputSpec { return f.spec }

func (f *pairForm[K, V]) save(o *operator, sink *engine.Sink) any {
	emitter := engine.NewColumnEmitter(&f.keys, &f.values, sink)
	s := &stepper[Pair[K, V]]{op: o, end: sink.Flush}
	s.handle = func(records []Pair[K, V], _ []origin) error {
		for s.at < len(records) {
			part := records[s.at:min(s.at+column.MaxRows, len(records))]
			s.at += len(part)
			emitter.Emit(column.Field(part, &part[0].Key), column.Field(part, &part[0].Value))
		}
		return nil
	}
	return s
}

func (f *pairForm[K, V]) load(o *operator, next []any) {
	loadRecords(o, f.records, next, func(record, sameKey *Pair[K, V], in *engine.Pairs) {
		if sameKey != nil {
			record.Key = sameKey.Key
		} else {
			f.keys.Decode(&record.Key, in.Key(), &o.heap)
		}
		f.values.Decode(&record.Value, in.Value(), &o.heap)
	})
}
