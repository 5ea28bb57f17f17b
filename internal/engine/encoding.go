package engine

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/combine"
	"github.com/raftmr/raftmr/internal/engine/memory"
)

// Codec is a job's own way to encode its values. See mr.Codec, which has the same fields.
type Codec[V any] struct {
	Append     func(dst []byte, value V) []byte
	Decode     func(data []byte) (V, error)
	AppendText func(dst []byte, value V) []byte
}

// Encoding is how values of type V become bytes: by the first of its fields that is set.
type Encoding[V any] struct {
	custom *Codec[V]
	// plain is a pipeline's codec, for a type that suits a hash table. A simple job's
	// counts and sums use it too, because it is faster. Their layout only prints them.
	plain  *codec.Codec[V]
	layout *codec.Layout
}

// NewEncoding returns the built-in encoding of V if custom is nil.
func NewEncoding[V any](custom *Codec[V]) (Encoding[V], error) {
	if custom != nil {
		if custom.Append == nil || custom.Decode == nil {
			return Encoding[V]{}, errors.New("the job's Codec needs both Append and Decode")
		}
		return Encoding[V]{custom: custom}, nil
	}
	layout, err := codec.For(reflect.TypeFor[V]())
	if err != nil {
		return Encoding[V]{}, fmt.Errorf("%w; give the job a Codec", err)
	}
	encoding := Encoding[V]{layout: layout}
	if kind := reflect.TypeFor[V]().Kind(); kind == reflect.Int || kind == reflect.Int64 || kind == reflect.Float64 {
		plain := codec.MustValues[V]()
		encoding.plain = &plain
	}
	return encoding, nil
}

// suitsTable reports whether values can be kept in a hash table, which is off the Go heap.
func (e Encoding[V]) suitsTable() bool {
	flat := e.plain != nil && e.plain.Size == nil || e.layout != nil && !e.layout.HasPointers
	return flat && unsafe.Sizeof(*new(V)) <= combine.MaxValueBytes
}

// MayBorrow reports whether a decoded value may point into its encoding.
// [Groups.Combined] then needs two long buffers.
func (e Encoding[V]) MayBorrow() bool { return e.layout == nil || e.layout.Borrows }

// Coder applies an Encoding within one task, on one goroutine at a time. Each
// result is valid until the next call of the same method.
type Coder[V any] struct {
	Encoding[V]
	task *Task
	// The layout works on these fields, so that no value escapes to the heap.
	in, decoded   V
	encoded, text []byte
	// long replaces encoded for a layout with strings or slices, whose size has no bound.
	long *Buffer
}

// NewCoder returns a coder that lasts until the end of the task.
func (e Encoding[V]) NewCoder(t *Task) *Coder[V] {
	return &Coder[V]{Encoding: e, task: t, long: t.NewBuffer()}
}

// encode returns bytes that must not be changed, as they may be the value's own.
func (c *Coder[V]) encode(value V) []byte {
	if c.custom != nil {
		c.encoded = c.custom.Append(c.encoded[:0], value)
		return c.encoded
	}
	c.in = value
	switch {
	case c.plain != nil:
		c.encoded = c.plain.Append(c.encoded[:0], &c.in)
		return c.encoded
	case !c.layout.HasPointers:
		c.encoded = c.layout.Append(c.encoded[:0], unsafe.Pointer(&c.in))
		return c.encoded
	case c.layout.IsOwnEncoding():
		return c.layout.OwnEncoding(unsafe.Pointer(&c.in))
	}
	return c.encodeInto(c.long, value)
}

// encodeInto replaces a buffer's content with a value's encoding, and returns that.
func (c *Coder[V]) encodeInto(b *Buffer, value V) []byte {
	if c.custom != nil {
		b.Bytes = c.custom.Append(b.Bytes[:0], value)
	} else if c.in = value; c.plain != nil {
		b.Bytes = c.plain.Append(b.Bytes[:0], &c.in)
	} else if b.Reset(c.layout.MaxBytes(unsafe.Pointer(&c.in))) {
		b.Bytes = c.layout.Append(b.Bytes, unsafe.Pointer(&c.in))
	}
	return b.Bytes
}

// Decode returns the value that data encodes. Any []byte in it may point into data.
func (c *Coder[V]) Decode(data []byte) V {
	if c.plain != nil {
		c.plain.Decode(&c.decoded, data, nil)
		return c.decoded
	}
	if len(data) >= memory.LongStringBytes && (c.custom != nil || c.layout.HasStrings) {
		c.in, c.decoded = *new(V), *new(V)
		c.task.runner.arena.PrepareHeap(len(data))
	}
	if c.custom == nil {
		c.layout.Decode(unsafe.Pointer(&c.decoded), data)
		return c.decoded
	}
	value, err := c.custom.Decode(data)
	if err != nil {
		c.task.failWith(fmt.Errorf("decoding a value: %w", err))
	}
	return value
}

// decodeAll is Decode for each row of a column, for a type that holds no pointers.
func (c *Coder[V]) decodeAll(values column.Of[V], data *column.Bytes) {
	if c.plain != nil {
		c.plain.DecodeAll(values, data, nil)
		return
	}
	for row := range values.Len {
		*values.At(row) = c.Decode(data.At(row))
	}
}

// WriteLine writes a pair to the job's output, as the line key<TAB>value.
func (c *Coder[V]) WriteLine(out *Output, key []byte, value V) {
	switch {
	case c.custom == nil && c.layout.Empty():
		out.Line(key)
		return
	case c.custom == nil:
		c.in = value
		if c.layout.HasPointers && c.layout.MaxBytes(unsafe.Pointer(&c.in)) > memory.SmallBytes {
			c.writeLongLine(out, key)
			return
		}
		c.text = c.layout.AppendText(c.text[:0], unsafe.Pointer(&c.in))
	case c.custom.AppendText != nil:
		c.text = c.custom.AppendText(c.text[:0], value)
	default:
		c.text = fmt.Append(c.text[:0], value)
	}
	out.Pair(key, c.text)
}

// writeLongLine writes the fields of c.in one by one, so that none is copied.
func (c *Coder[V]) writeLongLine(out *Output, key []byte) {
	out.put(key)
	for field := range c.layout.TextFields(unsafe.Pointer(&c.in)) {
		out.put([]byte{'\t'})
		out.put(field)
	}
	out.Line(nil)
}
