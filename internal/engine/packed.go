package engine

// A sum by integer keys that seldom repeat within a task, as in most graph
// algorithms, sends most of its pairs through the shuffle. Encoding and parsing
// each pair would then be most of the job's time. So such pairs travel packed: a
// pair of the shuffle holds a whole run of one partition's pairs, as two arrays.
// Its key has their keys, and its value has their values as they lie in memory.

import (
	"fmt"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/combine"
	"github.com/raftmr/raftmr/internal/engine/partition"
	"github.com/raftmr/raftmr/internal/shuffle"
)

const (
	// maxRunBytes fits the smallest budget's limit on a pair.
	maxRunBytes = 4 << 10
	// maxRunsBytes keeps the unfinished runs of all partitions in a core's own cache.
	maxRunsBytes = 256 << 10
	integerBytes = 8
)

// packing makes a hash combiner write and read packed pairs. The values must be dense.
func packing[V any](c Combiner, merge func(a, b V) V) Combiner {
	newTable := c.newHashed
	c.newPacker = func(space []byte, end *Sink) combiner { return newPacker(space, merge, end) }
	c.newHashed = func(t *Task, space []byte, _ bool, out func(key, value []byte)) blockCombiner {
		arrayBytes := alignDown(len(space) / 2)
		return &unpacker[V]{
			hashCombiner: newTable(t, space[arrayBytes:], true, out).(*hashCombiner[V]),
			array:        combine.NewArray(space[:arrayBytes], t.info.Stage.Tasks, merge), out: out,
		}
	}
	return c
}

func bytesOf[V any](values []V) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(V))))
}

// packer is the writer's combiner. Keys that have no place in its array go to a hash table, unless they bypass that too.
type packer[V any] struct {
	array   *combine.Array[V]
	table   *columnTable[V]
	encoded column.Bytes
	chosen  partition.Choices
	end     *Sink
	// Partition p has counts[p] pairs so far, from index p*runPairs of keys and values.
	keys     []int64
	values   []V
	counts   []int
	runPairs int
	packed   []byte
}

func newPacker[V any](space []byte, merge func(a, b V) V, end *Sink) *packer[V] {
	pairBytes := integerBytes + int(unsafe.Sizeof(*new(V)))
	runPairs := min(max(min(len(space)/4, maxRunsBytes)/end.partitions, pairBytes), maxRunBytes) / pairBytes
	p := &packer[V]{end: end, runPairs: min(runPairs, column.MaxRows), counts: make([]int, end.partitions)}
	// These are on the Go heap, so as much of the space is left untouched.
	p.keys, p.values = make([]int64, p.runPairs*end.partitions), make([]V, p.runPairs*end.partitions)
	space = space[min(alignDown(len(p.keys)*pairBytes), alignDown(len(space)/4)):]
	arrayBytes := alignDown(len(space) / 2)
	p.array = combine.NewArray(space[:arrayBytes], 1, merge)
	p.table = newColumnTable(combine.New(space[arrayBytes:], merge, func(encoded []byte, value V) {
		key := codec.Integer(encoded)
		p.put(partition.Integer(key, len(p.counts)), key, value)
	}))
	return p
}

func (p *packer[V]) add([]byte, []byte) { panic("only a ColumnEmitter can write packed pairs") }

func (p *packer[V]) addAll(allKeys column.Of[int64], allValues column.Of[V]) {
	switch keys, values := p.array.AddAll(allKeys, allValues); {
	case len(keys) == 0:
	case p.table.takes(len(keys)):
		codec.Int64s.EncodeAll(&p.encoded, column.Slice(keys))
		p.table.AddAll(&p.encoded, column.Slice(values))
	default:
		p.putAll(keys, values)
	}
}

// putAll is put for each row of two columns.
func (p *packer[V]) putAll(keys []int64, values []V) {
	p.chosen.ByInteger(column.Slice(keys), len(p.counts))
	allKeys, allValues, counts, runPairs := p.keys, p.values, p.counts, p.runPairs
	for row, to := range p.chosen[:len(keys)] {
		n := counts[to]
		counts[to], allKeys[int(to)*runPairs+n], allValues[int(to)*runPairs+n] = n+1, keys[row], values[row]
		if n+1 == runPairs {
			p.send(int(to))
		}
	}
}

func (p *packer[V]) put(to int, key int64, value V) {
	at := to*p.runPairs + p.counts[to]
	p.keys[at], p.values[at] = key, value
	if p.counts[to]++; p.counts[to] == p.runPairs {
		p.send(to)
	}
}

// send ends a partition's run.
func (p *packer[V]) send(to int) {
	first, n, s := to*p.runPairs, p.counts[to], p.end
	if p.counts[to] = 0; n == 0 || s.buffers == nil {
		return
	}
	p.packed = column.PackIntegers(p.packed[:0], p.keys[first:][:n])
	values := bytesOf(p.values[first:][:n])
	s.records, s.partitionBytes[to] = s.records+int64(n), s.partitionBytes[to]+int64(len(p.packed)+len(values))
	s.checkWrite(s.buffers.Add(s.first+to, p.packed, values))
	s.task.Progress()
}

func (p *packer[V]) flush() {
	p.array.Flush(p.putAll)
	p.table.Flush()
	for to := range p.counts {
		p.send(to)
	}
}

// unpacker is the reader's combiner. Keys that have no place in its array go to a hash table.
type unpacker[V any] struct {
	*hashCombiner[V]
	array    *combine.Array[V]
	out      func(key, value []byte)
	integers [column.MaxRows]int64
}

var errBadRun = fmt.Errorf("%w: a run of packed pairs has the wrong size", shuffle.ErrDamaged)

func (u *unpacker[V]) addBlock(payload []byte) (pairs, bytes int64, err error) {
	for at := 0; at < len(payload); {
		packed, stored, err := shuffle.PairAt(payload, at)
		if err != nil {
			return pairs, bytes, err
		}
		keys := column.UnpackIntegers(&u.integers, packed.In(payload))
		values := u.decoded[:len(keys)]
		if len(keys) == 0 || len(bytesOf(values)) != stored.Len() {
			return pairs, bytes, errBadRun
		}
		copy(bytesOf(values), stored.In(payload))
		if keys, values := u.array.AddAll(column.Slice(keys), column.Slice(values)); len(keys) > 0 {
			codec.Int64s.EncodeAll(&u.keys, column.Slice(keys))
			u.table.AddAll(&u.keys, column.Slice(values))
		}
		pairs, bytes, at = pairs+int64(len(keys)), bytes+int64(packed.Len()+stored.Len()), stored.End
	}
	return pairs, bytes, nil
}

func (u *unpacker[V]) flush() {
	u.array.Flush(func(keys []int64, values []V) {
		codec.Int64s.EncodeAll(&u.keys, column.Slice(keys))
		for row, value := range values {
			u.out(u.keys.At(row), u.coder.encode(value))
		}
	})
	u.hashCombiner.flush()
}
