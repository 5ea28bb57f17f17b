package combine

import (
	"fmt"
	"slices"
	"testing"

	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/memory"
	"github.com/raftmr/raftmr/internal/shuffle"
)

// span is a key's values from first to last. Folding two checks that they are neighbours.
type span struct{ first, last int }

func addAsColumns(table *Table[span], keys [][]byte, value span) {
	for part := range slices.Chunk(keys, column.MaxRows) {
		encoded := &column.Bytes{Len: len(part)}
		for row, key := range part {
			encoded.Spans[row] = shuffle.Span{Start: len(encoded.Data), End: len(encoded.Data) + len(key)}
			encoded.Data = append(encoded.Data, key...)
		}
		table.AddAll(encoded, column.Slice(slices.Repeat([]span{value}, len(part))))
	}
}

func TestFoldingKeepsOrderAndGoesOnOnlyWhileItPays(t *testing.T) {
	for name, c := range map[string]struct{ keys, rounds, width, memory, maxOut int }{
		"few keys":               {1000, 50, 0, 1 << 20, 1000},
		"long keys":              {1000, 50, 40, 1 << 20, 1000},
		"a cycle that fits":      {45_000, 40, 0, 32 << 20, 18 * 45_000},
		"too many keys":          {5000, 20, 0, 64 << 10, 100_000},
		"too many bytes of keys": {300, 20, 500, 64 << 10, 6000},
	} {
		t.Run(name, func(t *testing.T) {
			arena := memory.NewArena(c.memory)
			defer arena.Close()
			next, out := map[string]int{}, 0
			table := New(arena.Take(c.memory), func(a, b span) span {
				if a.last+1 != b.first {
					t.Fatalf("folded %v with %v", a, b)
				}
				return span{a.first, b.last}
			}, func(key []byte, s span) {
				if s.first != next[string(key)] {
					t.Fatalf("%q went out as %v, want it to start at %d", key, s, next[string(key)])
				}
				next[string(key)] = s.last + 1
				out++
			})
			keys := make([][]byte, c.keys)
			for i := range keys {
				keys[i] = fmt.Appendf(nil, "%*d", c.width, i)
			}
			for round := range c.rounds {
				if round%2 == 0 {
					addAsColumns(table, keys, span{round, round})
					continue
				}
				for _, key := range keys {
					table.Add(key, span{round, round})
				}
			}
			table.Flush()
			for _, key := range keys {
				if next[string(key)] != c.rounds {
					t.Fatalf("%q has %d values", key, next[string(key)])
				}
			}
			if out > c.maxOut {
				t.Errorf("%d pairs went out, want at most %d", out, c.maxOut)
			}
		})
	}
}
