// Package pickle reads and writes Python values in the form that CPython loads fastest.
//
// A pickle is a program for a stack machine. An item, here, is a stretch of one
// that leaves a single value on the stack and refers to nothing outside itself.
// Python writes its records with protocol 3 and no memo, so each is an item, and
// Go can cut them apart and join them up without knowing what they hold.
package pickle

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"strings"
)

// These are the opcodes, under the names that Python's module pickletools gives them.
const (
	OpMark            = '('
	OpStop            = '.'
	OpPop             = '0'
	OpPopMark         = '1'
	OpNone            = 'N'
	OpBinInt          = 'J'
	OpBinInt1         = 'K'
	OpBinInt2         = 'M'
	OpBinFloat        = 'G'
	OpBinUnicode      = 'X'
	OpBinBytes        = 'B'
	OpShortBinBytes   = 'C'
	OpEmptyTuple      = ')'
	OpTuple           = 't'
	OpEmptyList       = ']'
	OpAppend          = 'a'
	OpAppends         = 'e'
	OpEmptyDict       = '}'
	OpSetItem         = 's'
	OpSetItems        = 'u'
	OpGlobal          = 'c'
	OpReduce          = 'R'
	OpBuild           = 'b'
	OpProto           = 0x80
	OpNewObj          = 0x81
	OpExt1            = 0x82
	OpExt2            = 0x83
	OpExt4            = 0x84
	OpTuple1          = 0x85
	OpTuple2          = 0x86
	OpTuple3          = 0x87
	OpNewTrue         = 0x88
	OpNewFalse        = 0x89
	OpLong1           = 0x8a
	OpLong4           = 0x8b
	OpShortBinUnicode = 0x8c
)

// A batch is items between these two. Python loads it as a tuple.
const (
	BatchStart = "\x80\x03("
	BatchEnd   = "t."
)

// ErrMalformed means that a pickle is cut short, or has an opcode that no item may have.
var ErrMalformed = errors.New("a record's pickle is malformed")

// Instruction returns the opcode at data[at], its argument, and where the next
// starts. The argument of a string or a long integer is without its length.
func Instruction(data string, at int) (op byte, argument string, next int, err error) {
	op, at = data[at], at+1
	size, lengthBytes := 0, 0
	switch op {
	case OpBinInt1, OpExt1:
		size = 1
	case OpBinInt2, OpExt2:
		size = 2
	case OpBinInt, OpExt4:
		size = 4
	case OpBinFloat:
		size = 8
	case OpShortBinUnicode, OpShortBinBytes, OpLong1:
		lengthBytes = 1
	case OpBinUnicode, OpBinBytes, OpLong4:
		lengthBytes = 4
	case OpGlobal: // A module and a name, each with a line feed.
		size = strings.IndexByte(data[at:], '\n') + 1
		size += strings.IndexByte(data[at+size:], '\n') + 1
	}
	if at+lengthBytes > len(data) {
		return 0, "", 0, ErrMalformed
	}
	if lengthBytes > 0 {
		size, at = int(littleEndian(data[at:at+lengthBytes])), at+lengthBytes
	}
	if size > len(data)-at {
		return 0, "", 0, ErrMalformed
	}
	return op, data[at : at+size], at + size, nil
}

func littleEndian(data string) (n uint64) {
	for i := range len(data) {
		n |= uint64(data[i]) << (8 * i & 63)
	}
	return n
}

// Splitter cuts runs of items apart. The zero value is ready.
type Splitter struct {
	// starts says where each value on the stack starts, and marks how high the stack was at each mark.
	starts []int
	marks  []mark
	items  []string
}

type mark struct{ height, at int }

// Batch returns the items of a pickled tuple, as [Splitter.Items] does.
func (s *Splitter) Batch(batch string) ([]string, error) {
	const protoBytes = 2
	if len(batch) < protoBytes+len(BatchEnd) {
		return nil, ErrMalformed
	}
	if strings.HasSuffix(batch, BatchEnd) && strings.HasPrefix(batch, BatchStart) {
		return s.Items(batch[len(BatchStart) : len(batch)-len(BatchEnd)])
	}
	return s.Items(batch[protoBytes : len(batch)-len(BatchEnd)]) // A tuple of up to three has no mark.
}

// Pair returns the two items of an item that is a tuple of two.
func (s *Splitter) Pair(item string) (first, second string, ok bool) {
	inside, ok := strings.CutSuffix(item, string([]byte{OpTuple2}))
	if !ok && len(item) > 2 && item[0] == OpMark && item[len(item)-1] == OpTuple {
		inside, ok = item[1:len(item)-1], true
	}
	if !ok {
		return "", "", false
	}
	// The last byte may instead end a single value, which is then cut short here.
	items, err := s.Items(inside)
	if err != nil || len(items) != 2 {
		return "", "", false
	}
	return items[0], items[1], true
}

// Items returns the items of a run. The slice is valid until the next call.
func (s *Splitter) Items(run string) ([]string, error) {
	starts := s.starts[:0]
	s.marks = s.marks[:0]
	for at := 0; at < len(run); {
		if rest := run[at:]; rest[0] == OpBinUnicode && len(rest) > 4 { // This is by far the commonest.
			if next := 5 + (int(rest[1]) | int(rest[2])<<8 | int(rest[3])<<16 | int(rest[4])<<24); next <= len(rest) {
				starts, at = append(starts, at), at+next
				continue
			}
		}
		op, _, next, err := Instruction(run, at)
		if err != nil {
			return nil, err
		}
		// An opcode that merges the top values into the lowest of them leaves that one's start.
		popped := 0
		switch op {
		case OpNone, OpNewTrue, OpNewFalse, OpBinInt, OpBinInt1, OpBinInt2, OpLong1, OpLong4, OpBinFloat, OpBinUnicode, OpShortBinUnicode,
			OpBinBytes, OpShortBinBytes, OpEmptyTuple, OpEmptyList, OpEmptyDict, OpGlobal, OpExt1, OpExt2, OpExt4:
			starts = append(starts, at)
		case OpMark:
			s.marks = append(s.marks, mark{len(starts), at})
		case OpTuple1:
		case OpTuple2, OpAppend, OpReduce, OpBuild, OpNewObj, OpPop:
			popped = 1
		case OpTuple3, OpSetItem:
			popped = 2
		case OpTuple, OpAppends, OpSetItems, OpPopMark:
			if len(s.marks) == 0 || s.marks[len(s.marks)-1].height > len(starts) {
				return nil, ErrMalformed
			}
			last := s.marks[len(s.marks)-1]
			if starts, s.marks = starts[:last.height], s.marks[:len(s.marks)-1]; op == OpTuple {
				starts = append(starts, last.at)
			}
		default:
			return nil, ErrMalformed
		}
		if popped > 0 && popped >= len(starts) {
			return nil, ErrMalformed
		}
		starts, at = starts[:len(starts)-popped], next
	}
	if len(s.marks) > 0 {
		return nil, ErrMalformed
	}
	s.starts, s.items = append(starts, len(run)), s.items[:0]
	for i := range starts {
		s.items = append(s.items, run[s.starts[i]:s.starts[i+1]])
	}
	return s.items, nil
}

// AppendString adds a str. The text must be UTF-8.
func AppendString[T string | []byte](dst []byte, text T) []byte {
	return append(appendLength(dst, len(text), OpShortBinUnicode, OpBinUnicode), text...)
}

// AppendBytes adds a bytes object.
func AppendBytes[T string | []byte](dst []byte, data T) []byte {
	return append(appendLength(dst, len(data), OpShortBinBytes, OpBinBytes), data...)
}

func appendLength(dst []byte, length int, short, long byte) []byte {
	if length <= math.MaxUint8 {
		return append(dst, short, byte(length))
	}
	return binary.LittleEndian.AppendUint32(append(dst, long), uint32(length))
}

// AppendBool adds a bool.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, OpNewTrue)
	}
	return append(dst, OpNewFalse)
}

// AppendInt adds an int.
func AppendInt(dst []byte, n int64) []byte {
	switch {
	case n == int64(uint8(n)):
		return append(dst, OpBinInt1, byte(n))
	case n == int64(int32(n)):
		return binary.LittleEndian.AppendUint32(append(dst, OpBinInt), uint32(n))
	}
	return binary.LittleEndian.AppendUint64(append(dst, OpLong1, 8), uint64(n))
}

// AppendBigInt adds an int of any size.
func AppendBigInt(dst []byte, n *big.Int) []byte {
	size := n.BitLen()/8 + 1
	complement := new(big.Int).Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size))).FillBytes(make([]byte, size))
	slices.Reverse(complement)
	return append(appendLength(dst, size, OpLong1, OpLong4), complement...)
}

// AppendFloat adds a float.
func AppendFloat(dst []byte, x float64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, OpBinFloat), math.Float64bits(x))
}

// Int returns the argument of an integer's opcode. Large is nil if the value fits in n.
func Int(op byte, argument string) (n int64, large *big.Int) {
	switch {
	case op == OpBinInt1 || op == OpBinInt2 || argument == "":
		return int64(littleEndian(argument)), nil
	case len(argument) <= 8:
		unused := 64 - 8*len(argument)
		return int64(littleEndian(argument)<<unused) >> unused, nil
	}
	digits := []byte(argument)
	slices.Reverse(digits)
	if large = new(big.Int).SetBytes(digits); digits[0] >= 0x80 {
		large.Sub(large, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return 0, large
}

// SmallInt returns the value of an item, if that is an int of up to 32 bits.
func SmallInt(item string) (n int64, ok bool) {
	if len(item) == 2 && item[0] == OpBinInt1 || len(item) == 3 && item[0] == OpBinInt2 || len(item) == 5 && item[0] == OpBinInt {
		return int64(int32(littleEndian(item[1:]))), true
	}
	return 0, false
}

// Float returns the argument of OpBinFloat.
func Float(argument string) float64 {
	return math.Float64frombits(binary.BigEndian.Uint64([]byte(argument)))
}
