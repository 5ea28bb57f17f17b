package column

import (
	"encoding/binary"
	"slices"
)

// PackIntegers appends up to MaxRows numbers. A first byte gives the size of each, which is 4 if that will do, or else 8.
func PackIntegers(dst []byte, numbers []int64) []byte {
	start := len(dst) + 1
	dst = slices.Grow(append(dst, 4), 8*len(numbers))
	var all int64
	for i, narrow := 0, dst[start:][:4*len(numbers)]; i < len(numbers); i++ {
		binary.LittleEndian.PutUint32(narrow[4*i:4*i+4], uint32(numbers[i]))
		all |= numbers[i]
	}
	if all>>32 == 0 {
		return dst[:start+4*len(numbers)]
	}
	dst[start-1] = 8
	for _, n := range numbers {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(n))
	}
	return dst
}

// UnpackIntegers reads all that [PackIntegers] has appended into space. It returns nothing if the data is malformed.
func UnpackIntegers(space *[MaxRows]int64, data []byte) []int64 {
	if len(data) == 0 || data[0] != 4 && data[0] != 8 {
		return nil
	}
	size, data := int(data[0]), data[1:]
	if len(data)%size != 0 || len(data)/size > MaxRows {
		return nil
	}
	numbers := space[:len(data)/size]
	for i := 0; i < len(numbers) && size == 4; i++ {
		numbers[i] = int64(binary.LittleEndian.Uint32(data[4*i : 4*i+4]))
	}
	for i := 0; i < len(numbers) && size == 8; i++ {
		numbers[i] = int64(binary.LittleEndian.Uint64(data[8*i : 8*i+8]))
	}
	return numbers
}
