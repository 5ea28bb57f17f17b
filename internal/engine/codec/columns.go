package codec

import (
	"encoding/binary"
	"slices"

	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/shuffle"
)

// EncodeAll replaces the content of dst with the encodings of the values.
func (c *Codec[T]) EncodeAll(dst *column.Bytes, values column.Of[T]) {
	switch dst.Len = values.Len; c.common {
	case commonInt64:
		encodeInts(dst, column.As[int64](values))
	case commonFloat64:
		encodeWords(dst, column.As[uint64](values))
	case commonString:
		encodeStrings(dst, column.As[string](values))
	default:
		if c.composite != nil && c.composite.encodeByField(dst, column.As[struct{}](values)) {
			return
		}
		data := dst.Data[:0]
		for i := range dst.Spans[:values.Len] {
			start := len(data)
			data = c.Append(data, values.At(i))
			dst.Spans[i] = shuffle.Span{Start: start, End: len(data)}
		}
		dst.Data, dst.Size = data, len(data)
	}
}

// DecodeAll overwrites each of the values with what its row of src encodes.
func (c *Codec[T]) DecodeAll(values column.Of[T], src *column.Bytes, heap *Heap) {
	switch c.common {
	case commonInt64:
		decodeInts(column.As[int64](values), src)
	case commonFloat64:
		decodeWords(column.As[uint64](values), src)
	default:
		data := src.Data
		for i, span := range src.Spans[:values.Len] {
			c.Decode(values.At(i), data[span.Start:span.End], heap)
		}
	}
}

// encodeInts gives each number a place of its own, so that no row waits for the length of the one before.
func encodeInts(dst *column.Bytes, numbers column.Of[int64]) {
	data, size := slices.Grow(dst.Data[:0], numbers.Len*intBytes+column.ShortBytes)[:numbers.Len*intBytes], 0
	for i := range dst.Spans[:numbers.Len] {
		length := putInt((*[intBytes]byte)(data[i*intBytes:]), *numbers.At(i))
		dst.Spans[i] = shuffle.Span{Start: i * intBytes, End: i*intBytes + length}
		size += length
	}
	dst.Data, dst.Size = data, size
}

func decodeInts(numbers column.Of[int64], src *column.Bytes) {
	for i, span := range src.Spans[:numbers.Len] {
		short := src.Short(span)
		if short == nil {
			*numbers.At(i), _ = readInt(span.In(src.Data))
			continue
		}
		// The bytes after the tag are read as one word, and those that are not the number's are shifted out.
		sign, used := uint64(int64(int8(^short[0]))>>7), uint(8*(span.Len()-1))
		*numbers.At(i) = int64((binary.BigEndian.Uint64(short[1:])^sign)>>(64-used) ^ sign)
	}
}

func encodeWords(dst *column.Bytes, words column.Of[uint64]) {
	data := slices.Grow(dst.Data[:0], words.Len*wordBytes+column.ShortBytes)[:words.Len*wordBytes]
	for i := range dst.Spans[:words.Len] {
		binary.LittleEndian.PutUint64(data[i*wordBytes:], *words.At(i))
		dst.Spans[i] = shuffle.Span{Start: i * wordBytes, End: (i + 1) * wordBytes}
	}
	dst.Data, dst.Size = data, len(data)
}

func decodeWords(words column.Of[uint64], src *column.Bytes) {
	data := src.Data
	for i, span := range src.Spans[:words.Len] {
		*words.At(i) = binary.LittleEndian.Uint64(data[span.Start:span.End])
	}
}

func encodeStrings(dst *column.Bytes, texts column.Of[string]) {
	data := dst.Data[:0]
	for i := range dst.Spans[:texts.Len] {
		start := len(data)
		data = append(data, *texts.At(i)...)
		dst.Spans[i] = shuffle.Span{Start: start, End: len(data)}
	}
	dst.Data, dst.Size = data, len(data)
}
