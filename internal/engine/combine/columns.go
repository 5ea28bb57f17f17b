package combine

import (
	"encoding/binary"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/keyhash"
	"github.com/raftmr/raftmr/internal/engine/memory"
)

const (
	// notFound is the slot of a key that lookUp has not found.
	notFound = ^uint32(0)
	// A table of up to cachedBytes stays in a core's own cache, and needs no prefetching.
	cachedBytes = 256 << 10
)

// AddAll is Add for each row of two columns, but faster where most keys have come before.
//
// It merges the rows whose keys it finds at once, and then adds the others. All
// the rows of one key fall on the same side, so they are still merged in order.
func (t *Table[V]) AddAll(keys *column.Bytes, values column.Of[V]) {
	t.drain()
	var found [column.MaxRows]uint32
	t.lookUp(keys, &found)
	slots, merge, misses := t.slots, t.merge, make([]uint8, 0, column.MaxRows)
	for row, slot := range found[:keys.Len] {
		if slot == notFound {
			misses = append(misses, uint8(row))
		} else if merge != nil {
			slots[slot].value = merge(slots[slot].value, *values.At(row))
		}
	}
	t.added += keys.Len - len(misses)
	for _, row := range misses {
		span := keys.Spans[row]
		t.Add(keys.Data[span.Start:span.End], *values.At(int(row)))
	}
	t.drain()
}

// lookUp looks for each short key in its first two slots. No branch depends on what a slot holds.
func (b *batch) lookUp(keys *column.Bytes, found *[column.MaxRows]uint32) {
	// A key is read as a whole ShortBytes, even if it is the last.
	if keys.Len > 0 && keys.Spans[keys.Len-1].Start+column.ShortBytes > cap(keys.Data) {
		keys.Data = append(make([]byte, 0, 2*len(keys.Data)+column.ShortBytes), keys.Data...)
	}
	var homes [column.MaxRows]unsafe.Pointer
	pending, shift, slotBytes := b.keys[:keys.Len], b.shift&63, b.slotBytes
	for row, span := range keys.Spans[:len(pending)] {
		key := packedKey{high: ^uint64(0)} // No slot has this.
		if span.Len() <= maxShortBytes {
			wide, mask := keys.Short(span), &shortKeyMasks[span.Len()&maxShortBytes]
			key.low, key.high = binary.LittleEndian.Uint64(wide[:])&mask.low, binary.LittleEndian.Uint64(wide[8:])&mask.high|uint64(span.Len()+1)<<56
		}
		home := keyhash.Pair(key.low^b.salt, key.high) >> shift
		pending[row].packedKey, found[uint8(row)], homes[uint8(row)] = key, uint32(home), unsafe.Add(b.firstSlot, home*slotBytes)
	}
	lastSlot := ^uint64(0) >> shift
	if lastSlot*slotBytes > cachedBytes {
		memory.PrefetchEach(homes[:len(pending)], uintptr(2*slotBytes-1))
	}
	firstKey := unsafe.Add(b.firstSlot, slotBytes-uint64(unsafe.Sizeof(packedKey{})))
	for row := range pending {
		key, home := &pending[row].packedKey, uint64(found[uint8(row)])
		first, second := (*packedKey)(unsafe.Add(firstKey, home*slotBytes)), (*packedKey)(unsafe.Add(firstKey, (home+1)&lastSlot*slotBytes))
		inFirst, inSecond := isZero(first.low^key.low|(first.high^key.high)), isZero(second.low^key.low|(second.high^key.high))
		found[uint8(row)] = uint32((home+inSecond)&lastSlot | (inFirst + inSecond - 1))
	}
}

// isZero returns 1 or 0.
func isZero(word uint64) (one uint64) {
	if word == 0 {
		one = 1
	}
	return one
}
