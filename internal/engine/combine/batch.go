package combine

import (
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/keyhash"
	"github.com/raftmr/raftmr/internal/engine/memory"
)

const (
	batchSize = 256
	// groupSize is how many keys have their slots fetched in one call. Go can't
	// inline a prefetch, and a call for each key costs a word count a tenth of its time.
	groupSize = 32
)

// batch delays keys until the processor has fetched their slots from memory.
// It is not generic because generic code is compiled in the job's own package,
// which can't inline this one's helpers.
type batch struct {
	keys [batchSize]pendingKey
	// waiting counts the keys, and hashed those whose hash is set.
	waiting, hashed int
	// staged holds the long keys. It is at most half full between calls.
	staged []byte
	// bypass is how many more keys go to pass instead. The batch is empty meanwhile.
	bypass int

	// These locate a key's first slot: a hash shifted by shift is its number.
	firstSlot unsafe.Pointer
	slotBytes uint64
	shift     uint
	salt      uint64

	full func()
	pass func(key []byte)
}

type pendingKey struct {
	packedKey
	hash uint64
}

func (b *batch) add(key []byte) {
	if b.bypass > 0 || !canLoadWide(key) {
		b.addUnusual(key)
		return
	}
	b.keys[uint8(b.waiting)].packedKey = loadWide(key)
	if b.waiting++; b.waiting%groupSize == 0 {
		b.endGroup()
	}
}

func (b *batch) endGroup() {
	if b.fetchSlots(); b.waiting == batchSize {
		b.full()
	}
}

// fetchSlots hashes the keys of the current group, and starts to fetch their first slots.
func (b *batch) fetchSlots() {
	var starts [groupSize]unsafe.Pointer
	keys := b.keys[b.hashed:b.waiting]
	first, slotBytes, shift, salt := b.firstSlot, b.slotBytes, b.shift&63, b.salt
	for i := range keys {
		hash := keys[i].packedKey.hash(salt)
		keys[i].hash, starts[i] = hash, unsafe.Add(first, hash>>shift*slotBytes)
	}
	memory.PrefetchEach(starts[:len(keys)], uintptr(slotBytes-1))
	b.hashed = b.waiting
}

func (b *batch) addUnusual(key []byte) {
	var packed packedKey
	switch {
	case b.bypass > 0:
		b.bypass--
		fallthrough
	case len(key) > cap(b.staged)/2:
		b.pass(key)
		return
	case len(key) <= maxShortBytes:
		packed = shortKey(key)
	default:
		// Sum itself picks reducers, so the keys of one part would crowd into a few slots.
		packed = longKey(keyhash.Pair(keyhash.Sum(key)^b.salt, 0), stagedTag, len(b.staged), len(key))
		b.staged = append(b.staged, key...)
	}
	b.keys[b.waiting].packedKey = packed
	if b.waiting++; len(b.staged) > cap(b.staged)/2 {
		b.full()
	} else if b.waiting%groupSize == 0 {
		b.endGroup()
	}
}

// Add takes a pair. It doesn't keep key.
func (t *Table[V]) Add(key []byte, value V) {
	t.values[uint8(t.waiting)] = value
	t.add(key)
}

// drain moves the batch into the table.
func (t *Table[V]) drain() {
	if t.fetchSlots(); len(t.staged) > 0 && len(t.longKeys) > 0 {
		t.fetchLongKeys()
	}
	for i := 0; i < t.waiting; i++ {
		from := i
		i = t.mergeHits(i)
		if t.added += i - from; i < t.waiting {
			t.added++
			t.insert(&t.keys[i], t.values[i])
		}
	}
	t.waiting, t.hashed, t.staged = 0, 0, t.staged[:0]
	if t.bypass > 0 && t.count > 0 {
		// What came after the overflow must go out before the pairs that will pass.
		t.empty()
		clear(t.slots)
	}
}

// mergeHits merges the pairs from i on until one's key is not short and in its
// first slot, and returns that one's index.
func (t *Table[V]) mergeHits(i int) int {
	for ; i < t.waiting; i++ {
		key := &t.keys[uint8(i)]
		s := &t.slots[key.hash>>(t.shift&63)]
		if (s.key.low^key.low)|(s.key.high^key.high) != 0 {
			break
		}
		if t.merge != nil {
			s.value = t.merge(s.value, t.values[uint8(i)])
		}
	}
	return i
}

// fetchLongKeys starts to fetch the long keys in the batch's first slots.
func (t *Table[V]) fetchLongKeys() {
	for i := range t.waiting {
		high := t.slots[t.keys[i].hash>>(t.shift&63)].key.high
		key := unsafe.Pointer(&t.longKeys[uint32(high)&uint32(int64(high)>>63)]) // At 0 for a short key.
		memory.Prefetch(key, unsafe.Add(key, maxShortBytes))
	}
}
