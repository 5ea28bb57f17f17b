package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/raftmr/raftmr/internal/engine/sorter"
	"github.com/raftmr/raftmr/internal/shuffle"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// stageInputs are the outputs of earlier stages that a task reads.
type stageInputs struct {
	task    *Task
	pairs   []*Pairs
	sorters []*inputSorter
}

// open sorts the inputs that need it. The others are not fetched until they are read.
func (s *stageInputs) open() {
	t := s.task
	var toSort []int
	for i, spec := range t.code.Inputs {
		pairs := &Pairs{task: t, cursor: new(sorter.Cursor), counted: spec.Combiner.mode == countingRepeats, partitionKey: spec.PartitionKey}
		s.pairs = append(s.pairs, pairs)
		switch {
		case t.info.Kind == taskproto.Sample: // The earlier stages have not run yet.
		case spec.Continues: // Its own stream stays empty.
		case spec.Sorted:
			toSort = append(toSort, i)
		default:
			pairs.unsorted = &unsortedInput{fetcher: fetcher{task: t, input: i}, block: t.NewBuffer(), lastKey: t.NewBuffer()}
		}
	}
	if len(toSort) > 0 && t.Err() == nil {
		s.sort(toSort)
	}
}

// close also adds what was read to the task's stats.
func (s *stageInputs) close() {
	stats := &s.task.result.Stats
	for _, sorted := range s.sorters {
		stats.RecordsIn += sorted.Pairs + sorted.combinedPairs
		stats.BytesIn += sorted.combinedBytes
		stats.Spills += sorted.Spills
		stats.SpilledBytes += sorted.SpilledBytes
		sorted.Close()
	}
	for _, pairs := range s.pairs {
		stats.RecordsIn += pairs.copies
		stats.BytesIn += pairs.bytes
		if pairs.unsorted != nil {
			stats.RecordsIn += pairs.done
			pairs.unsorted.close()
		} else if pairs.hotBytes > stats.HotKeyBytes {
			stats.HotKey, stats.HotKeyBytes = pairs.hot, pairs.hotBytes
		}
	}
}

// fetcher reads the blocks of one stage input, and fails the task if it can't.
type fetcher struct {
	task  *Task
	input int
	// These are nil until the first call of nextBlock.
	stream *os.File
	blocks *shuffle.Reader
}

// nextBlock returns the size of the next block, whose payload the caller must then read.
func (f *fetcher) nextBlock() (size int, ok bool) {
	if f.stream == nil {
		stream, err := f.task.host.OpenStageInput(f.input)
		if err != nil {
			f.task.failHost("fetching the task's input", err)
			return 0, false
		}
		f.stream, f.blocks = stream, shuffle.NewReader(stream)
	}
	size, err := f.blocks.Next()
	if errors.Is(err, io.EOF) {
		return 0, false
	}
	// The margin covers a pair's two lengths and a count of repeats.
	if err == nil && size > f.task.runner.budget.pair()+4*shuffle.PairOverheadBytes {
		err = fmt.Errorf("%w: a block is larger than any that this job writes", shuffle.ErrDamaged)
	}
	return size, f.check("fetching the task's input", err)
}

// fraction estimates how much of the input has been fetched.
func (f *fetcher) fraction() float64 {
	return float64(f.blocks.Task) / float64(max(f.task.info.SourceTasks[f.input], 1))
}

// check reports whether err is nil, and otherwise fails the task. It blames
// damage on the source task whose output is being read.
func (f *fetcher) check(doing string, err error) bool {
	switch {
	case err == nil:
		return true
	case errors.Is(err, shuffle.ErrDamaged):
		source := f.blocks.Task
		f.task.fail(&taskproto.Failure{Blame: taskproto.BlameShuffle, Input: f.input, Source: source, Message: fmt.Sprintf("%v (in what task %d of an earlier stage wrote for input %d)", err, source, f.input)})
	case errors.Is(err, sorter.ErrTooLarge):
		f.task.failOutOfMemory()
	default:
		f.task.failHost(doing, err)
	}
	return false
}

func (f *fetcher) close() {
	if f.stream != nil {
		_ = f.stream.Close() // It was only read.
	}
}

// unsortedInput streams the pairs of a stage input, and holds one block at a time.
type unsortedInput struct {
	fetcher
	block *Buffer
	// The current pair starts at pairStart in block, and the next one at at.
	pairStart, at int
	// lastKey holds a copy of the previous block's last key.
	lastKey *Buffer
	ended   bool
}

// next moves c to the next pair, and reports whether there is one.
func (u *unsortedInput) next(c *sorter.Cursor) bool {
	first := u.stream == nil
	if u.ended {
		return false
	}
	if u.at == len(u.block.Bytes) {
		size, ok := u.nextBlock()
		if u.ended = !ok; u.ended { // A task may have many more inputs to read.
			u.close()
			u.block.Free()
		}
		if !ok || !u.lastKey.Set(c.Key) || !u.block.Reset(size) {
			return false
		}
		c.Key, u.block.Bytes, u.at = u.lastKey.Bytes, u.block.Bytes[:size], 0
		if !u.check("fetching the task's input", u.blocks.ReadPayload(u.block.Bytes)) {
			return false
		}
		if u.task.info.Stage.ReadsFiles || u.task.sortsInput() {
			u.task.Progress() // Those are the better measure of how much is done.
		} else {
			u.task.advance(u.fraction() / float64(len(u.task.code.Inputs)))
		}
	}
	key, value, err := shuffle.PairAt(u.block.Bytes, u.at)
	if err != nil {
		return u.check("", err)
	}
	c.NewKey = first || !bytes.Equal(key.In(u.block.Bytes), c.Key)
	c.Key, c.Value, u.pairStart, u.at = key.In(u.block.Bytes), value.In(u.block.Bytes), u.at, value.End
	return true
}
