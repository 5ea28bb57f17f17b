package parquet

import (
	"encoding/binary"
	"time"

	"github.com/parquet-go/bitpack/unsafecast"
)

// vectorBytes is about the size of a Vector.
const vectorBytes = 15 << 10

// Vector is one column's values in the current batch of a [Table]. Which method
// gives them depends on the column's kind. A null gives the zero value.
type Vector struct {
	field *field
	node  *node
	rows  int
	// Row i has values.at(indexes[i]), or is null if that index is negative.
	values   values
	indexes  []int32
	hasNulls bool
	// dictionary is what the method of that name returns.
	dictionary int
	// In a nested column, row i is the JSON from spans[i][0] up to spans[i][1] in values.data.
	spans [batchEntries][2]int32

	indexSpace  [batchEntries]int32
	numberSpace [batchEntries]int64
}

// consecutive has the indexes of a batch that has no nulls and no dictionary.
var consecutive = func() (indexes [batchEntries]int32) {
	for i := range indexes {
		indexes[i] = int32(i)
	}
	return indexes
}()

func newVector(f *field, n *node) *Vector {
	v := &Vector{field: f, node: n}
	if f.inPath {
		v.values, v.dictionary = values{data: f.constant, offsets: []uint32{0, uint32(len(f.constant))}}, 1
		for i := 0; i < batchEntries && f.constant == nil; i++ {
			v.indexSpace[i], v.hasNulls = -1, true
		}
	}
	return v
}

// take moves on to the column's next n rows. Nested values are in json already.
func (v *Vector) take(n int, json []byte) {
	v.rows, v.indexes = n, v.indexSpace[:n]
	c := v.node.leaf
	switch {
	case v.field.inPath:
		return
	case c == nil:
		v.values.data, v.hasNulls = json, false
		for row, span := range v.spans[:n] {
			if v.indexes[row] = 0; json[span[0]] == 'n' {
				v.indexes[row], v.hasNulls = -1, true
			}
		}
		return
	}
	stored := c.batch.indexes
	if v.dictionary = c.column.dictionaries; stored == nil {
		stored, v.dictionary = consecutive[:c.batch.values.len()], 0
	}
	v.values = c.batch.values
	if v.hasNulls = len(stored) < len(c.batch.definition); !v.hasNulls {
		v.indexes = stored[c.value:][:n]
		c.entry, c.value = c.entry+n, c.value+n
		return
	}
	for row, level := range c.batch.definition[c.entry:][:n] {
		if v.indexes[row] = -1; level == c.leaf.present {
			v.indexes[row] = stored[c.value]
			c.value++
		}
	}
	c.entry += n
}

// MayHaveNulls returns false if no row of the batch is null.
func (v *Vector) MayHaveNulls() bool { return v.hasNulls }

// IsNull reports whether a row has no value.
func (v *Vector) IsNull(row int) bool { return v.indexes[row] < 0 }

// Ints returns a value for each row of a column of these kinds: KindBoolean (0 or 1),
// KindInt, KindUint (convert it to uint64), KindDate (days since 1970) and KindTime.
// The caller must not change them.
func (v *Vector) Ints() []int64 {
	out, data := v.numberSpace[:v.rows], v.values.data
	switch {
	case v.field.width == 8 && v.dictionary == 0 && !v.hasNulls:
		return unsafecast.Slice[int64](data)[v.indexes[0]:][:v.rows] // They are stored just so.
	case v.field.width == 8:
		widen(out, unsafecast.Slice[int64](data), v.indexes)
	case v.field.width == 1:
		widen(out, data, v.indexes)
	case v.field.kind == KindUint:
		widen(out, unsafecast.Slice[uint32](data), v.indexes)
	default:
		widen(out, unsafecast.Slice[int32](data), v.indexes)
	}
	return out
}

// Floats returns a value for each row of a column of KindFloat.
func (v *Vector) Floats() []float64 {
	out := unsafecast.Slice[float64](v.numberSpace[:v.rows])
	switch v.field.width {
	case 8:
		widen(out, unsafecast.Slice[float64](v.values.data), v.indexes)
	case 4:
		widen(out, unsafecast.Slice[float32](v.values.data), v.indexes)
	default:
		for row := range out {
			if out[row] = 0; !v.IsNull(row) {
				out[row] = halfFloat(binary.LittleEndian.Uint16(v.Bytes(row)))
			}
		}
	}
	return out
}

func widen[To int64 | float64, From byte | int32 | uint32 | int64 | float32 | float64](out []To, stored []From, indexes []int32) {
	for row, i := range indexes[:len(out)] {
		if i < 0 {
			out[row] = 0
		} else {
			out[row] = To(stored[i])
		}
	}
}

// Bytes returns a value of KindString, KindBinary or KindUUID as it is stored, and
// one of KindStruct, KindList or KindMap as JSON. Don't change or keep it.
func (v *Vector) Bytes(row int) []byte {
	switch i := v.indexes[row]; {
	case i < 0:
		return nil
	case v.field.isLeaf():
		return v.values.at(int(i))
	}
	return v.values.data[v.spans[row][0]:v.spans[row][1]]
}

// Dictionary lets a caller convert each distinct value only once. If id is not 0,
// indexes has a number below size for each row, or -1 for a null. Rows that have the
// same id and index have the same value, in this batch and in later ones.
func (v *Vector) Dictionary() (id, size int, indexes []int32) {
	return v.dictionary, v.values.len(), v.indexes
}

// Time returns a value of KindDate or KindTimestamp, in UTC.
func (v *Vector) Time(row int) time.Time {
	if v.IsNull(row) {
		return time.Time{}
	}
	return v.field.instant(v.Bytes(row))
}

// AppendJSON appends a value of any kind as JSON. A decimal is a number with all its digits.
func (v *Vector) AppendJSON(out []byte, row int) []byte {
	switch {
	case v.IsNull(row):
		return append(out, "null"...)
	case v.field.isLeaf():
		return v.field.appendValue(out, v.Bytes(row))
	}
	return append(out, v.Bytes(row)...)
}
