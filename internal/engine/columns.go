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

// columnTable is a hash table for columns, which asks to be spared the next bypass pairs if keys aren't repeating.
type columnTable[V any] struct {
	*combine.Table[V]
	bypass int
}

func newColumnTable[V any](table *combine.Table[V]) *columnTable[V] {
	table.KeysToJudge, table.MinRepeats = columnKeysToJudge, columnMinRepeats
	return &columnTable[V]{Table: table}
}

// takes reports whether the next rows should be added. Otherwise the caller sends them on.
func (t *columnTable[V]) takes(rows int) bool {
	if t.bypass += columnBypassFactor * t.TakeBypass(); t.bypass <= 0 {
		return true
	}
	t.bypass -= rows
	return false
}

// ColumnEmitter is an [Emitter] for whole columns of a pipeline's keys and values.
type ColumnEmitter[K, V any] struct {
	keys   *codec.Codec[K]
	values *codec.Codec[V]
	sink   *Sink
	// One of these is set if the sink's combiner takes values as they are.
	table  *columnTable[V]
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
		e.table, e.sink = newColumnTable(c.table), sink.PastCombiner()
	case *packer[V]:
		e.packer = c
	}
	return e
}

// Emit takes a copy of a pair from each row.
func (e *ColumnEmitter[K, V]) Emit(keys column.Of[K], values column.Of[V]) {
	if e.packer != nil {
		e.packer.addAll(e.keys.Integers(keys, &e.integers), values)
		return
	}
	if e.keys.EncodeAll(&e.encodedKeys, keys); e.table != nil && e.table.takes(keys.Len) {
		e.table.AddAll(&e.encodedKeys, values)
		return
	}
	e.values.EncodeAll(&e.encodedValues, values)
	switch n := e.sink.partitions; {
	case n <= 1:
	case e.sink.spec.IntegerKeys:
		e.chosen.ByInteger(e.keys.Integers(keys, &e.integers), n)
	default:
		e.chosen.ByHash(&e.encodedKeys, n)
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
