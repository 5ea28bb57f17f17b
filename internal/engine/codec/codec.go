// Package codec turns keys and values into bytes for the shuffle. [Keys] and
// [Values] serve pipelines. [For] serves simple jobs, whose values are also
// written as text.
//
// A type is looked at once. After that, only maps and interfaces need
// reflection. A struct's padding is never read, so it cannot change the bytes.
package codec

import (
	"reflect"
	"unsafe"
)

// Codec encodes and decodes the values of one type. It has no state, and is
// safe for concurrent use.
type Codec[T any] struct {
	// Append adds the encoding of *value to dst. It may also overwrite up to eight
	// bytes of the spare capacity that follows. An encoding does not hold its own length.
	Append func(dst []byte, value *T) []byte
	// Decode overwrites all of *value with what Append encoded. It never reuses
	// the old value's slices or maps, and the new value never points into data.
	Decode func(value *T, data []byte, heap *Heap)
	// Size returns about how many bytes the value points to. It is nil if T has no pointers.
	Size func(value *T) int
	// Mutable reports that T holds a slice, map, pointer or interface, so that a
	// plain copy of a value shares memory with it.
	Mutable bool
	// Dense reports that T has neither pointers nor padding, so that its memory can be sent as it is.
	Dense bool

	common  commonType
	integer *field
	// composite is set for an ascending key of several fields.
	composite *Layout
}

// Values returns the codec for records of type T. Unexported fields are kept,
// nil and empty slices and maps stay apart, and equal maps give equal bytes. A
// time.Time keeps its instant and its offset from UTC. What two pointers share
// is decoded twice.
//
// A function, a channel or an interface with methods is an error. Append and
// Size panic if a value contains itself, or if an `any` holds something other
// than a basic type, []byte, time.Time or what encoding/json decodes.
func Values[T any]() (Codec[T], error) {
	l, err := newLayout(reflect.TypeFor[T](), forValue)
	if err != nil {
		return Codec[T]{}, err
	}
	l.markTail()
	c := newCodec[T](l)
	if !c.specialize(l, forValue) {
		c.Append = func(dst []byte, value *T) []byte { return l.appendValue(dst, unsafe.Pointer(value), trail{}) }
		c.Decode = func(value *T, data []byte, heap *Heap) {
			if l.mutable {
				heap.startRecord(len(data))
			}
			l.decodeValue(unsafe.Pointer(value), data, heap)
		}
	}
	return c, nil
}

// MustValues is Values for a type that is known to be plain.
func MustValues[T any]() Codec[T] {
	c, err := Values[T]()
	if err != nil {
		panic(err)
	}
	return c
}

// Keys returns the codec for keys of type K. Encodings sort as cmp.Compare
// sorts the keys, or in reverse if descending is set. Structs and arrays sort
// field by field, and false comes before true.
//
// Keys that are == give equal bytes. So do all NaNs, and all times of one
// instant, which are decoded in UTC. In ascending order, a string that is the
// key or its last field is encoded as its own bytes. A pointer or an interface
// is an error.
func Keys[K comparable](descending bool) (Codec[K], error) {
	l, err := newLayout(reflect.TypeFor[K](), forKey)
	if err != nil {
		return Codec[K]{}, err
	}
	c := newCodec[K](l)
	if descending {
		// No encoding without a tail is a prefix of another, so inverting the bits reverses the order.
		c.Append = func(dst []byte, key *K) []byte {
			start := len(dst)
			dst = l.appendKey(dst, unsafe.Pointer(key))
			invert(dst[start:])
			return dst
		}
		c.Decode = func(key *K, data []byte, heap *Heap) {
			l.decodeKey(unsafe.Pointer(key), heap.inverted(data), heap)
		}
		return c, nil
	}
	l.markTail()
	c.integer = l.integerField()
	if !c.specialize(l, forKey) {
		c.composite = l
		c.Append = func(dst []byte, key *K) []byte { return l.appendKey(dst, unsafe.Pointer(key)) }
		c.Decode = func(key *K, data []byte, heap *Heap) { l.decodeKey(unsafe.Pointer(key), data, heap) }
	}
	return c, nil
}

// newCodec returns a codec that still lacks Append and Decode.
func newCodec[T any](l *Layout) Codec[T] {
	c := Codec[T]{Mutable: l.mutable, Dense: l.dense}
	if offset, ok := l.onlyText(); ok {
		c.Size = func(value *T) int { return len(*(*string)(unsafe.Add(unsafe.Pointer(value), offset))) }
	} else if l.HasPointers {
		c.Size = func(value *T) int { return l.sizeOf(unsafe.Pointer(value), trail{}) }
	}
	return c
}
