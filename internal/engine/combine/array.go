package combine

import (
	"math/bits"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/memory"
)

const (
	// maxArrayBytes is about the size of a processor's last cache. Beyond that, a key costs more than sending it on.
	maxArrayBytes = 32 << 20
	wordBits      = 64
)

// Array merges the values of integer keys that lie close together, as ids do. A key
// is its own index, so the array is a fraction of the size of a [Table], and much
// more of it stays in the processor's cache. The values must hold no pointers.
//
// A task that reads a shuffle gets one key from each run of consecutive ones (see
// package partition), so its array has one place for each run. An array leaves
// any key that has no place to its caller.
type Array[V any] struct {
	places
	values []V
	// lows has the bits that were shifted out of each place's key. It is nil if there are none.
	lows  []uint16
	merge func(a, b V) V

	// These are the rows that the array has left, or is sending out.
	outKeys   [column.MaxRows]int64
	outValues [column.MaxRows]V
}

// places is the part of an [Array] that doesn't depend on its values.
type places struct {
	// A key's place is key>>shift - base. Taken has a bit for each place.
	taken []uint64
	shift uint
	base  int64
	// started means that base is set, and that taken is valid.
	started bool

	// These are for one column: the place of each row, the rows that have taken a place, and the other rows.
	ofRow          [column.MaxRows]uint64
	firsts, others [column.MaxRows]uint8
}

// NewArray returns an array in space, for one of so many tasks. With a nil merge it keeps each key's first value.
func NewArray[V any](space []byte, tasks int, merge func(a, b V) V) *Array[V] {
	const maxShift, wordsPerLine = 16, memory.CacheLineBytes / 8
	a := &Array[V]{merge: merge}
	a.shift = uint(min(bits.TrailingZeros(uint(tasks)), maxShift))
	// Each word of taken comes with 64 values, and perhaps as many lows.
	lowBytes := wordBits * 2 * min(int(a.shift), 1)
	words := min(len(space), maxArrayBytes) / (8 + lowBytes + wordBits*max(int(unsafe.Sizeof(*new(V))), 1)) &^ (wordsPerLine - 1)
	a.taken, space = memory.As[uint64](space[:words*8]), space[words*8:]
	a.lows, space = memory.As[uint16](space[:words*lowBytes]), space[words*lowBytes:]
	a.values = unsafe.Slice((*V)(unsafe.Pointer(unsafe.SliceData(space))), words*wordBits)
	return a
}

// start puts the places around the first key, or from 0 if they then include it, as few ids are negative.
func (p *places) start(key int64) {
	count := int64(len(p.taken) * wordBits)
	if p.base = key>>p.shift - count/2; key >= 0 && key>>p.shift < count {
		p.base = 0
	}
	p.started = true
	clear(p.taken)
}

// take divides the rows into firsts and others, and returns those. Whether a key has
// come before can't be predicted, so no branch depends on it.
func (p *places) take(keys column.Of[int64]) (firsts, others []uint8) {
	if !p.started && keys.Len > 0 {
		p.start(*keys.At(0))
	}
	taken, shift, base, n := p.taken, p.shift&63, p.base, 0
	for row := range keys.Len {
		place := uint64(*keys.At(row)>>shift - base)
		p.ofRow[uint8(row)], p.firsts[uint8(n)], p.others[uint8(row-n)] = place, uint8(row), uint8(row)
		if i := place / wordBits; i < uint64(len(taken)) {
			n += int(^taken[i] >> (place % wordBits) & 1)
			taken[i] |= 1 << (place % wordBits)
		}
	}
	return p.firsts[:n], p.others[:keys.Len-n]
}

// prefetch starts to fetch the values at the places of the column's rows. Left to the
// calls of merge, only a few of them would be on their way at once.
func (p *places) prefetch(values unsafe.Pointer, valueBytes uintptr, rows int) {
	if len(p.taken) == 0 {
		return
	}
	var starts [column.MaxRows]unsafe.Pointer
	last := uint64(len(p.taken)*wordBits - 1)
	for row, place := range p.ofRow[:rows] {
		starts[row] = unsafe.Add(values, uintptr(min(place, last))*valueBytes)
	}
	memory.PrefetchEach(starts[:rows], 0)
}

// AddAll merges the rows whose keys have a place. It returns the others, which are valid
// until the next call. Until the next Flush, all the rows of one key fall on the same side.
func (a *Array[V]) AddAll(keys column.Of[int64], values column.Of[V]) (leftKeys []int64, leftValues []V) {
	firsts, others := a.take(keys)
	a.prefetch(unsafe.Pointer(unsafe.SliceData(a.values)), unsafe.Sizeof(*new(V)), keys.Len)
	held, lows, merge, mask, left := a.values, a.lows, a.merge, int64(1)<<(a.shift&63)-1, 0
	for _, row := range firsts {
		if held[a.ofRow[row]] = *values.At(int(row)); lows != nil {
			lows[a.ofRow[row]] = uint16(*keys.At(int(row)) & mask)
		}
	}
	for _, row := range others {
		if place := a.ofRow[row]; place >= uint64(len(held)) || lows != nil && lows[place] != uint16(*keys.At(int(row))&mask) {
			a.outKeys[uint8(left)], a.outValues[uint8(left)] = *keys.At(int(row)), *values.At(int(row))
			left++
		} else if merge != nil {
			held[place] = merge(held[place], *values.At(int(row)))
		}
	}
	return a.outKeys[:left], a.outValues[:left]
}

// Flush sends out everything, a column at a time.
func (a *Array[V]) Flush(out func(keys []int64, values []V)) {
	if !a.started {
		return
	}
	a.started = false
	held, lows, base, shift, n := a.values, a.lows, a.base, a.shift&63, 0
	for i, word := range a.taken {
		for ; word != 0; word &= word - 1 {
			place := i*wordBits + bits.TrailingZeros64(word)
			key := (base + int64(place)) << shift
			if lows != nil {
				key |= int64(lows[place])
			}
			a.outKeys[uint8(n)], a.outValues[uint8(n)] = key, held[place]
			n++
		}
		if n > column.MaxRows-wordBits || n > 0 && i == len(a.taken)-1 {
			out(a.outKeys[:n], a.outValues[:n])
			n = 0
		}
	}
}
