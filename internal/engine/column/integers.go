package column

import (
	"encoding/binary"
	"slices"
)

// packedHeaderBytes hold the size of each difference, and the first number.
const packedHeaderBytes = 1 + 8

// PackIntegers appends from one to MaxRows numbers. Each after the first is stored as
// its difference from the one before, in 2, 4 or 8 bytes, whichever will do for all.
func PackIntegers(dst []byte, numbers []int64) []byte {
	dst = slices.Grow(dst, packedHeaderBytes+8*len(numbers))
	for size := 2; ; size *= 2 {
		packed := binary.LittleEndian.AppendUint64(append(dst, byte(size)), uint64(numbers[0]))
		// Each difference is written as a whole word, of which the next overwrites the rest.
		space, last, at, magnitudes := packed[len(packed):cap(packed)], numbers[0], 0, int64(0)
		for _, n := range numbers[1:] {
			difference := n - last
			binary.LittleEndian.PutUint64(space[at:at+8], uint64(difference))
			last, at, magnitudes = n, at+size, magnitudes|(difference^difference>>63)
		}
		if magnitudes>>(8*size-1) == 0 {
			return packed[:len(packed)+at]
		}
	}
}

// UnpackIntegers reads all that [PackIntegers] has appended into space. It returns nothing if the data is malformed.
func UnpackIntegers(space *[MaxRows]int64, data []byte) []int64 {
	if len(data) < packedHeaderBytes || data[0] != 2 && data[0] != 4 && data[0] != 8 {
		return nil
	}
	size, n := int(data[0]), int64(binary.LittleEndian.Uint64(data[1:]))
	if rest := len(data) - packedHeaderBytes; rest%size != 0 || rest/size >= MaxRows {
		return nil
	}
	numbers := append(space[:0], n)
	// Each difference is the top of the word that ends with it.
	for end, below := packedHeaderBytes+size, uint(64-8*size)&63; end <= len(data); end += size {
		n += int64(binary.LittleEndian.Uint64(data[end-8:end])) >> below
		numbers = append(numbers, n)
	}
	return numbers
}
