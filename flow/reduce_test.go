package flow_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/raftmr/raftmr/flow"
	"github.com/raftmr/raftmr/flow/flowtest"
)

// Integer keys take a different path if they repeat, lie close together or need more than 32 bits.
func TestIntegerKeysAreMergedInOrderHoweverTheyAreSpread(t *testing.T) {
	const records = 60_000
	type span struct{ First, Last, Count int }
	for name, keyOf := range map[string]func(n int) int{
		"few":      func(n int) int { return n % 7 },
		"close":    func(n int) int { return n % 20_000 },
		"negative": func(n int) int { return n%20_000 - 15_000 },
		"far":      func(n int) int { return n % 20_000 << 40 },
		"mixed":    func(n int) int { return n % 20_000 << (n % 2 * 33) },
	} {
		spans := map[int]span{}
		for n := records - 1; n >= 0; n-- {
			later := spans[keyOf(n)]
			spans[keyOf(n)] = span{n, max(n, later.Last), later.Count + 1}
		}
		var want []string
		for key, s := range spans {
			want = append(want, fmt.Sprint(key, s))
		}
		result := flowtest.Run(t, func(p *flow.Pipeline) error {
			pairs := flow.TryMap(flow.ReadText(p, ""), func(line string) (flow.Pair[int, span], error) {
				n, err := strconv.Atoi(line)
				return flow.KV(keyOf(n), span{n, n, 1}), err
			})
			merged := flow.ReduceByKey(pairs, func(a, b span) span { return span{a.First, b.Last, a.Count + b.Count} })
			flow.WriteText(flow.Map(merged, func(m flow.Pair[int, span]) string { return fmt.Sprint(m.Key, m.Value) }), "")
			return nil
		}, flowtest.Config{Files: lines(records), SplitBytes: 150_000, Reducers: 4})
		slices.Sort(want)
		if got := slices.Sorted(slices.Values(result.Lines(""))); !slices.Equal(got, want) {
			t.Errorf("%s keys: the %d results differ from the %d that plain Go gives", name, len(got), len(want))
		}
	}
}
