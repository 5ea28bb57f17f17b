package python

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/internal/pipeline"
	"github.com/raftmr/raftmr/internal/python/pickle"
)

type port = pipeline.Port[record]

// sideInput is the items of a side input, one after another.
type sideInput struct {
	items []byte
	// number is what Python knows it by, once it has been sent.
	number uint32
}

// call is one task's run of a chain of Python functions. Python asks for input
// and offers output as it goes, so the chain may hold records back for as long as it likes.
type call struct {
	python *interpreter
	port   *port
	// chain is the number that the script gave to the functions.
	chain int
	side  *sideInput
	// sums means that the chain starts by adding up each key's values.
	sums bool
	// number is 0 until the call is opened.
	number uint32
	done   bool

	// pushed is the length of the current batch. Origins says, in two bytes for
	// each record of the next output, how much of that batch was then unread.
	pushed  int
	origins string

	sharer  pickle.Sharer
	batches pickle.Splitter
	// splitter is set if the results must keep their keys.
	splitter *converter
	results  []record
}

func (c *call) Push(records []record) error {
	if c.sums {
		records = addSmallInts(records, c.port.Heap)
	}
	c.pushed = len(records)
	return c.exchange(kindInput, func(dst []byte) []byte { return appendBatch(dst, records, &c.sharer) })
}

func (c *call) Finish() error { return c.exchange(kindEnd, nil) }

// exchange answers Python's request for input, and passes on its output until it makes the next.
func (c *call) exchange(k kind, fill func([]byte) []byte) error {
	if c.number == 0 {
		if err := c.open(); err != nil {
			return err
		}
	}
	if c.done { // A function has stopped reading early.
		return nil
	}
	if err := c.python.send(k, c.number, fill); err != nil {
		return err
	}
	return c.listen()
}

func (c *call) open() error {
	p := c.python
	settings := map[string]any{"chain": c.chain, "keyed": c.port.Keyed, "side": nil}
	if c.side != nil {
		if _, sent := p.sides[c.side]; !sent {
			p.calls++
			c.side.number = p.calls
			err := p.send(kindSide, c.side.number, func(dst []byte) []byte {
				return append(append(append(dst, pickle.BatchStart...), c.side.items...), pickle.BatchEnd...)
			})
			if err != nil {
				return err
			}
		}
		p.sides[c.side], settings["side"] = true, c.side.number
	}
	p.calls++
	c.number = p.calls
	if err := p.sendJSON(kindOpen, c.number, settings); err != nil {
		return err
	}
	return c.listen()
}

func (c *call) listen() error {
	t := c.port.Task
	for t.Err() == nil {
		k, payload, err := c.python.receive(t)
		if err != nil {
			return err
		}
		switch k {
		case kindNeedInput:
			if payload == "" {
				return nil
			}
			return c.emit(payload)
		case kindOrigins:
			c.origins = payload
		case kindDone:
			c.done = true
			return c.count(payload)
		case kindFailure:
			decodeFailure(payload).report(c.port)
		case kindOutput:
			if err := c.emit(payload); err != nil || t.Err() != nil {
				return err
			}
			if err := c.python.send(kindGoOn, c.number, nil); err != nil {
				return err
			}
		default:
			return fmt.Errorf("Python sent a message of the unknown kind %d", k) //nolint:staticcheck // It is a name.
		}
	}
	return t.Err()
}

func (c *call) emit(batch string) error {
	items, err := c.batches.Batch(batch)
	if err != nil {
		return err
	}
	if c.splitter == nil {
		for i, item := range items {
			from := pipeline.NoRecord
			if c.origins != "" {
				from = c.pushed - 1 - int(binary.NativeEndian.Uint16([]byte(c.origins[2*i:2*i+2])))
			}
			setWhole(c.port.Slot(), item)
			c.port.Keep(from)
		}
		c.port.Flush()
		return nil
	}
	c.results = slices.Grow(c.results[:0], len(items))[:len(items)]
	for i, item := range items {
		setWhole(&c.results[i], item)
	}
	return c.splitter.convert(c.results, false)
}

// count adds what Python has counted, which is a list of a group, a name and a number for each counter.
func (c *call) count(payload string) error {
	var counters []struct {
		Group, Name string
		Total       int64
	}
	if err := json.Unmarshal([]byte(payload), &counters); err != nil {
		return errors.New("a counter's total doesn't fit in 64 bits")
	}
	for _, counter := range counters {
		c.port.Task.Count(counter.Group, counter.Name, counter.Total)
	}
	return nil
}

func (f failure) report(to *port) {
	if f.Skippable {
		to.Reject(f.Index, f.Record, f.err())
	} else {
		to.Fail(f.Index, f.Record, f.err())
	}
}
