package partition

import (
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/shuffle"
)

// Choices has a partition for each row of a column.
type Choices [column.MaxRows]int32

// ByHash chooses as [Hash] does.
func (c *Choices) ByHash(keys *column.Bytes, n int) {
	data := keys.Data
	for row, span := range keys.Spans[:keys.Len] {
		c[row] = int32(Hash(data[span.Start:span.End], n))
	}
}

// ByInteger chooses as [Integer] does.
func (c *Choices) ByInteger(keys column.Of[int64], n int) {
	runBits := runBits(n)
	for row := range c[:keys.Len] {
		c[row] = int32(integerIn(*keys.At(row), runBits, n))
	}
}

// AddAll is Add for each row of two columns. The choices are among the partitions
// from first onward. Sizes has an element for each, to which the pairs' sizes are added.
func (b *Buffers) AddAll(first int, sizes []int64, chosen *Choices, keys, values *column.Bytes) error {
	blocks := b.blocks[first:][:len(sizes)]
	for i := range min(len(blocks), keys.Len) {
		if len(blocks) > keys.Len {
			i = int(chosen[i])
		}
		prefetchEnd(blocks[i])
	}
	for row := 0; row < keys.Len; row++ {
		if row = addShort(blocks, sizes, chosen, keys, values, row); row < keys.Len {
			sizes[chosen[row]] += int64(keys.Spans[row].Len() + values.Spans[row].Len())
			_ = b.Add(first+int(chosen[row]), keys.At(row), values.At(row)) // The error stays in b.
		}
	}
	return b.err
}

// addShort adds rows, from the given one, for as long as copies of a fixed length
// will do. It returns the first row that it has not added.
func addShort(blocks [][]byte, sizes []int64, chosen *Choices, keys, values *column.Bytes, row int) int {
	const room = 2*column.ShortBytes + shuffle.PairOverheadBytes
	for ; row < keys.Len; row++ {
		partition, keySpan, valueSpan := chosen[uint8(row)], keys.Spans[uint8(row)], values.Spans[uint8(row)]
		block, size := &blocks[partition], &sizes[partition]
		key, value := keys.Short(keySpan), values.Short(valueSpan)
		if key == nil || value == nil || cap(*block)-len(*block) < room {
			break
		}
		end, pairBytes := unsafe.Add(unsafe.Pointer(unsafe.SliceData(*block)), len(*block)), keySpan.Len()+valueSpan.Len()
		*block, *size = (*block)[:len(*block)+2+pairBytes], *size+int64(pairBytes)
		putShort(end, keySpan.Len(), key)
		putShort(unsafe.Add(end, 1+keySpan.Len()), valueSpan.Len(), value)
	}
	return row
}

func putShort(to unsafe.Pointer, length int, field *[column.ShortBytes]byte) {
	*(*[column.ShortBytes]byte)(unsafe.Add(to, 1)) = *field
	*(*byte)(to) = byte(length)
}
