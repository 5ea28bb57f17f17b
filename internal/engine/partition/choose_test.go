package partition

import (
	"slices"
	"testing"
)

func TestIntegersOfAnyPatternAreSpreadEvenly(t *testing.T) {
	const keysEach = 2000
	for _, n := range []int{1, 5, 64, 100} {
		for _, step := range []int64{1, 2, -3, 64, 1000, 1 << 32} {
			counts := make([]int, n)
			for i := range int64(n * keysEach) {
				counts[Integer(i*step, n)]++
			}
			if least, most := slices.Min(counts), slices.Max(counts); least < keysEach*85/100 || most > keysEach*115/100 {
				t.Errorf("%d partitions got from %d to %d multiples of %d", n, least, most, step)
			}
		}
	}
}

func TestEachTaskGetsOneIntegerOfEachRun(t *testing.T) {
	const n = 64
	for tasks := 1; tasks <= n; tasks *= 2 {
		for first := int64(-1024); first < 1024; first += int64(tasks) {
			seen := map[int]bool{}
			for i := range int64(tasks) {
				seen[Integer(first+i, n)/(n/tasks)] = true
			}
			if len(seen) != tasks {
				t.Fatalf("the %d keys from %d went to %d tasks", tasks, first, len(seen))
			}
		}
	}
}
