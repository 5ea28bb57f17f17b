package parquetrows

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/format/jsonl"
	"github.com/raftmr/raftmr/internal/format/parquet"
	"github.com/raftmr/raftmr/internal/rows/jsonvalue"
	"github.com/raftmr/raftmr/internal/rows/rowtype"
)

// columnBytes is how much of one column a Read may copy.
const columnBytes = 256 << 10

// batch is the Go rows that get a vector's values from first up to end.
type batch struct {
	rows       unsafe.Pointer
	rowBytes   uintptr
	first, end int
}

func (b batch) row(i int) unsafe.Pointer { return unsafe.Add(b.rows, uintptr(i-b.first)*b.rowBytes) }

// column copies a column of the file into a field.
type column struct {
	parquet.Column
	vector *parquet.Vector
	field  *rowtype.Field
	// value is the field's type, or the simple one that it points to, which slab then makes.
	value *rowtype.Type
	slab  *rowtype.Slab
	// nested is set if the value is not simple.
	nested *jsonvalue.Parser
	// dates holds the text of recent dates, because formatting one is slow.
	dates *[1024]date

	heap          codec.Heap
	json, scratch []byte
}

type date struct {
	days int64
	text string
}

func newColumn(described parquet.Column, vector *parquet.Vector, field *rowtype.Field) *column {
	c := &column{Column: described, vector: vector, field: field, value: field.Type}
	if c.value.Kind == rowtype.Pointer && c.value.Elem.IsSimple() {
		c.value, c.slab = c.value.Elem, &rowtype.Slab{Type: c.value.Elem}
	}
	if !c.value.IsSimple() {
		c.nested = jsonvalue.NewParser(c.value, jsonvalue.Parquet)
	} else if c.Kind == parquet.KindDate && c.value.Kind == rowtype.String {
		c.dates = new([1024]date)
	}
	return c
}

// fill returns the number of rows that it has filled. If there is an error, it is the next row's.
func (c *column) fill(b batch) (int, error) {
	if c.slab == nil && c.field.Embedded == nil && !c.vector.MayHaveNulls() {
		if n, ok := c.fillQuickly(b); ok {
			return n, nil
		}
	}
	var ints []int64
	var floats []float64
	switch c.Kind {
	case parquet.KindBoolean, parquet.KindInt:
		ints = c.vector.Ints()
	case parquet.KindFloat:
		floats = c.vector.Floats()
	}
	for i, copied := b.first, 0; i < b.end; i++ {
		if c.vector.IsNull(i) {
			if !c.field.Type.CanBeNil() {
				return i - b.first, fmt.Errorf("the column %q is null; to allow nulls, give the field %s the type *%v", c.Name, c.field.GoName, c.value.Go)
			}
			continue
		}
		to := c.field.MakeIn(b.row(i))
		if c.slab != nil {
			*(*unsafe.Pointer)(to) = c.slab.New(1)
			to = *(*unsafe.Pointer)(to)
		}
		switch kind := c.value.Kind; {
		case ints != nil && (kind == rowtype.Int || kind == rowtype.Uint) && c.value.SetInt(to, ints[i]):
		case c.Kind == parquet.KindBoolean && kind == rowtype.Bool:
			*(*bool)(to) = ints[i] != 0
		case floats != nil && kind == rowtype.Float && c.value.Size == 8:
			*(*float64)(to) = floats[i]
		case floats != nil && kind == rowtype.Float && float64(float32(floats[i])) == floats[i]:
			*(*float32)(to) = float32(floats[i])
		case kind == rowtype.Time && (c.Kind == parquet.KindDate || c.Kind == parquet.KindTimestamp):
			*(*time.Time)(to) = c.vector.Time(i)
		default:
			size, err := c.convert(i, to)
			if err != nil {
				return i - b.first, err
			} else if copied += size; copied > columnBytes {
				return i + 1 - b.first, nil
			}
		}
	}
	return b.end - b.first, nil
}

// fillQuickly has a tight loop for each of the commonest types, in a batch with no nulls.
func (c *column) fillQuickly(b batch) (n int, ok bool) {
	b.rows = unsafe.Add(b.rows, c.field.Offset)
	switch t := c.value; {
	case c.Kind == parquet.KindInt && t.Kind == rowtype.Int && t.Size == 8:
		scatter(b, c.vector.Ints())
	case c.Kind == parquet.KindFloat && t.Kind == rowtype.Float && t.Size == 8:
		scatter(b, c.vector.Floats())
	case c.Kind == parquet.KindString && t.Kind == rowtype.String:
		for i, copied := b.first, 0; i < b.end; i++ {
			text := c.vector.Bytes(i)
			if *(*string)(b.row(i)), copied = c.heap.String(text), copied+len(text); copied > columnBytes {
				return i + 1 - b.first, true
			}
		}
	case c.Kind == parquet.KindDate && t.Kind == rowtype.Time:
		const secondsPerDay = 24 * 60 * 60
		for i, days := b.first, c.vector.Ints(); i < b.end; i++ {
			*(*time.Time)(b.row(i)) = time.Unix(days[i]*secondsPerDay, 0).UTC()
		}
	case c.dates != nil:
		for i, days := b.first, c.vector.Ints(); i < b.end; i++ {
			d := &c.dates[uint64(days[i])%uint64(len(c.dates))]
			if d.days != days[i] || d.text == "" {
				*d = date{days[i], c.heap.String(c.text(i))}
			}
			*(*string)(b.row(i)) = d.text
		}
	default:
		return 0, false
	}
	return b.end - b.first, true
}

func scatter[V any](b batch, values []V) {
	for i, value := range values[b.first:b.end] {
		*(*V)(unsafe.Add(b.rows, uintptr(i)*b.rowBytes)) = value
	}
}

// convert sets a value by way of its text, so a field takes from any column what it
// would take from CSV. It returns the size of that text.
func (c *column) convert(i int, to unsafe.Pointer) (int, error) {
	if c.nested != nil {
		if c.json = c.vector.AppendJSON(c.json[:0], i); !c.nested.Parse(c.json, len(c.json), to) {
			return 0, errors.New(c.nested.Misfit(fmt.Sprintf("the column %q", c.Name)))
		}
		return len(c.json), nil
	}
	text := c.text(i)
	if err := c.value.SetText(to, text, &c.heap); err != nil {
		const shownBytes = 60
		return 0, fmt.Errorf("%q in the column %q %s", clip.Text(string(text), shownBytes), c.Name, c.value.Explain(err))
	}
	return len(text), nil
}

// text returns a simple value as text, which is valid until the next call.
func (c *column) text(i int) []byte {
	if c.Kind == parquet.KindString || c.Kind == parquet.KindBinary {
		if stored := c.vector.Bytes(i); stored != nil {
			return stored
		}
		return []byte{}
	}
	if c.json = c.vector.AppendJSON(c.json[:0], i); c.json[0] == '"' {
		return jsonl.Text(&c.scratch, c.json)
	}
	return c.json
}
