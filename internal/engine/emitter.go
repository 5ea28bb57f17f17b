package engine

import (
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/combine"
	"github.com/raftmr/raftmr/internal/shuffle"
)

// Emitter sends typed values to a [Sink]. It encodes a value only if the sink's
// combiner can't take it as it is.
type Emitter[V any] struct {
	// Emit uses the first of these that is set, and otherwise encodes for sink.
	table   *combine.Table[V]
	repeats *repeatCombiner // Only if V is a string.
	pending *Buffer         // See skipper.
	part    *Output

	coder *Coder[V]
	sink  *Sink
}

// NewEmitter returns an emitter for a sink. If the sink's combiner came from
// [Combine], it must be for the same encoding.
func NewEmitter[V any](coder *Coder[V], sink *Sink) Emitter[V] {
	e := Emitter[V]{coder: coder, sink: sink, part: sink.part}
	switch c := sink.combiner.(type) {
	case *hashCombiner[V]:
		e.table = c.table
	case *repeatCombiner:
		if !c.counting && coder.layout != nil && coder.layout.IsString() {
			e.repeats = c
		}
	}
	return e
}

// Emit takes a copy of a pair.
func (e *Emitter[V]) Emit(key []byte, value V) {
	switch {
	case e.table != nil:
		e.table.Add(key, value)
	case e.repeats != nil:
		// The value is usually the very same string as before, which needs no comparing.
		text, source := *(*string)(unsafe.Pointer(&value)), e.repeats.source
		if len(text) == len(source) && len(text) > 0 && unsafe.StringData(text) == unsafe.StringData(source) {
			e.repeats.keys.Add(key, 1)
			return
		}
		e.repeats.add(key, e.coder.encode(value))
		e.repeats.source = text
	case e.pending != nil:
		if encoded := e.coder.encode(value); e.pending.Grow(len(key) + len(encoded) + shuffle.PairOverheadBytes) {
			e.pending.Bytes = shuffle.AppendPair(e.pending.Bytes, key, encoded)
		}
	case e.part != nil:
		e.coder.WriteLine(e.part, key, value)
	default:
		e.sink.Emit(key, e.coder.encode(value))
	}
}

// emitEncoded is Emit for a value that is encoded already.
func (e *Emitter[V]) emitEncoded(key, value []byte) {
	if e.part != nil {
		e.coder.WriteLine(e.part, key, e.coder.Decode(value))
	} else {
		e.sink.Emit(key, value)
	}
}
