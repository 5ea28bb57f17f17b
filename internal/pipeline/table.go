package pipeline

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/keyhash"
	"github.com/raftmr/raftmr/internal/engine/memory"
	"github.com/raftmr/raftmr/internal/pipeline/planner"
	"github.com/raftmr/raftmr/internal/shuffle"
)

// table holds the broadcast side of a join, off the Go heap. Its space has a
// header, then the slots or the index, and then the entries.
//
// An entry is a link and a pair. The links join the entries of one key in a ring,
// in the order of the input. A slot has the low half of a key's hash, and the
// offset of the key's last entry, whose link is to the first.
//
// Integer keys that lie close together, as ids do, have an index in place of the
// slots. See [denseIndex].
type table struct {
	space []byte
	slots []uint64
	dense *denseIndex
}

const (
	linkBytes = 4
	// noEntry is an offset at which no entry starts.
	noEntry uint32 = 0
)

// tableHeader is what a later task must know to use a table. If isDense, the keys run from least to most.
type tableHeader struct {
	isDense     bool
	least, most int64
}

// tableSpace returns the memory for a table, rounded up to keep the next one aligned.
func tableSpace(size planner.Size) int {
	return int(size.TableBytes())/memory.CacheLineBytes*memory.CacheLineBytes + 3*memory.CacheLineBytes
}

// reserveTables takes the memory that lasts from task to task, so that a process
// builds a stage's tables once.
func (r *run) reserveTables() {
	joins, key, size := r.operatorsThat(planner.TableJoin), "", 0
	for _, o := range joins {
		key, size = key+o.inputsKey(), size+tableSpace(o.Table)
	}
	space, intact := r.task.Retain(key, size)
	for _, o := range joins {
		o.space, o.intact, space = space[:tableSpace(o.Table)], intact, space[tableSpace(o.Table):]
	}
}

// openTable returns the table of an operator's inputs. Integers says whether their keys are.
func openTable(o *operator, integers bool) *table {
	first := memory.CacheLineBytes + int(o.Table.TableSlots())*8
	header, slots := &memory.As[tableHeader](o.space)[0], o.space[memory.CacheLineBytes:first]
	t, end := &table{space: o.space, slots: memory.As[uint64](slots)}, first
	if !o.intact {
		end, header.least, header.most = t.load(o, first, integers)
		header.isDense = integers && header.least <= header.most && uint64(header.most-header.least) < uint64(len(slots)/placeBytes)
	}
	if header.isDense {
		slots = slots[:(header.most-header.least+1)*placeBytes]
		t.dense = &denseIndex{table: t, places: memory.As[uint32](slots), offset: memory.CacheLineBytes, least: header.least}
	}
	if !o.intact {
		clear(slots)
		if t.enterAll(first, end); t.dense != nil {
			t.dense.inlineValues()
		}
	}
	return t
}

// load copies the pairs of the operator's inputs to entries, from space[at]. It
// returns where they end and, if their keys are integers, the range of those.
func (t *table) load(o *operator, at int, integers bool) (end int, least, most int64) {
	least, most = math.MaxInt64, math.MinInt64
	keys, values := new(column.Bytes), new(column.Bytes)
	for _, in := range o.inputs() {
		for in.NextAll(keys, values) {
			for row := range keys.Len {
				if at = len(shuffle.AppendPair(t.space[:at+linkBytes], keys.At(row), values.At(row))); integers {
					key := codec.Integer(keys.At(row))
					least, most = min(least, key), max(most, key)
				}
			}
		}
	}
	return at, least, most
}

// enterAll makes the entries between two offsets findable.
func (t *table) enterAll(at, end int) {
	var entries [column.MaxRows]uint32
	keys, p := &column.Bytes{Data: t.space}, new(probe)
	for at < end {
		for keys.Len = 0; keys.Len < len(entries) && at < end; keys.Len++ {
			entries[keys.Len], keys.Spans[keys.Len] = uint32(at), t.key(uint32(at))
			_, at = shuffle.Field(t.space, keys.Spans[keys.Len].End)
		}
		if t.dense != nil {
			t.dense.insertAll(keys, entries[:keys.Len])
			continue
		}
		p.start(t, keys)
		for row, entry := range entries[:keys.Len] {
			slot := &t.slots[t.search(keys.At(row), p.hashes[row], p.slots[row])]
			t.link(uint32(*slot), entry)
			*slot = p.hashes[row]<<32 | uint64(entry)
		}
	}
}

// link adds an entry to the ring whose last entry is given, or with noEntry starts a ring.
func (t *table) link(last, entry uint32) {
	first := entry
	if last != noEntry {
		first = t.next(last)
		binary.LittleEndian.PutUint32(t.space[last:], entry)
	}
	binary.LittleEndian.PutUint32(t.space[entry:], first)
}

// candidate returns the first slot from at onward that is empty or has this hash.
func (t *table) candidate(hash uint64, at int) int {
	for t.slots[at] != 0 && uint32(t.slots[at]>>32) != uint32(hash) {
		if at++; at == len(t.slots) {
			at = 0
		}
	}
	return at
}

// search returns the key's slot, which is at or after at, or else the empty one where it belongs.
func (t *table) search(key []byte, hash uint64, at int) int {
	for ; ; at = (at + 1) % len(t.slots) {
		at = t.candidate(hash, at)
		if entry := uint32(t.slots[at]); entry == noEntry || bytes.Equal(t.key(entry).In(t.space), key) {
			return at
		}
	}
}

func (t *table) next(entry uint32) uint32 { return binary.LittleEndian.Uint32(t.space[entry:]) }

func (t *table) key(entry uint32) (key shuffle.Span) {
	key.Start, key.End = shuffle.Field(t.space, int(entry)+linkBytes)
	return key
}

func (t *table) value(entry uint32) (value shuffle.Span) {
	value.Start, value.End = shuffle.Field(t.space, t.key(entry).End)
	return value
}

// prefetch starts to fetch an entry, or harmlessly the header for noEntry.
func (t *table) prefetch(entry uint32) {
	start := unsafe.Pointer(&t.space[entry])
	memory.Prefetch(start, unsafe.Add(start, memory.CacheLineBytes/2)) // The space has that much to spare.
}

// found is what a table has for one key. It is zero if that is nothing.
type found struct {
	// start and end say where the key's last value is in the table's space.
	start, end uint32
	// last is the entry of that value if the key has others too, and otherwise noEntry.
	last uint32
}

func (t *table) foundAt(last uint32) found {
	if last == noEntry {
		return found{}
	}
	value := t.value(last)
	if t.next(last) == last {
		last = noEntry
	}
	return found{uint32(value.Start), uint32(value.End), last}
}

// probe is a column of keys on its way through a table's slots. They are looked up together, so that their cache misses overlap.
type probe struct {
	hashes [column.MaxRows]uint64
	slots  [column.MaxRows]int
}

// start finds each key's first slot, and starts to fetch it.
func (p *probe) start(t *table, keys *column.Bytes) {
	for row := range keys.Len {
		p.hashes[row] = keyhash.Sum(keys.At(row))
		home, _ := bits.Mul64(p.hashes[row], uint64(len(t.slots)))
		p.slots[row] = int(home)
		slot := unsafe.Pointer(&t.slots[home])
		memory.Prefetch(slot, slot)
	}
}

// findAll looks up each key.
func (p *probe) findAll(t *table, keys *column.Bytes, results []found) {
	p.start(t, keys)
	for row := range results {
		p.slots[row] = t.candidate(p.hashes[row], p.slots[row])
		t.prefetch(uint32(t.slots[p.slots[row]]))
	}
	for row := range results {
		results[row] = t.foundAt(uint32(t.slots[t.search(keys.At(row), p.hashes[row], p.slots[row])]))
	}
}
