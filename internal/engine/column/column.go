// Package column holds one field of a batch of records, such as all their keys.
// A tight loop over a column costs far less than a chain of calls for each record.
package column

import (
	"unsafe"

	"github.com/raftmr/raftmr/internal/shuffle"
)

const (
	// MaxRows is the most rows that a column has.
	MaxRows = 256
	// ShortBytes is a length that one instruction can load or store.
	ShortBytes = 16
)

// Of is a column of Go values, which lie at equal distances in memory.
type Of[T any] struct {
	first  unsafe.Pointer
	stride uintptr
	// Len is the number of rows.
	Len int
}

// Field returns a field of each of the records. First is that field of the first record.
func Field[R, T any](records []R, first *T) Of[T] {
	return Of[T]{unsafe.Pointer(first), unsafe.Sizeof(records[0]), len(records)}
}

// Slice returns the elements of a slice as a column.
func Slice[T any](values []T) Of[T] { return Field(values, unsafe.SliceData(values)) }

// As returns the same memory as a column of another type, which T must start with.
func As[To, T any](c Of[T]) Of[To] { return Of[To](c) }

// At returns a row, whose number must be below Len.
func (c Of[T]) At(row int) *T { return (*T)(unsafe.Add(c.first, uintptr(row)*c.stride)) }

// Bytes is a column of encoded keys or values.
type Bytes struct {
	// Data has the rows, perhaps with other bytes between them.
	Data []byte
	// The first Len spans say where the rows are.
	Spans [MaxRows]shuffle.Span
	Len   int
	// Size is the total length of the rows.
	Size int
}

// At returns a row.
func (c *Bytes) At(row int) []byte { return c.Spans[row].In(c.Data) }

// Set makes the column a single row, which it does not copy.
func (c *Bytes) Set(row []byte) {
	c.Data, c.Spans[0], c.Len, c.Size = row, shuffle.Span{End: len(row)}, 1, len(row)
}

// Short returns the ShortBytes that start with a row, or nil if they don't hold
// all of it, or would run past the memory of Data.
func (c *Bytes) Short(span shuffle.Span) *[ShortBytes]byte {
	if span.Len() > ShortBytes || uint(span.Start+ShortBytes) > uint(cap(c.Data)) {
		return nil
	}
	return (*[ShortBytes]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(c.Data)), span.Start))
}

// SplitPairs points two columns at the next pairs of a block's payload, from the
// one at payload[at]. It returns where the pair after those starts.
func SplitPairs(keys, values *Bytes, payload []byte, at int) (next int, err error) {
	n, keySize, valueSize := 0, 0, 0
	for ; n < MaxRows && at < len(payload); n++ {
		// Nearly every length is one byte.
		keyBytes := int(payload[at])
		if keyEnd := at + 1 + keyBytes; uint(keyEnd) < uint(len(payload)) {
			valueBytes := int(payload[keyEnd])
			if end := keyEnd + 1 + valueBytes; keyBytes|valueBytes < 0x80 && end <= len(payload) {
				keys.Spans[n], values.Spans[n] = shuffle.Span{Start: at + 1, End: keyEnd}, shuffle.Span{Start: keyEnd + 1, End: end}
				at, keySize, valueSize = end, keySize+keyBytes, valueSize+valueBytes
				continue
			}
		}
		if keys.Spans[n], values.Spans[n], err = shuffle.PairAt(payload, at); err != nil {
			break
		}
		at, keySize, valueSize = values.Spans[n].End, keySize+keys.Spans[n].Len(), valueSize+values.Spans[n].Len()
	}
	keys.Data, keys.Len, keys.Size = payload, n, keySize
	values.Data, values.Len, values.Size = payload, n, valueSize
	return at, err
}
