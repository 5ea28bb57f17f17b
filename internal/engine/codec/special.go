package codec

import (
	"encoding/binary"
	"unsafe"
)

// commonType names the types that have loops of their own for whole columns. It is 0 for any other.
type commonType uint8

const (
	commonInt64 commonType = iota + 1
	commonFloat64
	commonString
)

// specialize gives the codec functions of its own if T is one of the most
// common types, or a struct of just that. They skip the loop over fields, which
// would take as long as their work. It reports whether it did so.
func (c *Codec[T]) specialize(l *Layout, use purpose) bool {
	if len(l.fields) != 1 || l.fields[0].offset != 0 {
		return false
	}
	switch f := l.fields[0]; {
	case f.kind == signed && f.size == 8:
		c.common = commonInt64
		c.Append = func(dst []byte, value *T) []byte { return appendInt(dst, *as[int64](value)) }
		c.Decode = func(value *T, data []byte, _ *Heap) { *as[int64](value), _ = readInt(data) }
	case f.kind == signed && f.size == 4:
		c.Append = func(dst []byte, value *T) []byte { return appendInt(dst, int64(*as[int32](value))) }
		c.Decode = func(value *T, data []byte, _ *Heap) {
			n, _ := readInt(data)
			*as[int32](value) = int32(n)
		}
	case f.kind == float && f.size == 8 && use == forValue:
		c.common = commonFloat64
		c.Append = func(dst []byte, value *T) []byte { return binary.LittleEndian.AppendUint64(dst, *as[uint64](value)) }
		c.Decode = func(value *T, data []byte, _ *Heap) { *as[uint64](value) = binary.LittleEndian.Uint64(data) }
	case f.kind == tail:
		c.common = commonString
		c.Append = func(dst []byte, value *T) []byte { return append(dst, *as[string](value)...) }
		c.Decode = func(value *T, data []byte, heap *Heap) { *as[string](value) = heap.String(data) }
	case f.kind == slice && f.elem.dense:
		elem := f.elem
		c.Append = func(dst []byte, value *T) []byte { return elem.appendDense(dst, as[sliceHeader](value)) }
		c.Decode = func(value *T, data []byte, heap *Heap) { elem.decodeDense(as[sliceHeader](value), data, heap) }
		c.Size = func(value *T) int { return as[sliceHeader](value).cap * elem.size }
	default:
		return false
	}
	return true
}

// onlyText returns the offset of a type's string, if it has one and points to nothing else.
func (l *Layout) onlyText() (offset uintptr, ok bool) {
	count := 0
	for _, f := range l.fields {
		if f.kind == text || f.kind == tail {
			offset, count = f.offset, count+1
		}
	}
	return offset, count == 1 && !l.mutable
}

func as[To, From any](p *From) *To { return (*To)(unsafe.Pointer(p)) }
