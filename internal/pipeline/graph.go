// Package pipeline runs a graph of typed steps as a job. Package flow is its
// public face.
//
// A job's program builds the same [Graph] in every process. Each step adds a
// node, which is all that package planner sees, and keeps beside it the code for
// its types. A task looks up the operators of its stage, links them into a tree,
// and pushes batches of records through it:
//
//	files or stage inputs -- Map -- join --+-- Filter -- shuffle output
//	                                 |     +-- a file of the job's output
//	                            stage input
//
// Records are Go values within a task, and are encoded only between stages.
package pipeline

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"sync/atomic"

	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/pipeline/planner"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// Graph is a pipeline's steps.
type Graph struct {
	// ballast is never touched. It makes the collector wait for that much more garbage, as
	// a pipeline keeps so little alive that it would otherwise run every few megabytes.
	ballast []byte

	Options taskproto.Options

	nodes []*planner.Node
	// code has an element for each node, and forms one for each planner.Form from 1.
	code  []nodeCode
	forms []form
	// sources are what the Read nodes read, and folders are where the Write nodes write.
	sources []taskproto.Source
	folders map[string]*planner.Node
	// loop is the one whose body is being built, or nil.
	loop *planner.Node
	// asked holds the parameters that were asked for while the graph was built.
	asked map[string]bool
	// err is the first mistake in the steps.
	err error
	// fingerprint is set once the graph is complete.
	fingerprint string

	task atomic.Pointer[engine.Task]
	// sides holds the side inputs of the last task, which the next may need too.
	sides map[string]loadedSide
}

// nodeCode is the part of a node that depends on its types. In its functions,
// next holds the receivers of the node's result, and an `any` is a receiver.
type nodeCode struct {
	result reflect.Type
	// read is set for a Read, and start for a node that takes records.
	read  func(o *operator, files *engine.Input, next []any)
	start func(o *operator, next []any) any
	// file is set for a Write.
	file *fileCode
}

// Step says which call in the user's program is adding nodes.
type Step = planner.Step

// Called returns the step for the call of the function that calls it.
func Called(name string) Step {
	_, file, line, _ := runtime.Caller(2)
	return Step{Name: name, File: filepath.Base(file), Line: line}
}

// Data is a collection of records of type T.
type Data[T any] struct {
	graph *Graph
	node  *planner.Node
}

// Pair is a record that has a key.
type Pair[K comparable, V any] struct {
	Key   K
	Value V
}

// Fail records a mistake in a step. The job is refused with the first one.
func (g *Graph) Fail(step Step, err error) {
	if g.err == nil {
		g.err = step.Blame(err)
	}
}

// Task returns the task that the process is running, or nil.
func (g *Graph) Task() *engine.Task { return g.task.Load() }

// Graph returns the graph that the collection is in.
func (d Data[T]) Graph() *Graph {
	if d.graph == nil {
		panic("a step was given a Collection that no step has made")
	}
	return d.graph
}

// addNode adds a node whose result is of type T. It returns the codec of that type too.
func addNode[T any](g *Graph, step Step, kind planner.Kind, inputs ...*planner.Node) (Data[T], codec.Codec[T]) {
	if g.fingerprint != "" {
		panic(step.Name + " was called from a step's function; steps can be added only while the pipeline is being built")
	}
	n := &planner.Node{ID: len(g.nodes), Kind: kind, Step: step, Inputs: inputs, Within: g.loop}
	for _, input := range inputs {
		if input == nil || input.ID >= len(g.nodes) || g.nodes[input.ID] != input {
			panic(step.Name + " was given a Collection that no step of this pipeline has made")
		} else if !n.MayRead(input) {
			g.Fail(step, fmt.Errorf("it reads the result of %v, which exists only inside a loop; use what the loop returns", input))
		}
	}
	g.nodes, g.code = append(g.nodes, n), append(g.code, nodeCode{result: reflect.TypeFor[T]()})
	records := valuesOf[T](g, step)
	n.Records = g.addForm(recordForm(records))
	return Data[T]{g, n}, records
}

func (g *Graph) addForm(f form) planner.Form {
	g.forms = append(g.forms, f)
	return planner.Form(len(g.forms))
}

func valuesOf[T any](g *Graph, step Step) codec.Codec[T] {
	values, err := codec.Values[T]()
	g.Fail(step, err)
	return values
}

func keysOf[K comparable](g *Graph, step Step, descending bool) codec.Codec[K] {
	keys, err := codec.Keys[K](descending)
	g.Fail(step, err)
	return keys
}

// complete ends the building. The fingerprint covers all that a plan depends on.
func (g *Graph) complete() error {
	if g.err == nil && len(g.folders) == 0 {
		g.err = errNoOutput
	} else if g.err == nil {
		g.err = g.checkFlags()
	}
	sum := sha256.New()
	fmt.Fprintln(sum, g.sources)
	for i, n := range g.nodes {
		fmt.Fprintln(sum, n.Step, n.Fused, n.Kind, g.code[i].result, n.Source, n.Ordering, n.Looping.Rounds, n.Looping.UntilZero)
		for _, input := range n.Inputs {
			fmt.Fprintln(sum, input.ID)
		}
		if file := g.code[i].file; file != nil {
			fmt.Fprintln(sum, file.folder, file.suffix)
		}
	}
	g.fingerprint = string(sum.Sum(nil))
	return g.err
}
