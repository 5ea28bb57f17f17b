package engine

import (
	"cmp"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/raftmr/raftmr/internal/engine/memory"
	"github.com/raftmr/raftmr/internal/engine/sorter"
)

// With fewer source tasks than minSourcesToCombine, too few pairs share a key
// for combining them again to pay.
const minSourcesToCombine = 3

func (t *Task) sortsInput() bool {
	return slices.ContainsFunc(t.code.Inputs, func(spec InputSpec) bool { return spec.Sorted })
}

// sort fetches and sorts some of the inputs, one after another.
//
// Each is sorted in all the memory that the earlier ones have left. It then
// keeps at most an equal share of that, and spills to disk if it needs more. So
// the small side of a join leaves nearly all the memory to the large side.
func (s *stageInputs) sort(inputs []int) {
	t, r := s.task, s.task.runner
	if r.wholeFileBytes > int(r.budget)/16 {
		// Those files are garbage by now. Sorting allocates nothing, so they would stay beside a full arena.
		r.wholeFileBytes = 0
		debug.FreeOSMemory()
	}
	longBuffers := t.code.LongBuffers
	if t.info.Stage.ReadsFiles || slices.ContainsFunc(t.code.Inputs, func(spec InputSpec) bool { return !spec.Sorted }) {
		longBuffers++ // The current record or block of an unsorted input may be long.
	}
	space, largestBlock := r.arena.Take(r.arena.Untaken()-r.budget.ioBuffer()), 0
	for n, input := range inputs {
		sorting := newInputSorter(t, input, space)
		s.sorters = append(s.sorters, sorting)
		if !sorting.fetchAll(func(fraction float64) { t.advance(0.5 * (float64(n) + fraction) / float64(len(inputs))) }) {
			return
		}
		// The task's code needs room for its buffers, and for two copies of any long pair.
		spare := min(longBuffers*r.budget.pair(), len(space)/4*3)
		if largestBlock = max(largestBlock, sorting.largestBlock); largestBlock > memory.SmallBytes {
			spare = max(spare, 2*largestBlock+memory.SmallBytes)
		}
		later := len(inputs) - 1 - n
		cursor, unused, err := sorting.Sort(max(spare, len(space)/(later+1)*later))
		if !sorting.fetcher.check("sorting", err) {
			return
		}
		s.pairs[input].cursor, s.pairs[input].total = cursor, sorting.Pairs
		if later > 0 {
			slices.SortFunc(unused, func(a, b []byte) int { return cmp.Compare(len(b), len(a)) })
			space, unused = memory.Align(unused[0]), unused[1:]
		}
		r.arena.Return(unused...)
	}
}

// inputSorter sorts one stage input. Where it can, it combines the pairs first:
// each source task sends most keys again, and hashing a pair costs less than sorting it.
type inputSorter struct {
	*sorter.Sorter
	fetcher      fetcher
	largestBlock int

	// If combiner is set, each block that fits in block goes through it.
	combiner blockCombiner
	block    []byte
	// packed means that every block must. None is then larger than a partition's buffer.
	packed bool
	// These count what went into the combiner, less what came out.
	combinedPairs, combinedBytes int64
	// err is the first error in sorting what came out of the combiner.
	err error
}

func newInputSorter(t *Task, input int, space []byte) *inputSorter {
	s, lent := &inputSorter{fetcher: fetcher{task: t, input: input}}, 0
	blockBytes := alignDown(t.runner.budget.ioBuffer())
	c, roomy := t.code.Inputs[input].Combiner, len(space) >= 4*blockBytes
	if s.packed = c.newPacker != nil; s.packed || c.mode == byHash && t.info.SourceTasks[input] >= minSourcesToCombine && roomy {
		if roomy {
			s.block = space[:blockBytes]
		}
		lent = len(s.block) + alignDown(len(space)/4)
		s.combiner = c.newHashed(t, space[len(s.block):lent], true, s.addCombined)
	}
	s.Sorter = sorter.New(space, lent, t.runner.job.ScratchDir, t.Progress)
	return s
}

// fetchAll reads the input, and any that continue it, into the sorter. It reports whether all went well.
func (s *inputSorter) fetchAll(progress func(fraction float64)) bool {
	f := &s.fetcher
	t := f.task
	defer f.close()
	read := func(payload []byte) error { return f.blocks.ReadPayload(payload) }
	for {
		size, ok := f.nextBlock()
		switch next := f.input + 1; {
		case ok:
			if progress(f.fraction()); !f.check("sorting", s.addBlock(size, read)) {
				return false
			}
		case t.Err() == nil && next < len(t.code.Inputs) && t.code.Inputs[next].Continues:
			f.close()
			*f = fetcher{task: t, input: next}
		default:
			return t.Err() == nil && f.check("sorting", s.flush())
		}
	}
}

func (s *inputSorter) addBlock(size int, read func([]byte) error) error {
	s.largestBlock = max(s.largestBlock, size)
	if size > len(s.block) && s.packed {
		s.block = make([]byte, size)
	} else if size > len(s.block) {
		// The combiner may hold earlier values of this block's keys.
		if err := s.flush(); err != nil {
			return err
		}
		err := s.AddBlock(size, read)
		if errors.Is(err, sorter.ErrTooLarge) {
			// The block's length may be damaged instead, which only its checksum can show.
			err = cmp.Or(read(make([]byte, size)), err)
		}
		return err
	}
	block := s.block[:size]
	if err := read(block); err != nil {
		return err
	}
	pairs, bytes, err := s.combiner.addBlock(block)
	s.combinedPairs, s.combinedBytes = s.combinedPairs+pairs, s.combinedBytes+bytes
	return cmp.Or(err, s.err)
}

func (s *inputSorter) addCombined(key, value []byte) {
	s.combinedPairs--
	s.combinedBytes -= int64(len(key) + len(value))
	if s.err == nil {
		s.err = s.Add(key, value)
	}
}

func (s *inputSorter) flush() error {
	if s.combiner != nil {
		s.combiner.flush()
	}
	return s.err
}
