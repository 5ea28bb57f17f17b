// Package combine merges the values of each key in a hash table.
//
// A key's values are merged in the order they were added, and what is merged
// goes out before any later value of that key. When and in what order keys go
// out depends only on what was added and on the table's memory.
package combine

import (
	"bytes"
	"math"
	"math/bits"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/keyhash"
	"github.com/raftmr/raftmr/internal/engine/memory"
)

const (
	// MaxValueBytes is the size of the largest value that suits a table.
	MaxValueBytes = 128

	firstSlots = 64
	// minSpaceBytes has room for the first slots with the largest values. A table
	// that is given less, because a tiny budget is shared, uses the Go heap.
	minSpaceBytes = 16 << 10
	// Growth is fourfold up to fastGrowthSlots, which saves most of the rehashing.
	fastGrowthSlots = 1 << 20
	// A table that fills with fewer than one repeat in poorRepeats keys is not
	// worth its cost, and passes bypassFactor times as many pairs straight on.
	poorRepeats        = 4
	bypassFactor       = 16
	defaultKeysToJudge = 32 << 10
)

// slot is empty if key.high is 0.
type slot[V any] struct {
	value V
	key   packedKey
}

// Table merges values by key. The values must hold no pointers.
type Table[V any] struct {
	// KeysToJudge is how many keys the table must hold before it estimates, from
	// the repeats so far, whether all the input's keys would fit in it.
	KeysToJudge int
	// MinRepeats, if set, also gives up on a table of that size unless one key in so many has come again.
	MinRepeats int

	batch
	values [batchSize]V // Those of the batch's keys.

	slots        []slot[V]
	count, added int
	// judged is the size at which the table last emptied instead of growing.
	judged int
	// space holds slots at one end, and the next size at the other while growing.
	space    []slot[V]
	atEnd    bool
	longKeys []byte // Those in slots.
	short    [16]byte

	merge func(a, b V) V
	out   func(key []byte, value V)
}

// New returns a table in space. With a nil merge it keeps each key's first value.
func New[V any](space []byte, merge func(a, b V) V, out func(key []byte, value V)) *Table[V] {
	if len(space) < minSpaceBytes {
		space = make([]byte, minSpaceBytes)
	}
	slotBytes, stagedBytes := len(space)/16*9, min(len(space)/16, 32<<10)
	t := &Table[V]{
		KeysToJudge: defaultKeysToJudge,
		space:       memory.As[slot[V]](space[:slotBytes]),
		longKeys:    space[slotBytes+stagedBytes:][:0],
		merge:       merge,
		out:         out,
	}
	t.longKeys = t.longKeys[:0:min(len(space)-slotBytes-stagedBytes, 1<<32-1)]
	t.staged, t.full = space[slotBytes:][:0:stagedBytes], t.drain
	t.pass = func(key []byte) { out(key, t.values[t.waiting]) }
	t.resize(firstSlots)
	return t
}

// FollowOthers prepares an empty table for the output of other tables. Each sends
// its keys in the order of their hashes, so this table needs a different hash to
// spread them. No key repeats within one table's output, so early repeats say nothing.
func (t *Table[V]) FollowOthers() {
	t.salt, t.KeysToJudge = keyhash.Pair(0, 0), math.MaxInt
}

// resize switches to n empty slots, at the other end of the space.
func (t *Table[V]) resize(n int) {
	if t.atEnd = !t.atEnd; t.atEnd {
		t.slots = t.space[len(t.space)-n:]
	} else {
		t.slots = t.space[:n]
	}
	clear(t.slots)
	t.firstSlot, t.slotBytes = unsafe.Pointer(&t.slots[0]), uint64(unsafe.Sizeof(t.slots[0]))
	t.shift = uint(64 - bits.TrailingZeros(uint(n)))
}

// insert handles a pair whose key is not short and in its first slot.
func (t *Table[V]) insert(p *pendingKey, value V) {
	var long []byte
	if p.isLong() {
		long = p.in(t.staged)
	}
	mask := uint64(len(t.slots) - 1)
	at := p.hash >> t.shift
	for ; t.slots[at].key.high != 0; at = (at + 1) & mask {
		s := &t.slots[at]
		if s.key.low != p.low {
			continue
		}
		if s.key.high == p.high || long != nil && s.key.isLong() && bytes.Equal(s.key.in(t.longKeys), long) {
			if t.merge != nil {
				s.value = t.merge(s.value, value)
			}
			return
		}
	}
	if len(long) > cap(t.longKeys)-len(t.longKeys) {
		t.overflow()
		at = p.hash >> t.shift
	}
	key := p.packedKey
	if long != nil {
		key = longKey(p.hash, storedTag, len(t.longKeys), len(long))
		t.longKeys = append(t.longKeys, long...)
	}
	t.slots[at] = slot[V]{value, key}
	if t.count++; t.count > len(t.slots)/8*5 {
		t.grow()
	}
}

func (t *Table[V]) grow() {
	old := t.slots
	n := 4 * len(old)
	if n > fastGrowthSlots || len(old)+n > len(t.space) {
		n /= 2
	}
	if len(old)+n > len(t.space) {
		t.overflow()
		return
	}
	// Drawing k of d keys gives about k²/2d repeats. If d is more than would ever
	// fit, the table empties now instead of growing. Keys may come in cycles, so
	// the next time that it reaches this size, it grows once more before it estimates.
	repeats, capacity := t.added-t.count, len(t.space)/8*3
	if t.count >= t.KeysToJudge && t.judged != len(old) && (2*repeats*capacity < t.count*t.count || t.MinRepeats > 0 && repeats*t.MinRepeats < t.count) {
		t.judged = len(old)
		t.overflow()
		return
	}
	t.resize(n)
	slots, shift, mask := t.slots, t.shift&63, uint64(n-1)
	for i := range old {
		if old[i].key.high == 0 {
			continue
		}
		at := old[i].key.hash(t.salt) >> shift
		for slots[at].key.high != 0 {
			at = (at + 1) & mask
		}
		slots[at] = old[i]
	}
}

// overflow empties a full table, which stays the same size.
func (t *Table[V]) overflow() {
	if repeats := t.added - t.count; repeats < t.count/poorRepeats {
		t.bypass = bypassFactor * t.count
	}
	t.empty()
	clear(t.slots)
}

// TakeBypass returns how many pairs the table would now pass straight on, and
// leaves that to the caller. If there are any, the table is empty.
func (t *Table[V]) TakeBypass() (pairs int) {
	pairs, t.bypass = t.bypass, 0
	return pairs
}

// empty sends out every slot's pair, and leaves clearing them to the caller.
func (t *Table[V]) empty() {
	for i := range t.slots {
		switch s := &t.slots[i]; {
		case s.key.high == 0:
		case s.key.isLong():
			t.out(s.key.in(t.longKeys), s.value)
		default:
			t.out(s.key.unpack(&t.short), s.value)
		}
	}
	t.count, t.added, t.longKeys = 0, 0, t.longKeys[:0]
}

// Flush sends out everything, in time proportional to the keys since the last Flush.
func (t *Table[V]) Flush() {
	t.drain()
	t.empty()
	t.resize(firstSlots)
}
