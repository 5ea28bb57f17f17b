package combine

import "github.com/raftmr/raftmr/mr/internal/keyhash"

const batchSize = 256

// batch holds keys back, so that their slots can be fetched from memory together.
// It is not generic because generic code is compiled in the job's own package,
// which can't inline this one's helpers.
type batch struct {
	keys    [batchSize]pendingKey
	waiting int
	// staged holds the long keys. It is at most half full between calls.
	staged []byte
	// resting is how many more keys go to pass instead. The batch is empty meanwhile.
	resting int

	full func()
	pass func(key []byte)
}

type pendingKey struct {
	packedKey
	hash uint64
}

func (b *batch) add(key []byte) {
	if b.resting > 0 || !canLoadWide(key) {
		b.addUnusual(key)
		return
	}
	packed := loadWide(key)
	b.keys[b.waiting&(batchSize-1)] = pendingKey{packed, keyhash.Pair(packed.low, packed.high)}
	if b.waiting++; b.waiting == batchSize {
		b.full()
	}
}

func (b *batch) addUnusual(key []byte) {
	var packed packedKey
	switch {
	case b.resting > 0:
		b.resting--
		fallthrough
	case len(key) > cap(b.staged)/2:
		b.pass(key)
		return
	case len(key) <= maxShortBytes:
		packed = shortKey(key)
	default:
		packed = longKey(keyhash.Sum(key), stagedTag, len(b.staged), len(key))
		b.staged = append(b.staged, key...)
	}
	b.keys[b.waiting] = pendingKey{packed, packed.hash()}
	if b.waiting++; b.waiting == batchSize || len(b.staged) > cap(b.staged)/2 {
		b.full()
	}
}

// Add takes a pair. It doesn't keep key.
func (t *Table[V]) Add(key []byte, value V) {
	t.values[uint8(t.waiting)] = value
	t.add(key)
}

// drain moves the batch into the table.
func (t *Table[V]) drain() {
	t.added += t.waiting
	t.fetchSlots()
	for i := 0; i < t.waiting; i++ {
		if i = t.foldHits(i); i < t.waiting {
			t.insert(&t.keys[i], t.values[i])
		}
	}
	t.waiting, t.staged = 0, t.staged[:0]
	if t.resting > 0 && t.count > 0 {
		// What came after the overflow must go out before the pairs that will pass.
		t.empty()
		clear(t.slots)
	}
}

// foldHits folds the pairs from i on until one's key is not short and in its
// first slot, and returns that one's index.
func (t *Table[V]) foldHits(i int) int {
	for ; i < t.waiting; i++ {
		key := &t.keys[uint8(i)]
		s := &t.slots[key.hash>>(t.shift&63)]
		if (s.key.low^key.low)|(s.key.high^key.high) != 0 {
			break
		}
		if t.fold != nil {
			s.value = t.fold(s.value, t.values[uint8(i)])
		}
	}
	return i
}

// fetchSlots loads from the batch's slots, and their long keys, in loops with no
// dependent steps, so that the cache misses overlap.
func (t *Table[V]) fetchSlots() {
	keys, slots, shift := t.keys[:t.waiting], t.slots, t.shift&63
	var touched uint64
	for i := range keys {
		touched += slots[keys[i].hash>>shift].key.high
	}
	if long := t.longKeys; len(t.staged) > 0 && len(long) > 0 {
		for i := range keys {
			high := slots[keys[i].hash>>shift].key.high
			offset := uint32(high) & uint32(int64(high)>>63) // 0 for a short key.
			touched += uint64(long[offset])
		}
	}
	t.touched = touched
}
