// Package keys builds keys from several fields, encoded so that the keys' byte
// order is the order of the first field, then of the second, and so on. The
// engine only ever sorts bytes, so this is how a job chooses another order.
//
// Each Append function has a Cut function that takes its field off the front of
// a key, and panics if no such field is there. For a descending order, encode ^n
// in place of an integer and -x in place of a float.
package keys

import (
	"bytes"
	"encoding/binary"
	"math"
)

const signBit = 1 << 63

// A text ends with textEnd. A zero byte within it becomes escapedZero, which
// sorts after the end, as the longer text must.
var textEnd, escapedZero = []byte{0, 1}, []byte{0, 0xff}

// AppendText adds a field of any bytes.
func AppendText(key, text []byte) []byte {
	for {
		before, after, found := bytes.Cut(text, []byte{0})
		if key = append(key, before...); !found {
			return append(key, textEnd...)
		}
		key, text = append(key, escapedZero...), after
	}
}

// CutText returns a key's first field, which may share its memory, and the rest.
func CutText(key []byte) (text, rest []byte) {
	end := bytes.Index(key, textEnd)
	if end < 0 {
		panic("keys: the key does not start with a text field")
	}
	if text = key[:end:end]; bytes.IndexByte(text, 0) >= 0 {
		text = bytes.ReplaceAll(text, escapedZero, []byte{0})
	}
	return text, key[end+len(textEnd):]
}

// FirstText returns a key's first field, a text, still encoded. It is the Group
// function for a secondary sort by the fields that follow.
func FirstText(key []byte) []byte {
	_, rest := CutText(key)
	return key[:len(key)-len(rest)]
}

// AppendInt adds an integer field.
func AppendInt(key []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(n)^signBit)
}

// CutInt returns a key's first field and the rest.
func CutInt(key []byte) (n int64, rest []byte) {
	return int64(binary.BigEndian.Uint64(key) ^ signBit), key[8:]
}

// AppendFloat adds a floating-point field. As in cmp.Compare, -0 equals 0 and NaN comes first.
func AppendFloat(key []byte, x float64) []byte {
	var ordered uint64
	switch {
	case x < 0:
		ordered = ^math.Float64bits(x)
	case x >= 0:
		ordered = math.Float64bits(x) | signBit
	}
	return binary.BigEndian.AppendUint64(key, ordered)
}

// CutFloat returns a key's first field and the rest.
func CutFloat(key []byte) (x float64, rest []byte) {
	ordered := binary.BigEndian.Uint64(key)
	if ordered&signBit == 0 {
		return math.Float64frombits(^ordered), key[8:]
	}
	return math.Float64frombits(ordered &^ signBit), key[8:]
}
