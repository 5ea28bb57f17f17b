package engine

import (
	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/combine"
	"github.com/raftmr/raftmr/internal/engine/partition"
)

// Sending a column straight to its partitions costs about a fifth of what a hash
// table does for a new key. So a table is judged early, and must show repeats.
const (
	columnKeysToJudge = 8 << 10
	columnMinRepeats  = 32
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

	encodedKeys, encodedValues column.Bytes
	integers                   [column.MaxRows]int64
	chosen                     partition.Choices
}

// NewColumnEmitter returns an emitter for a sink that partitions by hash.
// If its combiner came from [CombineColumns], that must be for the same types.
func NewColumnEmitter[K, V any](keys *codec.Codec[K], values *codec.Codec[V], sink *Sink) *ColumnEmitter[K, V] {
	e := &ColumnEmitter[K, V]{keys: keys, values: values, sink: sink}
	if c, ok := sink.combiner.(*hashCombiner[V]); ok {
		e.table, e.sink = c.table, sink.PastCombiner()
		e.table.KeysToJudge, e.table.MinRepeats = columnKeysToJudge, columnMinRepeats
	}
	return e
}

// Emit takes a copy of a pair from each row.
func (e *ColumnEmitter[K, V]) Emit(keys column.Of[K], values column.Of[V]) {
	if e.keys.EncodeAll(&e.encodedKeys, keys); e.table != nil && e.bypass <= 0 {
		e.table.AddAll(&e.encodedKeys, values)
		e.bypass = e.table.TakeBypass()
		return
	}
	e.bypass -= keys.Len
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
	if err := s.buffers.AddAll(s.first, s.partitionBytes, chosen, keys, values); err != nil && s.task.Err() == nil {
		s.task.failWriting(err)
	}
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
	if newTable := c.newHashed; keys.IsInteger() {
		c.newHashed = func(t *Task, space []byte, afterOthers bool, out func(key, value []byte)) blockCombiner {
			if !afterOthers {
				return newTable(t, space, false, out)
			}
			arrayBytes := alignDown(len(space) / 4)
			return &arrayCombiner[V]{
				hashCombiner: newTable(t, space[arrayBytes:], true, out).(*hashCombiner[V]),
				array:        combine.NewArray(space[:arrayBytes], t.info.Stage.Tasks, merge), out: out,
			}
		}
	}
	return c, true
}

// arrayCombiner merges the blocks of a stage input whose keys are integers. Those
// that have no place in its array go to a hash table.
type arrayCombiner[V any] struct {
	*hashCombiner[V]
	array    *combine.Array[V]
	out      func(key, value []byte)
	integers [column.MaxRows]int64
	left     [column.MaxRows]uint8
}

func (c *arrayCombiner[V]) addBlock(payload []byte) (pairs, bytes int64, err error) {
	return c.eachColumn(payload, func(keys *column.Bytes, values column.Of[V]) {
		integers := c.integers[:keys.Len]
		codec.Int64s.DecodeAll(column.Slice(integers), keys, nil)
		left := c.array.AddAll(integers, values, c.left[:0])
		for i, row := range left {
			keys.Spans[i], *values.At(i) = keys.Spans[row], *values.At(int(row))
		}
		keys.Len, values.Len = len(left), len(left)
		c.table.AddAll(keys, values)
	})
}

func (c *arrayCombiner[V]) flush() {
	var key []byte
	c.array.Flush(func(n int64, value V) {
		c.integers[0] = n
		key = codec.Int64s.Append(key[:0], &c.integers[0])
		c.out(key, c.coder.encode(value))
	})
	c.hashCombiner.flush()
}
