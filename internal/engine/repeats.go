package engine

import (
	"bytes"
	"encoding/binary"

	"github.com/raftmr/raftmr/internal/engine/combine"
)

// countMark starts a value that stands for several. The count follows it, and
// then the value itself. No UTF-8 text starts with this byte. A value that does
// start with it is sent with a count of 1.
const countMark = 0xff

// Counting repeats is automatic, so it must be nearly free when pairs don't repeat.
const (
	// Counting begins once minStreak pairs in a row have had the same value, of at
	// most maxCountedBytes.
	minStreak       = 64
	maxCountedBytes = 1 << 10
	// After minStreak shorter streaks, the next changingBypassPairs go uncounted.
	changingBypassPairs = 4096
	// If keys don't repeat, the table is bypassed after fewer keys than in the
	// other modes, and for countingBypassFactor times as long.
	countingKeysToJudge  = 2 << 10
	countingBypassFactor = 4
)

// repeatCombiner is the modes droppingRepeats and countingRepeats. It gathers
// keys in a hash table for as long as the value stays the same. It sends them
// all before any other value, so each key's values keep their order.
type repeatCombiner struct {
	keys  *combine.Table[uint64]
	value *Buffer
	out   *Sink
	// source is the string that value was copied from, if an Emitter has said so.
	source string

	// The other fields are only for counting.
	counting bool
	// streak is how many pairs in a row have had this value, up to minStreak.
	// shortStreaks counts the streaks that ended sooner, since the last bypass.
	streak, shortStreaks int
	// bypass is how many more pairs go uncounted. The table is empty meanwhile.
	bypass int
	marked *Buffer
}

func newRepeatCombiner(space []byte, counting bool, out *Sink) *repeatCombiner {
	c := &repeatCombiner{value: out.task.NewBuffer(), marked: out.task.NewBuffer(), out: out, counting: counting}
	if counting {
		c.keys = combine.New(space, func(a, b uint64) uint64 { return a + b }, func(key []byte, count uint64) { c.writeCounted(key, c.value.Bytes, count) })
		c.keys.KeysToJudge = countingKeysToJudge
	} else {
		c.keys = combine.New(space, nil, func(key []byte, _ uint64) { out.Emit(key, c.value.Bytes) })
	}
	return c
}

func (c *repeatCombiner) add(key, value []byte) {
	switch {
	case c.bypass > 0:
		c.bypass--
	case !c.counting:
		if !bytes.Equal(value, c.value.Bytes) {
			c.flush()
			c.value.Set(value)
		}
		c.keys.Add(key, 1)
		return
	case !bytes.Equal(value, c.value.Bytes):
		if c.streak < minStreak {
			if c.shortStreaks++; c.shortStreaks == minStreak {
				c.bypass, c.shortStreaks = changingBypassPairs, 0
			}
		}
		if c.flush(); len(value) <= maxCountedBytes {
			c.value.Set(value)
		}
	case c.streak == minStreak:
		c.keys.Add(key, 1)
		c.bypass = countingBypassFactor * c.keys.TakeBypass()
		return
	default:
		c.streak++
	}
	c.writeCounted(key, value, 1)
}

func (c *repeatCombiner) flush() {
	if !c.counting || c.streak == minStreak {
		c.keys.Flush()
	}
	c.streak, c.source = 0, ""
}

// writeCounted writes one pair that stands for count. The task's stats count
// all of them, because the reader gets all of them.
func (c *repeatCombiner) writeCounted(key, value []byte, count uint64) {
	size := len(key) + len(value)
	if count > 1 || (len(value) > 0 && value[0] == countMark) {
		if !c.marked.Reset(1 + binary.MaxVarintLen64 + len(value)) {
			return
		}
		value = append(binary.AppendUvarint(append(c.marked.Bytes, countMark), count), value...)
	}
	c.out.count(c.out.write(key, value), int64(count), size)
}

// cutCount reverses writeCounted.
func cutCount(written []byte) (value []byte, count uint64) {
	if len(written) == 0 || written[0] != countMark {
		return written, 1
	}
	count, n := binary.Uvarint(written[1:])
	return written[1+n:], count
}
