package codec

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"time"
	"unsafe"
)

// A string in a key, unless it is the tail, ends with a zero byte and endOfString.
// A zero byte of its own is followed by escapedZero, which sorts after the end.
const (
	endOfString = 0x00
	escapedZero = 0xff
)

func (l *Layout) appendKey(dst []byte, p unsafe.Pointer) []byte {
	for i := range l.fields {
		f := &l.fields[i]
		at := unsafe.Add(p, f.offset)
		if f.kind == signed && f.size == wordBytes {
			dst = appendInt(dst, *(*int64)(at))
			continue
		}
		switch f.kind {
		case signed:
			dst = appendInt(dst, f.loadSigned(at))
		case unsigned, boolean:
			dst = appendTagged(dst, f.load(at), 0)
		case float:
			if f.size == 8 {
				dst = binary.BigEndian.AppendUint64(dst, sortableBits(*(*float64)(at)))
			} else {
				dst = binary.BigEndian.AppendUint64(dst, sortableBits(float64(*(*float32)(at))))
			}
		case text:
			dst = appendEscaped(dst, *(*string)(at))
		case tail:
			dst = append(dst, *(*string)(at)...)
		case instant:
			dst = appendInstant(dst, (*time.Time)(at))
		default:
			dst = append(dst, view(at, int(f.size))...)
		}
	}
	return dst
}

func (l *Layout) decodeKey(p unsafe.Pointer, data []byte, heap *Heap) {
	for _, f := range l.fields {
		at := unsafe.Add(p, f.offset)
		var used int
		switch f.kind {
		case signed, unsigned, boolean:
			var n int64
			n, used = readInt(data)
			f.store(at, uint64(n))
		case float:
			if x := fromSortableBits(binary.BigEndian.Uint64(data)); f.size == 8 {
				*(*float64)(at) = x
			} else {
				*(*float32)(at) = float32(x)
			}
			used = 8
		case text:
			*(*string)(at), used = readEscaped(data, heap)
		case tail:
			*(*string)(at) = heap.String(data)
		case instant:
			*(*time.Time)(at), used = readInstant(data)
		default:
			used = copy(view(at, int(f.size)), data)
		}
		data = data[used:]
	}
}

const signBit = 1 << 63

// sortableBits maps floats to integers in the same order. Every NaN gives the
// least one, and the two zeros give the same one.
func sortableBits(x float64) uint64 {
	switch {
	case math.IsNaN(x):
		return 0
	case x < 0:
		return ^math.Float64bits(x)
	}
	return math.Float64bits(x) | signBit
}

func fromSortableBits(n uint64) float64 {
	if n&signBit == 0 {
		return math.Float64frombits(^n)
	}
	return math.Float64frombits(n &^ signBit)
}

func appendEscaped(dst []byte, s string) []byte {
	// For a few bytes, a loop is faster than the calls that search and copy.
	const fewBytes = 4
	for ; len(s) > 0 && len(s) <= fewBytes && s[0] != 0; s = s[1:] {
		dst = append(dst, s[0])
	}
	if len(s) == 0 {
		return append(dst, 0, endOfString)
	}
	for {
		zero := strings.IndexByte(s, 0)
		if zero < 0 {
			return append(append(dst, s...), 0, endOfString)
		}
		dst, s = append(append(dst, s[:zero]...), 0, escapedZero), s[zero+1:]
	}
}

// readEscaped returns the string that data starts with, and how many bytes it takes.
func readEscaped(data []byte, heap *Heap) (s string, used int) {
	end, zeros := bytes.IndexByte(data, 0), 0
	for ; data[end+1] == escapedZero; zeros++ {
		end += 2 + bytes.IndexByte(data[end+2:], 0)
	}
	if zeros == 0 {
		return heap.String(data[:end]), end + 2
	}
	plain := heap.carve(end - zeros)
	for from, to := 0, 0; from < end; from, to = from+1, to+1 {
		if plain[to] = data[from]; data[from] == 0 {
			from++
		}
	}
	return unsafe.String(&plain[0], len(plain)), end + 2
}

func invert(data []byte) {
	for i := range data {
		data[i] = ^data[i]
	}
}
