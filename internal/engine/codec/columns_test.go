package codec

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/raftmr/raftmr/internal/engine/column"
)

func TestColumnsAreEncodedAsTheirRowsAre(t *testing.T) {
	integers := []int64{0, -1, math.MinInt64, math.MaxInt64}
	for shift := range 63 {
		integers = append(integers, 1<<shift, -1<<shift-1)
	}
	checkColumn(t, integers)
	checkColumn(t, []float64{0, -1.5, math.Inf(1)})
	checkColumn(t, []string{"", "a", "longer than one instruction can copy"})
	checkColumn(t, [][2]int16{{1, -2}, {3, 4}})
}

func TestKeysOfSeveralFieldsAreEncodedAsTheirRowsAre(t *testing.T) {
	type key struct {
		Text   string
		Number int64
		Tail   string
	}
	keys, _ := Keys[key](false)
	const longest = "fourteen bytes"
	short := []key{{"", 0, ""}, {longest, math.MinInt64, longest}, {"a", 300, "b"}}
	for _, last := range []key{short[1], {"a\x00b", 1, "c"}, {"a", 1, "\x00"}, {longest + "!", -1, ""}} {
		checkColumnWith(t, keys, append(slices.Clip(short), last))
	}
}

func checkColumn[T comparable](t *testing.T, values []T) {
	t.Helper()
	checkColumnWith(t, MustValues[T](), values)
}

func checkColumnWith[T comparable](t *testing.T, c Codec[T], values []T) {
	t.Helper()
	size := 0
	var encoded column.Bytes
	c.EncodeAll(&encoded, column.Slice(values))
	for row := range values {
		want := c.Append(nil, &values[row])
		if size += len(want); !bytes.Equal(encoded.At(row), want) {
			t.Errorf("%v was encoded as %x, want %x", values[row], encoded.At(row), want)
		}
	}
	decoded := make([]T, len(values))
	encoded.Data = slices.Clip(encoded.Data) // The last rows then have no room for a wide load.
	if c.DecodeAll(column.Slice(decoded), &encoded, new(Heap)); !slices.Equal(decoded, values) || encoded.Size != size {
		t.Errorf("%v came back as %v, with a size of %d for %d", values, decoded, encoded.Size, size)
	}
}

func TestNarrowIntegerKeysAreWidened(t *testing.T) {
	signed, _ := Keys[int16](false)
	unsigned, _ := Keys[uint32](false)
	tooWide, _ := Keys[uint64](false)
	var space [column.MaxRows]int64
	if got := *signed.Integers(column.Slice([]int16{1, -300}), &space).At(1); got != -300 {
		t.Errorf("-300 became %d", got)
	}
	if got := *unsigned.Integers(column.Slice([]uint32{math.MaxUint32}), &space).At(0); got != math.MaxUint32 {
		t.Errorf("the largest uint32 became %d", got)
	}
	if tooWide.IsInteger() {
		t.Error("a uint64 passed for an int64")
	}
}
