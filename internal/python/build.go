package python

import (
	"encoding/json"
	"fmt"

	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/pipeline"
	"github.com/raftmr/raftmr/internal/python/pickle"
)

// node is a part of the script's pipeline, as the module raftmr._graph describes it.
type node struct {
	ID     int
	Op     string
	Steps  []pipeline.Step
	Inputs []int

	// These are the settings of a call. Its ID is the number of its chain of
	// functions, and any second input is its side input.
	ByKey       bool `json:"by_key"`
	SortsValues bool `json:"sorts_values"`
	KeepsKeys   bool `json:"keeps_keys"`
	Sums        bool
	// These are for a join, a sort and a top.
	How     string
	Reverse bool
	Count   int
	// These are for a loop. Within its body, its own ID stands for the previous round's result.
	Body      []node
	Result    int
	Rounds    int
	UntilZero string `json:"until_zero"`
	// Files is for a read or a write.
	Files json.RawMessage
}

// builder adds a script's nodes to a graph.
type builder struct {
	graph   *pipeline.Graph
	python  *interpreter
	results map[int]data
	heap    codec.Heap
	scratch []byte
}

func build(g *pipeline.Graph, python *interpreter) error {
	var nodes []node
	if err := json.Unmarshal([]byte(python.graph), &nodes); err != nil {
		return fmt.Errorf("reading the script's pipeline: %w", err)
	}
	(&builder{graph: g, python: python, results: map[int]data{}}).addAll(nodes)
	return nil
}

func (b *builder) addAll(nodes []node) {
	for _, n := range nodes {
		var inputs []data
		for _, input := range n.Inputs {
			inputs = append(inputs, b.results[input])
		}
		b.results[n.ID] = b.add(n, n.Steps[0], inputs)
	}
}

func (b *builder) add(n node, step pipeline.Step, in []data) data {
	byOrder := func(r record) string { return r.Value.Order }
	switch n.Op {
	case "read":
		return b.read(step, n.Files)
	case "write":
		b.write(in[0], step, n.Files)
		return data{}
	case "call":
		return b.call(n, in)
	case "union":
		return pipeline.Union(step, in[0], in[1:]...)
	case "reshuffle":
		return pipeline.Reshuffle(in[0], step)
	case "gather":
		return pipeline.Gather(in[0], step)
	case "keys":
		return project(b.split(in[0], step), step, func(result, r *record) {
			*result = whole(b.keep(pickle.AppendKey(b.scratch[:0], r.Key, r.Value.Spelling)))
		})
	case "join":
		return b.join(b.split(in[0], step), b.split(in[1], step), step, n.How)
	case "sort":
		return dropKeys(pipeline.SortBy(b.convert(in[0], step, splitOrder, false), step, n.Reverse, byOrder), step)
	case "top":
		return dropKeys(pipeline.Top(b.convert(in[0], step, splitOrder, false), step, n.Count, byOrder), step)
	case "first_by_key":
		return dropKeys(pipeline.ReduceByKey(b.split(in[0], step), step, nil), step)
	case "distinct":
		return project(pipeline.ReduceByKey(b.convert(in[0], step, keyBySelf, false), step, nil), step, func(result, r *record) {
			setWhole(result, b.keep(pickle.AppendKey(b.scratch[:0], r.Key, r.Value.Spelling)))
		})
	case "count_by_value":
		return b.countByValue(b.convert(in[0], step, keyBySelf, false), step)
	case "count":
		return b.count(in[0], step)
	case "previous":
		return in[0]
	case "loop":
		return pipeline.Iterate(in[0], step, n.Rounds, n.UntilZero, func(previous data) data {
			b.results[n.ID] = previous
			b.addAll(n.Body)
			return b.results[n.Result]
		})
	}
	panic("the script's pipeline has the unknown operation " + n.Op)
}

// keep returns a copy of an item that was made in b.scratch.
func (b *builder) keep(item []byte) string {
	b.scratch = item
	return b.heap.String(item)
}

func project[T, U any](in pipeline.Data[T], step pipeline.Step, f func(result *U, from *T)) pipeline.Data[U] {
	return pipeline.Project(in, step, f)
}

func dropKeys(in data, step pipeline.Step) data {
	return project(in, step, func(result, r *record) { setWhole(result, r.Value.Item) })
}

type external = pipeline.External[string, value, *sideInput]

func (b *builder) convert(in data, step pipeline.Step, how conversion, keepsKeys bool) data {
	return pipeline.AddExternal(in, external{Steps: []pipeline.Step{step}, KeepsKeys: keepsKeys, Start: func(p *port, _ *sideInput) pipeline.Processor[record] {
		return &converter{conversion: how, python: b.python, port: p}
	}})
}

// split gives each record a key. Records that are in key order have theirs already, and so stay in order.
func (b *builder) split(in data, step pipeline.Step) data {
	return b.convert(in, step, splitPair, true)
}

// sideOverhead is a guess at the memory of a side input's record in Python, as a multiple of a record's here.
const sideOverhead = 3

func (b *builder) call(n node, in []data) data {
	step, records := n.Steps[0], in[0]
	e := external{Steps: n.Steps, ByKey: n.ByKey, KeepsKeys: n.KeepsKeys, Start: func(p *port, side *sideInput) pipeline.Processor[record] {
		c := &call{python: b.python, port: p, chain: n.ID, side: side, sums: n.Sums}
		if p.Keyed {
			c.splitter = &converter{conversion: splitPair, python: b.python, port: p}
		}
		return c
	}}
	if n.ByKey {
		records = b.split(records, step)
	}
	if n.SortsValues {
		records, e.SortValuesBy = b.convert(records, step, splitOrder, false), func(v value) string { return v.Order }
	}
	if len(in) > 1 {
		side := pipeline.NewSide(in[1], step, sideOverhead, func() *sideInput { return new(sideInput) }, func(side *sideInput, r record) (*sideInput, error) {
			side.items = appendItem(side.items, &r)
			return side, nil
		})
		e.Side = &side
	}
	return pipeline.AddExternal(records, e)
}

var joinKinds = map[string]pipeline.JoinKind{
	"inner": {Matches: true},
	"left":  {Matches: true, Left: true},
	"outer": {Matches: true, Left: true, Right: true},
	"anti":  {Left: true},
}

func (b *builder) join(left, right data, step pipeline.Step, how string) data {
	kind := joinKinds[how]
	if !kind.Matches {
		right = pipeline.KeepKeys(project(right, step, func(result, r *record) { *result = record{Key: r.Key} }), step)
		return pipeline.Join(left, right, step, kind, func(result, left, _ *value) { *result = *left })
	}
	return pipeline.Join(left, right, step, kind, func(result, left, right *value) {
		item := b.scratch[:0]
		for _, side := range []*value{left, right} {
			if side == nil {
				item = append(item, pickle.OpNone)
			} else {
				item = append(item, side.Item...)
			}
		}
		if left == nil {
			left = right
		}
		*result = value{Spelling: left.Spelling, Item: b.keep(append(item, pickle.OpTuple2))}
	})
}

// tally holds no pointer, so it is combined in a hash table.
type tally struct {
	Spelling pickle.Spelling
	Count    int64
}

func (b *builder) countByValue(in data, step pipeline.Step) data {
	type counted = pipeline.Pair[string, tally]
	ones := project(in, step, func(result *counted, r *record) {
		result.Key, result.Value.Spelling, result.Value.Count = r.Key, r.Value.Spelling, 1
	})
	sums := pipeline.ReduceByKey(ones, step, func(a, b tally) tally { return tally{a.Spelling, a.Count + b.Count} })
	return pipeline.KeepKeys(project(sums, step, func(result *record, sum *counted) {
		result.Key, result.Value = sum.Key, value{Spelling: sum.Value.Spelling, Item: b.keep(pickle.AppendInt(b.scratch[:0], sum.Value.Count))}
	}), step)
}

func (b *builder) count(in data, step pipeline.Step) data {
	type counted = pipeline.Pair[bool, int64]
	counts := project(pipeline.CountEach(in, step), step, func(result *counted, n *int64) { *result = counted{Value: *n} })
	total := pipeline.ReduceByKey(counts, step, func(a, b int64) int64 { return a + b })
	return project(total, step, func(result *record, sum *counted) {
		setWhole(result, b.keep(pickle.AppendInt(b.scratch[:0], sum.Value)))
	})
}
