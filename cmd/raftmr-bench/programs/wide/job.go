//go:build ignore

// The job that --param job names, for the suite wide-pipelines.
package main

import (
	"fmt"

	"github.com/raftmr/raftmr/flow"
	"github.com/raftmr/raftmr/flow/parquet"
)

type (
	amount = flow.Pair[string, int64]
	row    struct {
		Key    string
		Amount int64
	}
	level[T any] struct{ Child T }
	nested       = level[level[level[level[level[level[level[row]]]]]]]
	foreign      struct {
		Key    string `json:"ключ"`
		Amount int64  `json:"金額"`
	}
	texts     struct{ Key, Title, URL, Body string }
	keyRow    struct{ ID, Key string }
	amountRow struct {
		ID     string
		Amount int64
	}
	number = flow.Pair[int64, int64]
	cell   struct{ Key, Amount int64 }
)

func main() { flow.Main(job) }

func job(p *flow.Pipeline) error {
	var amounts flow.Collection[amount]
	switch name := p.Param("job"); name {
	case "csv":
		amounts = flow.Map(flow.ReadCSV[row](p, ""), row.pair)
	case "nested":
		amounts = flow.Map(flow.ReadJSONL[nested](p, ""), func(n nested) amount { return n.Child.Child.Child.Child.Child.Child.Child.pair() })
	case "scripts":
		amounts = flow.Map(flow.ReadJSONL[foreign](p, ""), func(f foreign) amount { return row(f).pair() })
	case "strings":
		amounts = flow.Map(parquet.Read[texts](p, ""), func(t texts) amount { return flow.KV(t.Key, int64(len(t.Title)+len(t.URL)+len(t.Body))) })
	case "join":
		left := flow.Map(flow.ReadCSV[keyRow](p, ""), func(r keyRow) flow.Pair[string, string] { return flow.KV(r.ID, r.Key) })
		right := flow.Map(flow.ReadCSV[amountRow](p, "amounts"), func(r amountRow) amount { return flow.KV(r.ID, r.Amount) })
		amounts = flow.Map(flow.Values(flow.Join(left, right)), func(j flow.Joined[string, int64]) amount { return flow.KV(j.Left, j.Right) })
	case "loop":
		first := flow.Map(flow.ReadCSV[cell](p, ""), func(c cell) number { return flow.KV(c.Key, c.Amount) })
		flow.WriteText(flow.Iterate(first, 200, round), "")
		return nil
	default:
		return fmt.Errorf("there is no job %q", name)
	}
	flow.WriteText(flow.SumByKey(amounts), "")
	return nil
}

func (r row) pair() amount { return flow.KV(r.Key, r.Amount) }

func round(numbers flow.Collection[number]) flow.Collection[number] {
	sent := flow.FlatMap(numbers, func(n number, emit func(number)) error {
		emit(n)
		emit(flow.KV((n.Key*7+1)%1000, n.Value))
		return nil
	})
	return flow.MapValues(flow.SumByKey(sent), func(sum int64) int64 { return sum % 1_000_003 })
}
