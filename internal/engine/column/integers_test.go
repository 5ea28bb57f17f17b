package column

import (
	"math"
	"slices"
	"testing"
)

func TestPackedIntegersComeBackAndDamagedOnesDoNot(t *testing.T) {
	var space [MaxRows]int64
	for _, numbers := range [][]int64{{0}, {0, math.MaxInt16, -1}, {0, math.MaxInt16 + 1}, {0, math.MinInt32, 0}, {-1, 0}, {math.MinInt64, math.MaxInt64}, make([]int64, MaxRows)} {
		packed := PackIntegers(nil, numbers)
		if got := UnpackIntegers(&space, packed); !slices.Equal(got, numbers) {
			t.Errorf("%v came back as %v", numbers, got)
		}
		for _, damaged := range [][]byte{nil, packed[:len(packed)-1], slices.Concat([]byte{5}, packed[1:]), slices.Concat(packed, make([]byte, 8*MaxRows))} {
			if got := UnpackIntegers(&space, damaged); len(got) > 0 {
				t.Errorf("the damaged %x gave %v", damaged, got)
			}
		}
	}
}
