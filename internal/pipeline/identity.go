package pipeline

import (
	"slices"

	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/pipeline/planner"
	"github.com/raftmr/raftmr/internal/plan"
)

// identify sets what a stage's checkpoints are known by: its operators, and the kinds
// and types of their steps. It leaves out where those are in the source, and the rest
// of the graph, so that mending a later stage doesn't change it. It also lists the steps.
func (g *Graph) identify(stage *plan.Stage) {
	var work planner.Work
	planner.WorkCodec.Decode(&work, stage.Step, new(codec.Heap))
	described := []any{work.Operators, work.Measured}
	for _, o := range work.Operators {
		n, code := g.nodes[o.Node], g.code[o.Node]
		described = append(described, n.Kind, n.Ordering, fingerprint.Shape(code.result))
		steps := []planner.Step{n.Step}
		if o.Action != planner.Save { // The fused steps run on the other side of a shuffle.
			steps = append(steps, n.Fused...)
		}
		for _, step := range steps {
			if described = append(described, step.Name); !slices.Contains(stage.Steps, step.String()) {
				stage.Steps = append(stage.Steps, step.String())
			}
		}
		for _, input := range n.Inputs {
			described = append(described, fingerprint.Shape(g.code[input.ID].result))
		}
		if code.file != nil {
			described = append(described, code.file.folder, code.file.suffix)
		}
		byPosition := o.Action == planner.Save && n.Ordering.ByPosition && !n.Ordering.OneTask
		stage.Positional = stage.Positional || byPosition || len(o.Earlier) > 0
	}
	sum := fingerprint.Of(described...)
	stage.Identity = sum[:]
}
