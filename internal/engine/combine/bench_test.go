package combine

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/memory"
)

func BenchmarkArray(b *testing.B) {
	arena := memory.NewArena(maxArrayBytes)
	defer arena.Close()
	space := arena.Take(maxArrayBytes)
	for _, distinct := range []int64{1000, 100_000, 3_000_000} {
		b.Run(fmt.Sprint(distinct, " keys"), func(b *testing.B) {
			random, keys, values := rand.New(rand.NewPCG(1, 1)), make([]int64, 1<<21), make([]float64, column.MaxRows)
			for i := range keys {
				keys[i] = random.Int64N(distinct)
			}
			array := NewArray(space, 1, func(a, b float64) float64 { return a + b })
			for b.Loop() {
				for at := 0; at < len(keys); at += column.MaxRows {
					array.AddAll(column.Slice(keys[at:][:column.MaxRows]), column.Slice(values))
				}
				array.Flush(func([]int64, []float64) {})
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(keys)), "ns/pair")
		})
	}
}
