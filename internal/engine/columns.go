package engine

import (
	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/combine"
	"github.com/raftmr/raftmr/internal/engine/partition"
)

// Sending a column straight to its partitions costs about a fifth of what a hash
// table does for a new key. So a table is judged early, must show repeats,
// and is bypassed for longer than usual if it does not.
const (
	columnKeysToJudge  = 8 << 10
	columnMinRepeats   = 32
	columnBypassFactor = 4
)

// ColumnEmitter is an [Emitter] for whole columns of a pipeline's keys and values.
type ColumnEmitter[K, V any] struct {
	keys   *codec.Codec[K]
	values *codec.Codec[V]
	sink   *Sink
	// table is set if the sink's combiner takes values as they are. It has asked
	// to be spared the next bypass pairs, because keys aren't repeating.
	table  *combine.Table[V]
	bypass int
	// packer, if set, takes the pairs that bypass the table.
	packer *packer[V]

	encodedKeys, encodedValues column.Bytes
	integers                   [column.MaxRows]int64
	chosen                     partition.Choices
}

// NewColumnEmitter returns an emitter for a sink that partitions by hash.
// If its combiner came from [CombineColumns], that must be for the same types.
func NewColumnEmitter[K, V any](keys *codec.Codec[K], values *codec.Codec[V], sink *Sink) *ColumnEmitter[K, V] {
	e := &ColumnEmitter[K, V]{keys: keys, values: values, sink: sink}
	switch c := sink.combiner.(type) {
	case *hashCombiner[V]:
		e.table = c.table
	case *packer[V]:
		e.table, e.packer = c.table, c
	}
	if e.table != nil {
		e.sink = sink.PastCombiner()
		e.table.KeysToJudge, e.table.MinRepeats = columnKeysToJudge, columnMinRepeats
	}
	return e
}

// Emit takes a copy of a pair from each row.
func (e *ColumnEmitter[K, V]) Emit(keys column.Of[K], values column.Of[V]) {
	if e.table != nil && e.bypass <= 0 {
		e.keys.EncodeAll(&e.encodedKeys, keys)
		e.table.AddAll(&e.encodedKeys, values)
		e.bypass = columnBypassFactor * e.table.TakeBypass()
		return
	}
	if e.bypass -= keys.Len; e.sink.spec.IntegerKeys {
		integers := e.keys.Integers(keys, &e.integers)
		if e.chosen.ByInteger(integers, e.sink.partitions); e.packer != nil {
			e.packer.putAll(&e.chosen, integers, values)
			return
		}
	}
	e.keys.EncodeAll(&e.encodedKeys, keys)
	e.values.EncodeAll(&e.encodedValues, values)
	if !e.sink.spec.IntegerKeys && e.sink.partitions > 1 {
		e.chosen.ByHash(&e.encodedKeys, e.sink.partitions)
	}
	e.sink.emitAll(&e.chosen, &e.encodedKeys, &e.encodedValues)
}

// emitAll is Emit for each row of two columns, whose partitions have been chosen.
func (s *Sink) emitAll(chosen *partition.Choices, keys, values *column.Bytes) {
	if keys.Size+values.Size > s.maxPairBytes || s.combiner != nil || s.buffers == nil {
		for row := range keys.Len {
			s.Emit(keys.At(row), values.At(row))
		}
		return
	}
	s.task.Progress()
	s.records += int64(keys.Len)
	s.checkWrite(s.buffers.AddAll(s.first, s.partitionBytes, chosen, keys, values))
}

// NextAll is Next for one or more pairs at once, which are valid until the next
// call. A stream must be read by only one of the two methods.
func (p *Pairs) NextAll(keys, values *column.Bytes) bool {
	if !p.Next() {
		return false
	}
	u := p.unsorted
	if u == nil || p.counted || u.at == len(u.block.Bytes) {
		keys.Set(p.Key())
		values.Set(p.Value())
		return true
	}
	// Next has fetched the block and counted its first pair.
	var err error
	u.at, err = column.SplitPairs(keys, values, u.block.Bytes, u.pairStart)
	p.done += int64(keys.Len - 1)
	p.bytes += int64(keys.Size + values.Size - len(p.Key()) - len(p.Value()))
	return u.check("", err)
}

// CombineColumns is [Combine] for a pipeline's pairs. It returns false if the values can't be kept in a hash table.
func CombineColumns[K, V any](keys *codec.Codec[K], values *codec.Codec[V], merge func(a, b V) V) (Combiner, bool) {
	encoding := Encoding[V]{plain: values}
	if !encoding.suitsTable() {
		return Combiner{}, false
	}
	c := Combine(encoding, merge)
	if keys.IsInteger() && values.Dense {
		c = packing(c, merge)
	}
	return c, true
}
