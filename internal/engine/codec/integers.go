package codec

import (
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/column"
)

// IsInteger reports whether T is an ascending key of one integer that an int64 can
// hold. All such types encode a number in the same way.
func (c *Codec[T]) IsInteger() bool { return c.integer != nil }

// integerField returns the only field of a type for which IsInteger holds, or else nil.
func (l *Layout) integerField() *field {
	if len(l.fields) == 1 && (l.fields[0].kind == signed || l.fields[0].kind == unsigned && l.fields[0].size < wordBytes) {
		return &l.fields[0]
	}
	return nil
}

// Integers returns values for which IsInteger holds as int64s. It converts them in space if need be.
func (c *Codec[T]) Integers(values column.Of[T], space *[column.MaxRows]int64) column.Of[int64] {
	if c.common == commonInt64 {
		return column.As[int64](values)
	}
	c.integer.widen(space[:values.Len], column.As[struct{}](values))
	return column.Slice(space[:values.Len])
}

func (f field) widen(numbers []int64, values column.Of[struct{}]) {
	for i := range numbers {
		if at := unsafe.Add(unsafe.Pointer(values.At(i)), f.offset); f.kind == signed {
			numbers[i] = f.loadSigned(at)
		} else {
			numbers[i] = int64(f.load(at))
		}
	}
}

// Int64s encodes and decodes the keys of every type for which IsInteger holds.
var Int64s = MustValues[int64]()

// Integer returns the number that such a key encodes.
func Integer(key []byte) int64 {
	n, _ := readInt(key)
	return n
}
