package dashboard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/internal/wire"
)

// graph is a job's stages as the page draws them. A loop is one node, however many rounds it has.
type graph struct {
	// Nodes are in an order in which every edge leads forward.
	Nodes []*node `json:"nodes"`
	Edges []*edge `json:"edges"`
	// Tasks is the effort of all the nodes, and Control that of planning and committing.
	Tasks   effort `json:"tasks"`
	Control effort `json:"control"`
}

type node struct {
	// ID is that of the stage, or of a loop's first stage.
	ID uint32 `json:"id"`
	report.Stage
	effort
	// Read and Wrote are set if it reads the job's input files, or writes its output.
	Read  *amount `json:"read,omitempty"`
	Wrote *amount `json:"wrote,omitempty"`

	// The rest is only for a loop. Body names the stages of a typical round, and
	// Internal is what its stages have passed to each other.
	Rounds   []round  `json:"rounds,omitempty"`
	Body     []string `json:"body,omitempty"`
	Internal amount   `json:"internal"`

	stages []*wire.StageStatus
}

type round struct {
	Number uint32 `json:"number"`
	effort
	// Reused means that an earlier job did all of its tasks.
	Reused bool `json:"reused,omitempty"`
}

// effort is what some attempts have cost.
type effort struct {
	// WorkMS adds up their times, and BusyMS is for how long at least one of them ran.
	WorkMS int64 `json:"work_ms"`
	BusyMS int64 `json:"busy_ms"`
	Errors int   `json:"errors"`
}

type amount struct {
	Records int64 `json:"records"`
	Bytes   int64 `json:"bytes"`
}

func (a *amount) add(records, bytes int64) { a.Records, a.Bytes = a.Records+records, a.Bytes+bytes }

// edge is all that one node has so far written for another to read in one way.
type edge struct {
	route
	amount
}

type route struct {
	From uint32 `json:"from"`
	To   uint32 `json:"to"`
	// Kind is "shuffle", "same partition" or "broadcast".
	Kind string `json:"kind"`
}

func newGraph(h history) graph {
	g := graph{Nodes: []*node{}, Edges: []*edge{}}
	nodeOf, loops := map[uint32]*node{}, map[string]*node{}
	for _, stage := range h.status.Outline() {
		n := &node{ID: stage.GetId(), Stage: report.NewStage(stage)}
		if g.Nodes, nodeOf[n.ID] = append(g.Nodes, n), n; stage.GetRound() != nil {
			loops[stage.GetRound().GetLoop()] = n
		}
	}
	for _, stage := range h.status.GetStages() {
		if stage.GetRound() != nil {
			nodeOf[stage.GetId()] = loops[stage.GetRound().GetLoop()]
		}
		n := nodeOf[stage.GetId()]
		n.stages = append(n.stages, stage)
	}
	attempts := map[uint32][]*wire.Attempt{}
	var tasks, control []*wire.Attempt
	for _, attempt := range h.GetAttempts() {
		if attempt.GetKind().TakesSlot() {
			tasks, attempts[attempt.GetStage()] = append(tasks, attempt), append(attempts[attempt.GetStage()], attempt)
		} else if attempt.GetKind() != wire.StageKind_STAGE_KIND_CLEANUP {
			control = append(control, attempt)
		}
	}
	g.Tasks, g.Control = effortOf(tasks, h.status.GetNowMs()), effortOf(control, h.status.GetNowMs())
	for _, n := range g.Nodes {
		n.measure(attempts, h.status.GetNowMs())
		g.Edges = append(g.Edges, n.inputs(nodeOf)...)
	}
	g.order()
	return g
}

func (n *node) measure(attempts map[uint32][]*wire.Attempt, nowMS int64) {
	effortAt := func(stages []*wire.StageStatus) effort {
		var own []*wire.Attempt
		for _, stage := range stages {
			own = append(own, attempts[stage.GetId()]...)
		}
		return effortOf(own, nowMS)
	}
	n.effort = effortAt(n.stages)
	var rounds [][]*wire.StageStatus
	for i, stage := range n.stages {
		if stats := stage.GetStats(); stage.GetReadsFiles() {
			n.Read = cmp.Or(n.Read, &amount{})
			n.Read.add(stats.GetRecordsIn(), stats.GetBytesIn())
		}
		if stats := stage.GetStats(); stage.GetPublishes() {
			n.Wrote = cmp.Or(n.Wrote, &amount{})
			n.Wrote.add(stats.GetRecordsOut(), stats.GetBytesOut())
		}
		if stage.GetRound() == nil {
			continue
		}
		if i == 0 || stage.GetRound().GetNumber() != n.stages[i-1].GetRound().GetNumber() {
			rounds = append(rounds, nil)
		}
		rounds[len(rounds)-1] = append(rounds[len(rounds)-1], stage)
	}
	for _, stages := range rounds {
		sum := wire.Sum(stages)
		n.Rounds = append(n.Rounds, round{stages[0].GetRound().GetNumber(), effortAt(stages), sum.GetReused() == sum.GetTotal()})
	}
	// The first and last rounds may share their stages with the steps around the loop.
	if len(rounds) > 0 {
		for _, stage := range rounds[len(rounds)/2] {
			n.Body = append(n.Body, stage.GetName())
		}
	}
}

func effortOf(attempts []*wire.Attempt, nowMS int64) (e effort) {
	var started []*wire.Attempt
	for _, attempt := range attempts {
		if report.Failed(attempt) {
			e.Errors++
		}
		if attempt.GetStartedMs() != 0 {
			started = append(started, attempt)
		}
	}
	slices.SortFunc(started, func(a, b *wire.Attempt) int { return cmp.Compare(a.GetStartedMs(), b.GetStartedMs()) })
	var coveredUntil int64
	for _, attempt := range started {
		start, end := attempt.GetStartedMs(), cmp.Or(attempt.GetEndedMs(), nowMS)
		e.WorkMS += max(0, end-start)
		e.BusyMS += max(0, end-max(start, coveredUntil))
		coveredUntil = max(coveredUntil, end)
	}
	return e
}

// inputs returns the edges that lead to the node. An output that every round of a loop reads counts once.
func (n *node) inputs(nodeOf map[uint32]*node) (edges []*edge) {
	counted := map[[3]uint32]bool{}
	for _, stage := range n.stages {
		for _, e := range stage.GetInputs() {
			input, size := e.GetInput(), e.GetSize()
			from, key := nodeOf[input.GetStage()], [3]uint32{input.GetStage(), input.GetOutput(), uint32(input.GetKind())}
			// The edges of an old job may no longer be on record.
			if from == nil || counted[key] {
				continue
			}
			if counted[key] = true; from == n {
				n.Internal.add(size.GetRecords(), size.GetBytes())
				continue
			}
			r := route{from.ID, n.ID, strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(input.GetKind().String(), "INPUT_KIND_"), "_", " "))}
			at := slices.IndexFunc(edges, func(e *edge) bool { return e.route == r })
			if at < 0 {
				at, edges = len(edges), append(edges, &edge{route: r})
			}
			edges[at].add(size.GetRecords(), size.GetBytes())
		}
	}
	return edges
}

// order puts each node after those that it reads. The plan's order may not do, since
// a loop's later rounds can read a stage that was planned after its first. If that stage
// also reads the loop, the two form a cycle, and one of its edges is left out.
func (g *graph) order() {
	nodes, inputs, placed := map[uint32]*node{}, map[uint32][]*edge{}, map[uint32]bool{}
	for _, n := range g.Nodes {
		nodes[n.ID] = n
	}
	for _, e := range g.Edges {
		inputs[e.To] = append(inputs[e.To], e)
	}
	ordered := graph{Nodes: []*node{}, Edges: []*edge{}}
	var place func(id uint32)
	place = func(id uint32) {
		if _, visited := placed[id]; visited {
			return
		}
		placed[id] = false
		for _, e := range inputs[id] {
			if place(e.From); placed[e.From] {
				ordered.Edges = append(ordered.Edges, e)
			}
		}
		ordered.Nodes, placed[id] = append(ordered.Nodes, nodes[id]), true
	}
	for _, n := range g.Nodes {
		place(n.ID)
	}
	g.Nodes, g.Edges = ordered.Nodes, ordered.Edges
}
