// Package parquet reads and writes Parquet files within a given amount of memory.
// [Format] gives each row as a line of JSON, [Table] gives batches of typed
// values, and [Writer] takes either.
//
// A file is a sequence of row groups. A row group has a chunk for each column,
// a chunk is a sequence of compressed pages, and the footer at the file's end says
// where the chunks are. Reading takes only the footer and the chunks that it needs.
//
// The package stands on parquet-go, which writes the files, and decodes their
// metadata, packed bits and the rarer encodings. The loop over pages is this
// package's own, because the libraries decompress each Snappy page whole, and DuckDB
// writes pages of 100 MB. Tests compare that loop with the library's.
//
// These are the CPU time and the peak resident memory of one run of a program that
// only decodes Snappy-compressed columns, on a busy two-core machine. Each reader was
// given 64 MiB. The libraries got it as Go's memory limit, and arrow-go had its
// buffered and streaming modes on.
//
//	                                                  parquet-go 0.32   arrow-go 18.9     this package
//	4 numeric columns of 18 million rows, by DuckDB   0.56 s,  18 MiB   1.08 s,  34 MiB   0.51 s, 14 MiB
//	250,000 strings of 2 KB, by DuckDB                1.26 s, 260 MiB   0.29 s, 232 MiB   0.13 s, 17 MiB
//	1 column of 200 in 500 row groups, by pyarrow     0.43 s, 107 MiB   0.64 s, 102 MiB   0.13 s, 27 MiB
package parquet

import (
	"context"
	"errors"

	"github.com/raftmr/raftmr/internal/format"
)

func init() { format.Register(format.Parquet, Format{}) }

// Format implements [format.Format]. A record is a row, as an object in JSON.
type Format struct{}

// planningBytes bounds the memory for one file's footer while a job is planned.
const planningBytes = 16 << 20

// Splits implements [format.Format]. A split owns the row groups that start in
// it, so any cut is a correct one. These splits each have at least one row group.
func (Format) Splits(_ context.Context, source format.File, _ format.Options, size int64) ([]format.Split, error) {
	f, err := openFile(source, newBudget(planningBytes))
	if storage, ok := errors.AsType[*storageError](err); ok {
		return nil, storage
	} else if err != nil { // A task has more memory, and says what is wrong with a file.
		return format.EvenSplits(source.Size(), size), nil
	}
	splits := []format.Split{{Length: source.Size(), Whole: true}}
	for i, group := range f.groups {
		if i > 0 && group.start/size > f.groups[i-1].start/size {
			last := &splits[len(splits)-1]
			last.Length, last.Whole = group.start-last.Offset, false
			splits = append(splits, format.Split{Offset: group.start, Length: source.Size() - group.start})
		}
	}
	return splits, nil
}

// file is what a footer says.
type file struct {
	source *storage
	schema *field
	// groups are the row groups that have rows.
	groups []group
}

type group struct {
	*rowGroup
	// start is the group's offset, or an earlier group's if that is higher, so
	// that splits keep the rows' order in any file.
	start int64
	// firstRow counts from 1.
	firstRow int64
}

func openFile(source format.File, memory *budget) (*file, error) {
	f := &file{source: &storage{file: source}}
	footer, err := readFooter(f.source, memory)
	if err != nil {
		return nil, err
	}
	if f.schema, err = readSchema(footer.Schema); err != nil {
		return nil, err
	}
	var start, rows int64
	for i := range footer.RowGroups {
		g := &footer.RowGroups[i]
		if err := g.check(f.schema.endLeaf, source.Size()); err != nil {
			return nil, err
		}
		if g.Rows > 0 {
			start = max(start, g.Chunks[0].start())
			f.groups, rows = append(f.groups, group{g, start, rows + 1}), rows+g.Rows
		}
	}
	return f, nil
}
