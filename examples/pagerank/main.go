// Pagerank ranks the nodes of a graph, whose edges are lines of source<TAB>target.
// It writes node<TAB>rank for each node that has a link out.
//
//	raftmr run ./examples/pagerank --input EDGES --param rounds=10 --output DIR
package main

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/raftmr/raftmr/flow"
)

type rank = flow.Pair[int, float64]

func main() { flow.Main(pagerank) }

func pagerank(p *flow.Pipeline) error {
	links := flow.Collect(flow.TryMap(flow.ReadText(p, ""), parseEdge))
	first := flow.MapValues(links, func([]int) float64 { return 1 })
	ranks := flow.Iterate(first, p.IntParam("rounds", 10), func(ranks flow.Collection[rank]) flow.Collection[rank] {
		shares := flow.FlatMap(flow.Values(flow.Join(links, ranks)), func(node flow.Joined[[]int, float64], emit func(rank)) error {
			share := node.Right / float64(len(node.Left))
			for _, target := range node.Left {
				emit(flow.KV(target, share))
			}
			return nil
		})
		// A node that receives nothing still has a rank.
		return flow.MapValues(flow.LeftJoin(first, flow.SumByKey(shares)), func(node flow.Joined[float64, *float64]) float64 {
			if node.Right == nil {
				return 0.15
			}
			return 0.15 + 0.85**node.Right
		})
	})
	flow.WriteText(ranks, "")
	return nil
}

func parseEdge(line string) (flow.Pair[int, int], error) {
	from, to, _ := strings.Cut(line, "\t")
	source, sourceErr := strconv.Atoi(from)
	target, targetErr := strconv.Atoi(to)
	return flow.KV(source, target), flow.BadInput(cmp.Or(sourceErr, targetErr))
}
