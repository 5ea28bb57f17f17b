package jobs_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/mr/jobs"
	"github.com/raftmr/raftmr/mr/mrtest"
)

// Sorting, partitioning and combining all look at keys in pieces, so a byte at
// the edge of a piece is the one that they might miss.
func TestKeysThatDifferInOneByteStayApart(t *testing.T) {
	for at := range 50 {
		for _, tail := range []int{0, 1, 9} {
			var lines []string
			counts := map[string]int{}
			for i := range 60 {
				word := strings.Repeat("x", at) + string("cab"[i%3]) + strings.Repeat("x", tail)
				lines = append(lines, word+"\n")
				counts[word]++
			}
			var counted strings.Builder
			for _, word := range slices.Sorted(maps.Keys(counts)) {
				fmt.Fprintf(&counted, "%s\t%d\n", word, counts[word])
			}
			config := mrtest.Config{Files: map[string]string{"a": strings.Join(lines[:30], ""), "b": strings.Join(lines[30:], "")}}
			config.Options.MemoryBytes = 1 << 20
			if got := mrtest.Run(t, jobs.WordCount(), config).Text(); got != counted.String() {
				t.Errorf("byte %d, then %d more: the counts are\n%s", at, tail, got)
			}
			slices.Sort(lines)
			for _, config.Reducers = range []int{1, 3} {
				if mrtest.Run(t, jobs.Sort(), config).Text() != strings.Join(lines, "") {
					t.Errorf("byte %d, then %d more: %d reducers gave the wrong order", at, tail, config.Reducers)
				}
			}
		}
	}
}
