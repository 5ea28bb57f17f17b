package codec

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/shuffle"
)

const (
	// maxFieldText is the longest string for which a loop over bytes beats the calls that search and copy.
	maxFieldText = 14
	// fieldBytes has room for such a string and its end, or for an integer.
	fieldBytes = maxFieldText + 2
)

// encodeByField is appendKey for a column of keys, one field at a time. It serves
// the usual key of a group, which is 64-bit integers and short strings with no
// zero byte. For any other column it returns false, and dst is then undefined.
func (l *Layout) encodeByField(dst *column.Bytes, keys column.Of[struct{}]) bool {
	placeBytes, spans := len(l.fields)*fieldBytes, dst.Spans[:keys.Len]
	if slices.ContainsFunc(l.fields, func(f field) bool {
		return f.kind != text && f.kind != tail && (f.kind != signed || f.size != wordBytes)
	}) {
		return false
	}
	dst.Data = slices.Grow(dst.Data[:0], keys.Len*placeBytes+column.ShortBytes)[:keys.Len*placeBytes]
	for i := range spans {
		spans[i] = shuffle.Span{Start: i * placeBytes, End: i * placeBytes}
	}
	for _, f := range l.fields {
		if f.kind == signed {
			appendIntFields(dst.Data, spans, keys, f.offset)
		} else if !appendTextFields(dst.Data, spans, keys, f.offset, f.kind == text) {
			return false
		}
	}
	size := 0
	for _, span := range spans {
		size += span.Len()
	}
	dst.Size = size
	return true
}

func appendIntFields(data []byte, spans []shuffle.Span, keys column.Of[struct{}], offset uintptr) {
	for i := range spans {
		spans[i].End += putInt((*[intBytes]byte)(data[spans[i].End:]), *(*int64)(unsafe.Add(unsafe.Pointer(keys.At(i)), offset)))
	}
}

func appendTextFields(data []byte, spans []shuffle.Span, keys column.Of[struct{}], offset uintptr, ended bool) bool {
	endBytes := 0
	if ended {
		endBytes = 2
	}
	for i := range spans {
		s, place := *(*string)(unsafe.Add(unsafe.Pointer(keys.At(i)), offset)), (*[fieldBytes]byte)(data[spans[i].End:])
		if len(s) > maxFieldText {
			return false
		}
		for j := range len(s) {
			if place[j] = s[j]; s[j] == 0 {
				return false
			}
		}
		place[len(s)], place[len(s)+1] = 0, endOfString
		spans[i].End += len(s) + endBytes
	}
	return true
}

// intBytes is the size of the longest integer.
const intBytes = 1 + wordBytes

// putInt is appendInt for a place that may be overwritten whole. It returns the encoding's length.
func putInt(place *[intBytes]byte, n int64) int {
	sign := uint64(n >> 63)
	length := (bits.Len64(uint64(n)^sign) + 7) >> 3
	place[0] = byte(zeroTag+length) ^ byte(sign)
	binary.BigEndian.PutUint64(place[1:], uint64(n)<<((64-8*length)&63))
	return 1 + length
}
