package combine

import (
	"math/bits"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/memory"
)

// maxArrayPlaces bounds what every task must clear and search, however few its keys are.
const maxArrayPlaces = 1 << 19

// Array merges the values of integer keys that lie close together, as ids do. A key
// is its own index, so the array is a fraction of the size of a [Table], and much
// more of it stays in the processor's cache. The values must hold no pointers.
//
// It expects one key from each run of consecutive ones, which is what package
// partition gives to a task. It leaves any other key to its caller.
type Array[V any] struct {
	// A key's place is key>>shift - base. Its tag holds the bits that were shifted
	// out, plus one. The tag of an empty place is 0.
	tags   []uint16
	values []V
	shift  uint
	base   int64
	// started means that base is set, and that the tags are valid.
	started bool
	merge   func(a, b V) V
}

// NewArray returns an array in space, for one of so many tasks. With a nil merge it keeps each key's first value.
func NewArray[V any](space []byte, tasks int, merge func(a, b V) V) *Array[V] {
	const tagBytes, maxShift = 2, 15
	places := min(len(space)/(tagBytes+int(unsafe.Sizeof(*new(V)))), maxArrayPlaces) &^ (memory.CacheLineBytes - 1)
	return &Array[V]{
		tags:   memory.As[uint16](space[:places*tagBytes]),
		values: unsafe.Slice((*V)(unsafe.Pointer(unsafe.SliceData(space[places*tagBytes:]))), places),
		shift:  uint(min(bits.TrailingZeros(uint(tasks)), maxShift)),
		merge:  merge,
	}
}

// AddAll merges the rows whose keys have a place, and appends the others' numbers
// to left. Until the next Flush, all the rows of one key fall on the same side.
func (a *Array[V]) AddAll(keys []int64, values []V, left []uint8) []uint8 {
	if !a.started && len(keys) > 0 {
		// The places lie around the first key. Few ids are negative.
		if a.base = keys[0]>>a.shift - int64(len(a.tags)/2); keys[0] >= 0 {
			a.base = max(a.base, 0)
		}
		a.started = true
		clear(a.tags)
	}
	tags, held, merge := a.tags, a.values[:len(a.tags)], a.merge
	for row, key := range keys {
		place, tag := uint64(key>>(a.shift&63)-a.base), uint16(key&(1<<(a.shift&63)-1))+1
		switch {
		case place < uint64(len(tags)) && tags[place] == tag:
			if merge != nil {
				held[place] = merge(held[place], values[row])
			}
		case place < uint64(len(tags)) && tags[place] == 0:
			tags[place], held[place] = tag, values[row]
		default:
			left = append(left, uint8(row))
		}
	}
	return left
}

// Flush sends out everything.
func (a *Array[V]) Flush(out func(key int64, value V)) {
	if !a.started {
		return
	}
	a.started = false
	for place, tag := range a.tags {
		if tag != 0 {
			out((a.base+int64(place))<<a.shift|int64(tag-1), a.values[place])
		}
	}
}
