package combine

import (
	"maps"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/raftmr/raftmr/internal/engine/column"
)

func TestAnArrayMergesEachKeyInOrderOrLeavesAllOfIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, middle := range []int64{0, 1 << 40, -5000, math.MaxInt64 - 2000, math.MinInt64 + 2000} {
		for _, tasks := range []int{1, 4, 6, 1 << 20} {
			array := NewArray(make([]byte, 16<<10), tasks, func(a, b span) span {
				if a.last+1 != b.first {
					t.Fatalf("folded %v with %v", a, b)
				}
				return span{a.first, b.last}
			})
			sent, got := map[int64]int{}, map[int64]int{}
			for range 40 {
				keys, values := make([]int64, column.MaxRows), make([]span, column.MaxRows)
				for row := range keys {
					key := middle + random.Int64N(6000) - 3000 // It may wrap around.
					keys[row], values[row] = key, span{sent[key], sent[key]}
					sent[key]++
				}
				left, _ := array.AddAll(column.Slice(keys), column.Slice(values))
				for _, key := range left {
					got[key]++
				}
			}
			held := 0
			array.Flush(func(keys []int64, spans []span) {
				for row, key := range keys {
					if spans[row].first != 0 || got[key] != 0 {
						t.Fatalf("the key %d went out as %v, after %d of its values were left", key, spans[row], got[key])
					}
					got[key], held = spans[row].last+1, held+1
				}
			})
			if !maps.Equal(got, sent) || held == 0 {
				t.Errorf("around %d for %d tasks, it held %d keys, and values were lost or made up", middle, tasks, held)
			}
		}
	}
}
