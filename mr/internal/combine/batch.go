package combine

import "github.com/raftmr/raftmr/mr/internal/keyhash"

// batchSize pairs wait, so that their slots can be fetched from memory together.
const batchSize = 256

type pending[V any] struct {
	value V
	key   packedKey
	hash  uint64
}

// Add takes a pair. It doesn't keep key.
func (t *Table[V]) Add(key []byte, value V) {
	if t.resting > 0 || !canLoadWide(key) {
		t.addUnusual(key, value)
		return
	}
	packed := loadWide(key)
	t.batch[t.waiting&(batchSize-1)] = pending[V]{value, packed, keyhash.Pair(packed.low, packed.high)}
	if t.waiting++; t.waiting == batchSize {
		t.drain()
	}
}

func (t *Table[V]) addUnusual(key []byte, value V) {
	if len(key) > maxShortBytes && len(key) > cap(t.staged)-len(t.staged) {
		t.drain()
	}
	var packed packedKey
	switch {
	case t.resting > 0:
		t.resting--
		fallthrough
	case len(key) > cap(t.staged):
		t.out(key, value)
		return
	case len(key) <= maxShortBytes:
		packed = shortKey(key)
	default:
		packed = longKey(keyhash.Sum(key), stagedTag, len(t.staged), len(key))
		t.staged = append(t.staged, key...)
	}
	t.batch[t.waiting] = pending[V]{value, packed, packed.hash()}
	if t.waiting++; t.waiting == batchSize {
		t.drain()
	}
}

// drain moves the batch into the table.
func (t *Table[V]) drain() {
	batch := t.batch[:t.waiting]
	t.added += len(batch)
	t.fetchSlots(batch)
	slots, shift, fold := t.slots, t.shift&63, t.fold
	for i := range batch {
		p := &batch[i]
		s := &slots[p.hash>>shift]
		if (s.key.low^p.key.low)|(s.key.high^p.key.high) != 0 {
			t.insert(p)
			slots, shift = t.slots, t.shift&63
		} else if fold != nil {
			s.value = fold(s.value, p.value)
		}
	}
	t.waiting, t.staged = 0, t.staged[:0]
	if t.resting > 0 && t.count > 0 {
		// What came after the overflow must go out before the pairs that will pass.
		t.empty()
		clear(t.slots)
	}
}

// fetchSlots loads from the batch's slots, and their long keys, in loops with no
// dependent steps, so that the cache misses overlap.
func (t *Table[V]) fetchSlots(batch []pending[V]) {
	slots, shift := t.slots, t.shift&63
	var touched uint64
	for i := range batch {
		touched += slots[batch[i].hash>>shift].key.low
	}
	if keys := t.longKeys; len(t.staged) > 0 && len(keys) > 0 {
		for i := range batch {
			high := slots[batch[i].hash>>shift].key.high
			offset := uint32(high) & uint32(int64(high)>>63) // 0 for a short key.
			touched += uint64(keys[offset])
		}
	}
	t.touched = touched
}
