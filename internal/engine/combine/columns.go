package combine

import (
	"encoding/binary"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/keyhash"
)

// notFound is the slot of a key that lookUp has not found.
const notFound = ^uint32(0)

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

// lookUp looks for each short key in its first two slots. No branch depends on
// what a slot holds, so the processor fetches the slots of many keys at once.
func (b *batch) lookUp(keys *column.Bytes, found *[column.MaxRows]uint32) {
	// A key is read as a whole ShortBytes, even if it is the last.
	if keys.Len > 0 && keys.Spans[keys.Len-1].Start+column.ShortBytes > cap(keys.Data) {
		keys.Data = append(make([]byte, 0, 2*len(keys.Data)+column.ShortBytes), keys.Data...)
	}
	firstKey, lastSlot := unsafe.Add(b.firstSlot, b.slotBytes-uint64(unsafe.Sizeof(packedKey{}))), ^uint64(0)>>(b.shift&63)
	for row, span := range keys.Spans[:keys.Len] {
		if span.Len() > maxShortBytes {
			found[row] = notFound
			continue
		}
		wide, mask := keys.Short(span), &shortKeyMasks[span.Len()&maxShortBytes]
		low, high := binary.LittleEndian.Uint64(wide[:])&mask.low, binary.LittleEndian.Uint64(wide[8:])&mask.high|uint64(span.Len()+1)<<56
		home := keyhash.Pair(low^b.salt, high) >> (b.shift & 63)
		next := (home + 1) & lastSlot
		first, second := (*packedKey)(unsafe.Add(firstKey, home*b.slotBytes)), (*packedKey)(unsafe.Add(firstKey, next*b.slotBytes))
		inFirst, inSecond := isZero(first.low^low|(first.high^high)), isZero(second.low^low|(second.high^high))
		found[row] = uint32((home+inSecond)&lastSlot | (inFirst + inSecond - 1))
	}
}

// isZero returns 1 or 0.
func isZero(word uint64) (one uint64) {
	if word == 0 {
		one = 1
	}
	return one
}
