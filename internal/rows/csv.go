package rows

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/format"
	"github.com/raftmr/raftmr/internal/format/csv"
	"github.com/raftmr/raftmr/internal/format/digits"
	"github.com/raftmr/raftmr/internal/rows/rowtype"
)

// ReadCSV reads the columns that the fields of the struct T name. The reader
// finds the header itself, so splits must be planned with [format.HeaderNone].
func ReadCSV[T any](spelling csv.Spelling) (Source[T], error) {
	t, err := rowtype.OfStruct(reflect.TypeFor[T](), rowtype.Use{Tag: "csv"})
	if err != nil {
		return Source[T]{}, err
	}
	var names []string
	holdsEmptyRow := true
	for _, field := range t.Fields {
		if !newCSVColumn(field).value.IsSimple() {
			return Source[T]{}, fmt.Errorf("can't use %v as a row: the field %s: a cell of CSV can't hold %v; embed a struct, or give the type a method UnmarshalText",
				t.Go, field.GoName, field.Type.Go)
		}
		names, holdsEmptyRow = append(names, field.Name), holdsEmptyRow && takesEmptyCell(field.Type.Kind)
	}
	if !holdsEmptyRow {
		spelling.EmptyRows = cmp.Or(spelling.EmptyRows, csv.SkipEmptyRows)
	}
	return Source[T]{Format: format.CSV, Open: func(file format.File, split format.Split, options format.Options, memory format.Memory) (Reader[T], error) {
		options.Columns = names
		table, err := csv.NewTable(file, split, options, memory)
		if err != nil {
			return nil, err
		}
		if err := t.CheckCase(table.Header()); err != nil {
			_ = table.Close() // It only read.
			return nil, &format.Error{Problem: err.Error(), Offset: -1}
		}
		table.Spelling, table.Advice = spelling, spellingAdvice
		p := &csvParser{table: table}
		for _, field := range t.Fields {
			p.columns = append(p.columns, newCSVColumn(field))
		}
		return NewReader[T](TableBlocks{table}, p, split), nil
	}}, nil
}

var spellingAdvice = csv.SpellingAdvice{
	Decimal:   "pass flow.DecimalPoint or flow.DecimalComma to ReadCSV",
	DateOrder: "pass flow.DayFirst or flow.MonthFirst to ReadCSV",
	EmptyRows: "pass flow.KeepEmptyRows or flow.SkipEmptyRows to ReadCSV",
}

func takesEmptyCell(kind rowtype.Kind) bool {
	return kind == rowtype.Pointer || kind == rowtype.String || kind == rowtype.Bytes || kind == rowtype.Text
}

// TableBlocks gives the blocks of a CSV table to [NewReader].
type TableBlocks struct{ *csv.Table }

// Next implements [format.Reader].
func (t TableBlocks) Next() (format.Block, error) { return t.NextBlock() }

type csvParser struct {
	table   *csv.Table
	columns []csvColumn
	heap    codec.Heap
	// isUTF8 means that the whole block is, which is much faster to check than each cell.
	isUTF8 bool
}

type csvColumn struct {
	rowtype.Field
	// value is the field's type, or the one that it points to. Only then is slab set.
	value *rowtype.Type
	slab  *rowtype.Slab
}

func newCSVColumn(field rowtype.Field) csvColumn {
	if t := field.Type; t.Kind == rowtype.Pointer {
		return csvColumn{field, t.Elem, &rowtype.Slab{Type: t.Elem}}
	}
	return csvColumn{field, field.Type, nil}
}

func (p *csvParser) Parse(block *format.Block, at int, row unsafe.Pointer) (next int, isRow bool, err error) {
	if at == 0 {
		p.isUTF8 = utf8.Valid(block.Data)
	}
	cells, next, err := p.table.RowAt(at)
	for i, cell := range cells {
		c := &p.columns[i]
		to := c.MakeIn(row)
		if c.slab != nil {
			if c.isEmpty(cell) {
				continue
			}
			*(*unsafe.Pointer)(to) = c.slab.New(1)
			to = *(*unsafe.Pointer)(to)
		}
		switch c.value.Kind {
		case rowtype.String:
			if p.isUTF8 || utf8.Valid(cell) {
				*(*string)(to) = p.heap.String(cell)
				continue
			}
		case rowtype.Int, rowtype.Uint:
			if n, ok := digits.Int(cell); ok && c.value.SetInt(to, n) {
				continue
			}
		case rowtype.Time:
			if at, ok := csv.ISOTime(cell); ok {
				*(*time.Time)(to) = at
				continue
			}
		case rowtype.Float:
			if x, ok := p.table.Float(i); ok && c.value.Size == 8 {
				*(*float64)(to) = x
				continue
			}
		}
		if err := p.set(i, cell, to); err != nil {
			return next, false, err
		}
	}
	return next, cells != nil, err
}

// isEmpty reports whether a cell holds no value. Spaces are a value only in text.
func (c *csvColumn) isEmpty(cell []byte) bool {
	return len(cell) == 0 || cell[0] <= ' ' && c.value.Kind != rowtype.String && c.value.Kind != rowtype.Bytes && len(bytes.TrimSpace(cell)) == 0
}

// set stores the cell of a column, however it is spelled.
func (p *csvParser) set(column int, cell []byte, to unsafe.Pointer) (err error) {
	c := &p.columns[column]
	switch kind := c.value.Kind; {
	case kind != rowtype.Bytes && !utf8.Valid(cell):
		return p.table.BadCell(column, "is not UTF-8", format.EncodingAdvice)
	case !takesEmptyCell(kind) && c.isEmpty(cell):
		return p.table.BadCell(column, "is empty", fmt.Sprintf("to allow empty cells, give the field %s the type *%v", c.GoName, c.value.Go))
	case kind == rowtype.Time:
		*(*time.Time)(to), err = p.table.Time(column)
		return err
	case kind == rowtype.Int, kind == rowtype.Uint, kind == rowtype.Float:
		if cell, err = p.table.Number(column); err != nil {
			return err
		}
	}
	if err := c.value.SetText(to, cell, &p.heap); err != nil {
		return p.table.BadCell(column, c.value.Explain(err), "")
	}
	return nil
}

// WriteCSV writes a column for each simple value within the struct T. A nil
// pointer gives empty cells. [csv.NewTableWriter] explains spreadsheet.
func WriteCSV[T any](spreadsheet bool) (Target[T], error) {
	t, err := rowtype.OfStruct(reflect.TypeFor[T](), rowtype.Use{Tag: "csv", Write: true, Accept: acceptFlat})
	if err != nil {
		return Target[T]{}, err
	}
	leaves := appendLeaves(nil, leaf{typ: t})
	header, err := headerOf(leaves)
	if err != nil {
		return Target[T]{}, fmt.Errorf("can't use %v as a row: %w", t.Go, err)
	}
	return Target[T]{Suffix: ".csv", OneFile: spreadsheet, Create: func(to io.Writer, _ int) Writer[T] {
		w := &csvWriter[T]{leaves: leaves, cells: make([][]byte, len(leaves))}
		w.table, w.err = csv.NewTableWriter(to, header, spreadsheet)
		return w
	}}, nil
}

// headerOf gives each leaf its own field's name. Leaves that would then share a
// name, and the items of arrays, get their whole paths, such as Left.ID.
func headerOf(leaves []leaf) ([]string, error) {
	if len(leaves) == 0 {
		return nil, fmt.Errorf("it has no columns")
	}
	uses := map[string]int{}
	for _, l := range leaves {
		uses[strings.ToLower(l.path[len(l.path)-1])]++
	}
	var header []string
	taken := map[string]bool{}
	for _, l := range leaves {
		name := l.path[len(l.path)-1]
		if uses[strings.ToLower(name)] > 1 || strings.Trim(name, "0123456789") == "" {
			name = strings.Join(l.path, ".")
		}
		if taken[name] {
			return nil, fmt.Errorf("two fields are both the column %q; give one of them another name in a tag", name)
		}
		header, taken[name] = append(header, name), true
	}
	return header, nil
}

type csvWriter[T any] struct {
	table *csv.TableWriter
	// err is set if the header could not be written.
	err    error
	leaves []leaf
	cells  [][]byte
}

func (w *csvWriter[T]) Write(rows []T) error {
	err := w.err
	for i := 0; i < len(rows) && err == nil; i++ {
		for j := range w.leaves {
			if w.cells[j], err = w.leaves[j].appendText(w.cells[j][:0], unsafe.Pointer(&rows[i])); err != nil {
				return err
			} else if w.leaves[j].typ.Kind == rowtype.String && !utf8.Valid(w.cells[j]) {
				return fmt.Errorf("%.60q in the column %q is not UTF-8; name the input's encoding, as in --encoding windows-1252, or make the field a []byte",
					w.cells[j], strings.Join(w.leaves[j].path, "."))
			}
		}
		err = w.table.Write(w.cells)
	}
	return err
}

func (w *csvWriter[T]) Close() error { return w.table.Close() }
