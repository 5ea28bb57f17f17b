package pipeline

import (
	"errors"
	"slices"

	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/pipeline/planner"
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// minPartitions lets a stage use a large machine even if the job's input is
// small, as its steps may make much more data than they read.
const minPartitions = 64

var (
	errNoOutput     = errors.New("the pipeline writes nothing; end it with a step such as WriteText, or write_text in Python")
	errNoReducers   = errors.New("a pipeline can't run with --reducers 0; it shuffles only where its steps need to")
	errGraphDiffers = errors.New("the pipeline's steps differ from one process to the next; " +
		"the function that builds it must not depend on the time, on chance, on the machine or on the order of a map")
)

// Program returns the job whose steps build adds to a graph.
func Program(build func(g *Graph) error) engine.Build {
	return func(options taskproto.Options) (engine.Program, error) {
		g := &Graph{Options: options, folders: map[string]*planner.Node{}, sides: map[string]loadedSide{}, asked: map[string]bool{}}
		if err := engine.Protect(func() error { return build(g) }); err != nil {
			return nil, err
		}
		return g, g.complete()
	}
}

// Plan implements [engine.Program].
func (g *Graph) Plan(t *engine.Task, planning taskproto.Planning, reports []*engine.Pairs) (planned taskproto.Planned, err error) {
	job := planner.Job{Nodes: g.nodes, MemoryBytes: int64(t.BudgetBytes()), DryRun: planning.DryRun}
	if planning.State == nil {
		planned.Sources = g.sources
		job.State, err = g.firstState(planning)
	} else if planner.StateCodec.Decode(&job.State, planning.State, new(codec.Heap)); job.Graph != g.fingerprint {
		err = errGraphDiffers
	}
	if err != nil {
		return planned, engine.BadInput(err)
	}
	job.Facts = append(job.Facts, gatherFacts(t, reports, job.Partitions)...)
	if t.Err() == nil {
		planned.Plan, planned.Notes = planner.Plan(job)
	}
	for i := range planned.Stages {
		g.identify(&planned.Stages[i])
	}
	if planning.State == nil {
		planned.Notes = append(planned.Notes, g.unaskedParams()...)
	}
	return planned, nil
}

func (g *Graph) firstState(planning taskproto.Planning) (planner.State, error) {
	state := planner.State{Graph: g.fingerprint, Partitions: max(planning.DefaultReducers, minPartitions)}
	for _, source := range g.sources {
		state.SourceBytes = append(state.SourceBytes, planning.DataBytes[source.Input])
	}
	switch planning.Reducers {
	case taskproto.ReducersUnset:
	case 0:
		return state, errNoReducers
	default:
		state.Partitions, state.ExactPartitions = planning.Reducers, true
	}
	return state, nil
}

// Code implements [engine.Program].
func (g *Graph) Code(stage plan.Stage) (engine.StageCode, error) {
	r := &run{graph: g}
	if planner.WorkCodec.Decode(&r.work, stage.Step, &r.heap); r.work.Graph != g.fingerprint {
		return engine.StageCode{}, engine.BadInput(errGraphDiffers)
	}
	code := engine.StageCode{
		Inputs: make([]engine.InputSpec, len(stage.Inputs)), Outputs: make([]engine.OutputSpec, len(stage.Outputs)),
		Prepare: r.prepare, Run: r.run, OmitEmptyPart: true,
	}
	if r.work.Measured {
		code.Outputs[len(code.Outputs)-1].Uncounted = true
	}
	for _, planned := range r.work.Operators {
		o := &operator{Operator: planned, run: r, node: g.nodes[planned.Node], code: &g.code[planned.Node]}
		r.operators = append(r.operators, o)
		var spec engine.OutputSpec
		if o.Form != 0 {
			spec = o.form().outputSpec()
		}
		for i, input := range o.Inputs {
			code.Inputs[input] = engine.InputSpec{Sorted: o.Sorted, Continues: o.Sorted && i > 0, Combiner: spec.Combiner}
		}
		if o.Action == planner.Save {
			code.Outputs[o.Output] = spec
		}
	}
	if first := slices.IndexFunc(r.operators, func(o *operator) bool { return o.Action == planner.WriteFile }); first >= 0 {
		code.PartName = func(int) string { return r.operators[first].fileName() }
	}
	return code, nil
}
