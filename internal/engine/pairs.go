package engine

import (
	"hash/maphash"
	"slices"

	"github.com/raftmr/raftmr/internal/engine/memory"
	"github.com/raftmr/raftmr/internal/engine/sorter"
)

// hotKeyBytes is how much of the key with the most data is reported.
const hotKeyBytes = 64

// Pairs steps through the pairs of a stage input, or through those that a
// combiner is given. Pairs with equal keys are in the order of the input.
type Pairs struct {
	task *Task
	// cursor has the current pair. If unsorted is set, that moves it.
	cursor   *sorter.Cursor
	unsorted *unsortedInput
	value    []byte
	newKey   bool

	// counted means that the writer used CountRepeats. The current pair then comes
	// repeats more times, and copies is the sum of all such repeats.
	counted         bool
	repeats, copies int64
	// repeated is that pair's value. A job may change a value in place, so each
	// repeat is given a new copy of it, in scratch.
	repeated, scratch []byte

	// done counts the pairs read. Total is the number in a sorted input, for the estimate of progress.
	done, total int64
	// bytes is the size of all the pairs read, and keyBytes that of the current key's.
	bytes, keyBytes int64
	// hot is the start of the key with the most bytes so far, and isHot says that it is the current key.
	hot      []byte
	hotBytes int64
	isHot    bool
	// If partitionKey is set, those are about groups of keys. The current group is
	// known by its hash, since a copy could be as large as a pair.
	partitionKey func(key []byte) []byte
	groupHash    uint64
}

var groupSeed = maphash.MakeSeed()

// Next moves to the next pair, and reports whether there is one.
func (p *Pairs) Next() bool {
	t, c := p.task, p.cursor
	if p.repeats > 0 && t.failure.Load() == nil {
		p.repeats--
		p.newKey = false
		p.copyRepeated()
		t.Progress()
		return true
	}
	if t.failure.Load() != nil || !c.Next() && (p.unsorted == nil || !p.unsorted.next(c)) {
		if err := c.Err(); err != nil {
			t.failHost("merging", err)
		}
		return false
	}
	if p.newKey, p.value = c.NewKey, c.Value; p.newKey && (p.partitionKey == nil || p.entersGroup()) {
		p.keyBytes, p.isHot = 0, false
	}
	if p.counted {
		var count uint64
		p.value, count = cutCount(c.Value)
		p.repeats = int64(count) - 1
		if p.copies += p.repeats; p.repeats > 0 {
			p.repeated = p.value
			p.copyRepeated()
		}
	}
	size := int64(len(c.Key)+len(p.value)) * (1 + p.repeats)
	p.done++
	p.bytes += size
	if p.keyBytes += size; p.keyBytes > p.hotBytes {
		p.hotBytes = p.keyBytes
		if !p.isHot {
			p.markHot()
		}
	}
	if t.due.Load() {
		p.report()
	}
	return true
}

// SkipRepeats passes over the copies of the current pair that its writer counted, and returns their number.
func (p *Pairs) SkipRepeats() int {
	skipped := p.repeats
	p.repeats = 0
	return int(skipped)
}

// entersGroup reports whether the current key is in another group than the last one.
func (p *Pairs) entersGroup() bool {
	previous := p.groupHash
	p.groupHash = maphash.Bytes(groupSeed, p.partitionKey(p.cursor.Key))
	return p.groupHash != previous
}

func (p *Pairs) markHot() {
	key := p.cursor.Key
	if p.partitionKey != nil {
		key = p.partitionKey(key)
	}
	p.hot, p.isHot = append(p.hot[:0], key[:min(len(key), hotKeyBytes)]...), true
}

func (p *Pairs) copyRepeated() {
	p.scratch = append(p.scratch[:0], p.repeated...)
	p.value = slices.Clip(p.scratch)
}

func (p *Pairs) report() {
	if p.total == 0 {
		p.task.Progress()
	} else {
		p.task.advance(0.5 + 0.5*float64(p.done)/float64(p.total))
	}
}

// Key returns the current key, which is valid until Next and must not be changed.
func (p *Pairs) Key() []byte { return p.cursor.Key }

// Value returns the current value, which is valid until Next.
func (p *Pairs) Value() []byte { return p.value }

// KeyString returns a copy of the current key.
func (p *Pairs) KeyString() string { return p.copyString(p.cursor.Key) }

// ValueString returns a copy of the current value.
func (p *Pairs) ValueString() string { return p.copyString(p.value) }

func (p *Pairs) copyString(data []byte) string {
	if len(data) >= memory.LongStringBytes {
		p.task.runner.arena.PrepareHeap(len(data))
	}
	return string(data)
}

// NewKey reports whether the current key differs from the previous pair's.
func (p *Pairs) NewKey() bool { return p.newKey }
