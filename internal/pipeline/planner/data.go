package planner

import (
	"math/bits"

	"github.com/raftmr/raftmr/internal/plan"
)

// layout says how a dataset's records are spread over tasks. It is 0 for records
// as files and most steps give them.
type layout uint8

const (
	// keyed means one fragment, in which each task has the keys that hash to it, in key order.
	keyed layout = iota + 1
	// exchanged means that the records are saved in the form in which one ByKey,
	// Join or Order will read them. No other step gets such a dataset.
	exchanged
)

// dataset is the result of a node. It is one fragment, or several after a union.
type dataset struct {
	fragments []*fragment
	layout    layout
}

// fragment is the records that one operator gives, in all the tasks of its stage.
type fragment struct {
	stage    *stage
	operator int
	// node made the records, and form is how they are saved.
	node *Node
	form Form
	// output is the stage's output that holds the records, if they are saved.
	saved  bool
	output int
	// guess is about how many bytes they take, until the stage's facts are known.
	guess int64
}

// liveFragments yields the fragments that some step has yet to read.
func (p *planner) liveFragments(yield func(*fragment) bool) {
	for _, inputs := range p.inputs {
		for _, d := range inputs {
			if d == nil {
				continue
			}
			for _, f := range d.fragments {
				if !yield(f) {
					return
				}
			}
		}
	}
}

// save makes a fragment's stage write its records as they are. A live fragment of
// a sealed stage is saved already.
func (p *planner) save(f *fragment) {
	if !f.saved {
		f.saved, f.output = true, f.stage.addOutput(plan.Output{Partitions: 1}, f.guess)
		p.add(f.stage, Operator{Action: Save, Node: f.node.ID, From: f.operator, Form: f.form, Output: f.output})
	}
}

// reopen returns a fragment's records in an open stage: its own if that is still
// open, or else a new one that loads them.
func (p *planner) reopen(f *fragment) *fragment {
	if !f.stage.sealed {
		return f
	}
	s := p.newStage(f.stage.width, true)
	load := Operator{Action: Load, Node: f.node.ID, Form: f.form, Inputs: p.addInputs(s, plan.SamePartition, []*fragment{f})}
	return &fragment{stage: s, operator: p.add(s, load), node: f.node, form: f.form, guess: p.bytesOf(f)}
}

// exchange replaces an input of n with its records in n's own form, written to
// the given number of partitions, unless that is done already.
func (p *planner) exchange(n *Node, input, partitions, sample int) *dataset {
	d := p.inputs[n.ID][input]
	if d.layout == exchanged {
		return d
	}
	written := &dataset{layout: exchanged}
	for i, f := range d.fragments {
		f = p.reopen(f)
		output := f.stage.addOutput(plan.Output{Partitions: partitions}, f.guess)
		p.add(f.stage, Operator{Action: Save, Node: n.ID, From: f.operator, Form: n.Exchange[input], Output: output, Fragment: i, Sample: sample})
		written.fragments = append(written.fragments, &fragment{stage: f.stage, node: n, form: n.Exchange[input], saved: true, output: output, guess: f.guess})
	}
	p.inputs[n.ID][input] = written
	return written
}

// shuffle is exchange by the hash of the key. Every shuffle of a job has the same
// number of partitions, so any two can be read side by side.
func (p *planner) shuffle(n *Node, input int) *dataset { return p.exchange(n, input, p.Partitions, 0) }

// gather starts a stage whose tasks each load their share of an exchanged dataset.
func (p *planner) gather(d *dataset, tasks int, sorted bool) *fragment {
	s, first := p.newStage(Width{Tasks: tasks}, false), d.fragments[0]
	load := Operator{Action: Load, Node: first.node.ID, Form: first.form, Inputs: p.addInputs(s, plan.Shuffle, d.fragments), Sorted: sorted}
	return &fragment{stage: s, operator: p.add(s, load), node: first.node, form: first.form, guess: p.bytes(d)}
}

// measure returns the size of a dataset. If that is not known yet, it saves the
// dataset and asks for the facts.
func (p *planner) measure(d *dataset) (size Size, known bool) {
	known = true
	for _, f := range d.fragments {
		p.save(f)
		if facts, ok := p.factsOf(f); ok {
			size.Records, size.Bytes = size.Records+facts.Records, size.Bytes+facts.Bytes
		} else {
			f.stage.awaited, p.waiting, known = true, true, false
		}
	}
	return size, known
}

func (p *planner) factsOf(f *fragment) (OutputFacts, bool) {
	if !f.saved || !f.stage.sealed || f.stage.number >= p.known {
		return OutputFacts{}, false
	}
	return p.Facts[f.stage.number].Outputs[f.output], true
}

// bytes returns a dataset's size, as far as it is known, and otherwise a guess.
func (p *planner) bytes(d *dataset) (total int64) {
	for _, f := range d.fragments {
		total += p.bytesOf(f)
	}
	return total
}

func (p *planner) bytesOf(f *fragment) int64 {
	if facts, ok := p.factsOf(f); ok {
		return facts.Bytes
	}
	return f.guess
}

// tasksForBytes returns how many tasks should share so much shuffled data. A task's
// least share is the largest that still gives 100 MB 16 tasks, or less if its memory is small.
func (p *planner) tasksForBytes(bytes int64) int {
	const taskBytes, memoryShare = 100_000_000 / 16, 32
	return p.tasksFor(bytes / min(taskBytes, p.MemoryBytes/memoryShare))
}

// tasksFor returns how many tasks should share so many units of work. The number
// divides Partitions, so that a key's task depends only on the number of tasks.
func (p *planner) tasksFor(units int64) int {
	if p.ExactPartitions {
		return p.Partitions
	}
	return min(1<<(bits.Len64(uint64(max(units, 1)))-1), p.Partitions)
}
