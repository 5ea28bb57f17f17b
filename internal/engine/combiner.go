package engine

import (
	"slices"

	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/engine/combine"
	"github.com/raftmr/raftmr/internal/engine/memory"
	"github.com/raftmr/raftmr/internal/engine/sorter"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// Combiner says how pairs with the same key are merged on their way from one
// stage to the next. It may merge any neighbouring values of a key, or none, so
// the reader must still expect several. The zero value merges nothing.
type Combiner struct {
	mode combineMode
	// newHashed is set for byHash. With afterOthers, the pairs come from other combiners.
	newHashed func(t *Task, space []byte, afterOthers bool, out func(key, value []byte)) blockCombiner
	// newPacker, if set, makes the writer's combiner instead. Only the one from newHashed can then read the pairs.
	newPacker func(space []byte, end *Sink) combiner
	// combineSorted is set for bySorting.
	combineSorted func(t *Task, in *Pairs, out *Sink) error
}

type combineMode uint8

const (
	notCombined combineMode = iota
	// byHash merges short values in a hash table. It is the fastest, and the only
	// mode that also runs in the reading task, before the pairs are sorted.
	byHash
	// bySorting sorts each memory-full of pairs, and merges values of any kind.
	bySorting
	// droppingRepeats and countingRepeats merge only pairs that are equal.
	droppingRepeats
	countingRepeats
)

// combiner is a Combiner at work. What it has merged for a key always goes out
// before any later value of that key.
type combiner interface {
	// add takes a copy of a pair.
	add(key, value []byte)
	// flush sends out all that the combiner holds.
	flush()
}

// blockCombiner can also take a whole block of pairs.
type blockCombiner interface {
	combiner
	// addBlock returns the number of pairs, and the size of their keys and values.
	addBlock(payload []byte) (pairs, bytes int64, err error)
}

// Combine returns a combiner that merges two values at a time, the earlier
// first. The function must be associative.
func Combine[V any](encoding Encoding[V], merge func(a, b V) V) Combiner {
	if !encoding.suitsTable() {
		return CombineSorted(func(t *Task, in *Pairs, out *Sink) error {
			// This interrupts an Emit whose encoded value must survive, so it has its own coder.
			coder := encoding.NewCoder(t)
			groups := NewGroups(coder, in, nil)
			for groups.NextKey() {
				out.Emit(groups.Key(), coder.encode(groups.Combined(merge)))
			}
			groups.free()
			coder.long.Free()
			return nil
		})
	}
	return Combiner{mode: byHash, newHashed: func(t *Task, space []byte, afterOthers bool, out func(key, value []byte)) blockCombiner {
		coder := encoding.NewCoder(t)
		table := combine.New(space, merge, func(key []byte, value V) { out(key, coder.encode(value)) })
		if afterOthers {
			table.FollowOthers()
		}
		return &hashCombiner[V]{table: table, coder: coder}
	}}
}

// CombineSorted returns a combiner that calls f with each memory-full of pairs,
// sorted. The calls come from within [Sink.Emit], and after the task's code has returned.
func CombineSorted(f func(t *Task, in *Pairs, out *Sink) error) Combiner {
	return Combiner{mode: bySorting, combineSorted: f}
}

// DropRepeats returns a combiner that sends each key once for as long as the
// pairs' value stays the same.
func DropRepeats() Combiner { return Combiner{mode: droppingRepeats} }

// CountRepeats returns a combiner that sends equal pairs as one, with a count.
// The reader still gets every pair, so it suits any job.
func CountRepeats() Combiner { return Combiner{mode: countingRepeats} }

// addCombiners returns the sinks for a task's code: each of ends, behind its
// combiner if it has one. The combiners get equal shares of memory.
func addCombiners(t *Task, ends []*Sink) []*Sink {
	var combining []int
	longPairs := 1 // There must be room for one long record of the input.
	for i, end := range ends {
		mode := end.spec.Combiner.mode
		// A sample has no partitions to count repeats into, and is not worth starting a combining command for.
		if mode == notCombined || t.info.Kind == taskproto.Sample && (mode == bySorting || mode == countingRepeats) {
			continue
		}
		combining = append(combining, i)
		if mode != byHash || t.Options().SkipBadRecords > 0 {
			longPairs = 2 // These keep a copy of a value, which may be long too.
		}
	}
	if len(combining) == 0 {
		return ends
	}
	sinks, share := slices.Clone(ends), alignDown(t.combinerBytes(longPairs)/len(combining))
	for _, i := range combining {
		end, space := ends[i], t.runner.arena.Take(share)
		sinks[i] = &Sink{task: t, maxPairBytes: end.maxPairBytes, end: end}
		switch c := end.spec.Combiner; {
		case c.newPacker != nil:
			sinks[i].combiner = c.newPacker(space, end)
		case c.mode == byHash:
			sinks[i].combiner = c.newHashed(t, space, false, end.Emit)
		case c.mode == bySorting:
			sinks[i].combiner = &sortCombiner{run: sorter.NewBuffer(space), combine: c.combineSorted, out: end}
		default:
			sinks[i].combiner = newRepeatCombiner(space, c.mode == countingRepeats, end)
		}
	}
	return sinks
}

// hashCombiner is the mode byHash. An [Emitter] adds to its table directly, and so encodes nothing.
type hashCombiner[V any] struct {
	table *combine.Table[V]
	coder *Coder[V]
	// These hold the part of a block that is being added.
	keys, values column.Bytes
	decoded      [column.MaxRows]V
}

func (c *hashCombiner[V]) add(key, value []byte) { c.table.Add(key, c.coder.Decode(value)) }
func (c *hashCombiner[V]) flush()                { c.table.Flush() }

func (c *hashCombiner[V]) addBlock(payload []byte) (pairs, bytes int64, err error) {
	for at := 0; at < len(payload) && err == nil; {
		at, err = column.SplitPairs(&c.keys, &c.values, payload, at)
		decoded := column.Slice(c.decoded[:c.values.Len])
		c.coder.decodeAll(decoded, &c.values)
		pairs, bytes = pairs+int64(c.keys.Len), bytes+int64(c.keys.Size+c.values.Size)
		c.table.AddAll(&c.keys, decoded)
	}
	return pairs, bytes, err
}

// sortCombiner is the mode bySorting.
type sortCombiner struct {
	run     *sorter.Buffer
	combine func(t *Task, in *Pairs, out *Sink) error
	out     *Sink
}

func (c *sortCombiner) add(key, value []byte) {
	// A very long pair bypasses the combiner, which would need room for more copies of it.
	long := len(key)+len(value) > max(c.out.maxPairBytes/16, memory.SmallBytes)
	if long || !c.run.Add(key, value) {
		if c.flush(); long || !c.run.Add(key, value) {
			c.out.Emit(key, value)
		}
	}
}

// flush may run on another goroutine than the task's, so it catches panics itself.
func (c *sortCombiner) flush() {
	if c.run.Len() == 0 {
		return
	}
	t := c.out.task
	in := &Pairs{task: t, cursor: c.run.Drain()}
	if t.Err() == nil {
		t.failWith(protect(func() error { return c.combine(t, in, c.out) }))
	}
}
