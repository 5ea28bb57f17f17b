//go:build ignore

// Hotkey joins two sides that have a single key. Each line of an input is a number
// of kilobyte records. It writes the number of results, and its processes' peak memory in KiB.
package main

import (
	"iter"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/raftmr/raftmr/flow"
)

func main() { flow.Main(hotKey) }

func hotKey(p *flow.Pipeline) error {
	side := func(input string) flow.Collection[flow.Pair[int, string]] {
		return flow.FlatMap(flow.ReadText(p, input), func(line string, emit func(flow.Pair[int, string])) error {
			n, err := strconv.Atoi(line)
			// One value serves all, since the garbage of a job's own code is outside the budget.
			value := strings.Repeat("x", 1024)
			for range n {
				emit(flow.KV(7, value))
			}
			return err
		})
	}
	joined := flow.Keys(flow.OuterJoin(side(""), side("right")))
	flow.WriteText(flow.Count(joined), "count")
	flow.WriteText(flow.MapPartitions(joined, func(records iter.Seq[int], emit func(string)) error {
		for range records {
			continue
		}
		status, err := os.ReadFile("/proc/self/status")
		emit(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
		return err
	}), "peaks")
	return nil
}
