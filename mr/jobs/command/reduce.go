package command

import (
	"fmt"
	"io"

	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/jobs/command/aggregate"
)

func (j *job) combine(t *mr.Task, pairs *mr.Pairs, sink *mr.Sink) error {
	if !pairs.Next() {
		return nil
	}
	emit, done := j.order.emitter(t, sink)
	defer done()
	return j.inAttempt(t, j.combiner, func(a *attempt) error {
		return a.run("", nil, j.feedPairs(pairs), func(block []byte) error {
			j.combiner.out.eachPair(block, emit)
			return t.Err()
		})
	})
}

func (j *job) reduceTask(t *mr.Task, pairs *mr.Pairs) error {
	var part *part
	var err error
	switch {
	case j.hadoop != nil && j.hadoop.Aggregate:
		part = j.newPart(t, step{})
		err = j.aggregate(pairs, part, t.NewBuffer())
	case j.reducer.text == "":
		part = j.newPart(t, j.mapper)
		for part.err == nil && pairs.Next() {
			part.pair(j.order.pair(pairs))
		}
	default:
		part = j.newPart(t, j.reducer)
		err = j.inAttempt(t, j.reducer, func(a *attempt) error { return j.runReducer(a, pairs, part) })
	}
	if err != nil {
		return err
	}
	return part.flush()
}

func (j *job) runReducer(a *attempt, pairs *mr.Pairs, part *part) error {
	if pairs.Next() {
		return a.run("", nil, j.feedPairs(pairs), part.lines)
	}
	if err := a.task.Err(); err != nil {
		return err
	}
	consume := part.lines
	if j.hadoop != nil {
		// Hadoop starts a reducer that has no input, but doesn't listen to it.
		consume, a.ignoreReports = func([]byte) error { return nil }, true
	}
	return a.run("", nil, func(io.Writer) error { return nil }, consume)
}

// feedPairs writes the current pair and all that follow it.
func (j *job) feedPairs(pairs *mr.Pairs) func(io.Writer) error {
	return func(stdin io.Writer) error {
		w := lineWriter{layout: j.reducer.in, to: stdin}
		for {
			if w.pair(j.order.pair(pairs)); w.err != nil || !pairs.Next() {
				return w.flush()
			}
		}
	}
}

func (j *job) aggregate(pairs *mr.Pairs, part *part, current *mr.Buffer) error {
	for more := pairs.Next(); more && part.err == nil; {
		key, _ := j.order.pair(pairs)
		if !current.Set(key) {
			return errNoMemory
		}
		key = current.Bytes
		aggregator, id, err := aggregate.For(key)
		for same := true; same && err == nil; same = more && !pairs.NewKey() {
			_, value := j.order.pair(pairs)
			err = aggregator.Add(value)
			more = pairs.Next()
		}
		if err != nil {
			return mr.BadInput(fmt.Errorf("aggregating %.80q: %w", key, err))
		}
		part.pair(id, []byte(aggregator.Report()))
	}
	return nil
}

// part writes a task's part file.
type part struct {
	lineWriter
	// from is how the command that fills it writes pairs.
	from layout
}

// newPart returns a writer for what the last step of a task gives.
func (j *job) newPart(t *mr.Task, last step) *part {
	p := &part{lineWriter{layout: j.output, to: t.Output()}, last.out}
	p.keyOnly = last.out.keyOnly
	return p
}

// lines writes a block of the command's lines.
func (p *part) lines(block []byte) error {
	if p.verbatim || p.keyOnly {
		_, p.err = p.to.Write(block)
	} else {
		p.from.eachPair(block, p.pair)
	}
	return p.err
}
