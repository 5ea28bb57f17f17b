package mr

import (
	"cmp"
	"errors"

	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/engine/partition"
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// Program is a [Job], a [Stream] or a [StreamFor].
type Program interface {
	compile(options Options) (*mapReduce, error)
}

// Options are a job's settings. Params holds each --param, and MemoryBytes is
// --memory. Delimiter, Header, KeyFields, PartitionFields and SkipBadRecords are
// the flags of those names.
type Options = taskproto.Options

// Main runs the job's tasks for the worker that started this process. It never returns.
func Main(program Program) { engine.Main(builder(program)) }

// NewRunner returns what runs a job's tasks. It is for package mrtest; a job has no need of it.
func NewRunner(program Program, job taskproto.Job) *engine.Runner {
	return engine.NewRunner(builder(program), job)
}

// Check reports what is wrong with a job or its options, as a cluster would
// before reading any input.
func Check(program Program, options Options) (Traits, error) {
	m, err := compile(program, options)
	if err != nil {
		return Traits{}, err
	}
	return m.traits, nil
}

func builder(program Program) engine.Build {
	return func(options Options) (engine.Program, error) { return compile(program, options) }
}

// compile adds the checks and options that every form of job shares.
func compile(program Program, options Options) (*mapReduce, error) {
	m, err := program.compile(options)
	if err != nil {
		return nil, err
	}
	if m.traits.Ordered && m.output.Partition != nil {
		return nil, errors.New("the job has both Ordered and Partition, and only one can choose a key's reducer")
	}
	if fields, group := options.PartitionFields, m.output.PartitionKey; fields > 0 {
		m.output.PartitionKey = func(key []byte) []byte {
			if group != nil {
				key = group(key)
			}
			return partition.Fields(key, fields)
		}
	}
	return m, nil
}

// mapReduce is a job as the engine runs it: a stage named "map" and, unless the
// job has no reducers, a stage named "reduce".
type mapReduce struct {
	traits     Traits
	mapTask    func(t *engine.Task, in *engine.Input, out *engine.Sink) error
	reduceTask func(t *engine.Task, in *engine.Pairs) error
	// output is how the maps write for the reducers.
	output engine.OutputSpec
	// These are as in taskproto.Planned.
	joinSplits, fastMap bool
	// These are as in Stream.
	reduceBuffers  int
	partName       func(index int) string
	omitEmptyParts bool
}

func (m *mapReduce) Plan(_ *engine.Task, planning taskproto.Planning, _ []*engine.Pairs) (taskproto.Planned, error) {
	reducers := planning.Reducers
	if reducers == taskproto.ReducersUnset {
		if reducers = cmp.Or(max(m.traits.Reducers, 0), planning.DefaultReducers); m.traits.MapOnly {
			reducers = 0
		}
	}
	stages := []plan.Stage{{Name: "map", ReadsFiles: true, Publishes: reducers == 0}}
	if reducers > 0 {
		stages[0].Outputs = []plan.Output{{Partitions: reducers, Ordered: m.traits.Ordered}}
		stages = append(stages, plan.Stage{Name: "reduce", Tasks: reducers, Inputs: []plan.Input{{Kind: plan.Shuffle}}, Publishes: true})
	}
	stages[0].Positional = reducers == 0 && m.partName != nil
	return taskproto.Planned{
		Plan: plan.Plan{Stages: stages}, FilePerTask: m.traits.FilePerTask, ProgramPerFile: m.traits.ProgramPerFile,
		JoinSplits: m.joinSplits, FastMap: m.fastMap,
	}, nil
}

func (m *mapReduce) Code(stage plan.Stage) (engine.StageCode, error) {
	code := engine.StageCode{PartName: m.partName, OmitEmptyPart: m.omitEmptyParts}
	switch {
	case !stage.ReadsFiles:
		code.Inputs, code.LongBuffers = []engine.InputSpec{{Sorted: true, Combiner: m.output.Combiner, PartitionKey: m.output.PartitionKey}}, m.reduceBuffers
		code.Run = func(t *engine.Task, s engine.Streams) error { return m.reduceTask(t, s.Inputs[0]) }
	case stage.Publishes:
		code.Run = func(t *engine.Task, s engine.Streams) error { return m.mapTask(t, s.Files, t.PartSink()) }
	default:
		code.Outputs = []engine.OutputSpec{m.output}
		code.Run = func(t *engine.Task, s engine.Streams) error { return m.mapTask(t, s.Files, s.Outputs[0]) }
	}
	return code, nil
}
