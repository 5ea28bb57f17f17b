package partition

import (
	"bytes"
	"math"
	"slices"

	"github.com/raftmr/raftmr/internal/engine/keyhash"
)

const (
	// sampleKeyBytes of a key are kept. Any prefix is a sound boundary.
	sampleKeyBytes = 1 << 10
	// sampleOverheadBytes is what a sampled key costs beyond its bytes.
	sampleOverheadBytes = 64
	// keysPerPartition makes parts even to within about a twentieth. No task can
	// start until the keys are sorted, so more would cost more time than they save.
	keysPerPartition = 512
	// minKeys take only a few milliseconds to sort.
	minKeys = 16 << 10
)

// Sampler finds boundaries that give partitions about equal numbers of bytes.
// When it is full it halves its rate, so it stays an even sample of all it saw.
type Sampler struct {
	samples     []sample
	size, limit int
	maxKeys     int
	seen        uint64
	// cutoff is the highest ticket that is kept.
	cutoff uint64
}

type sample struct {
	key    []byte
	weight int
	ticket uint64
}

// NewSampler keeps about size bytes of keys.
func NewSampler(size int) *Sampler {
	return &Sampler{limit: size, maxKeys: math.MaxInt, cutoff: ^uint64(0)}
}

// LimitTo makes the sampler keep no more keys than so many partitions need.
func (s *Sampler) LimitTo(partitions int) { s.maxKeys = max(partitions*keysPerPartition, minKeys) }

// Add offers the key of a pair of pairBytes.
func (s *Sampler) Add(key []byte, pairBytes int) {
	s.seen++
	ticket := keyhash.Pair(s.seen, 0)
	if ticket > s.cutoff {
		return
	}
	key = bytes.Clone(key[:min(len(key), sampleKeyBytes)])
	s.samples = append(s.samples, sample{key, pairBytes + sampleOverheadBytes, ticket})
	for s.size += len(key) + sampleOverheadBytes; s.size > s.limit || len(s.samples) > s.maxKeys; {
		s.cutoff /= 2
		s.samples = slices.DeleteFunc(s.samples, func(old sample) bool { return old.ticket > s.cutoff })
		s.size = 0
		for _, kept := range s.samples {
			s.size += len(kept.key) + sampleOverheadBytes
		}
	}
}

// Boundaries returns the first keys of partitions 1 onward; none if it saw no key.
func (s *Sampler) Boundaries(partitions int) [][]byte {
	slices.SortFunc(s.samples, func(a, b sample) int { return bytes.Compare(a.key, b.key) })
	total, before := 0, 0
	for _, sample := range s.samples {
		total += sample.weight
	}
	var boundaries [][]byte
	for _, sample := range s.samples {
		before += sample.weight
		for before*partitions > total*(len(boundaries)+1) {
			boundaries = append(boundaries, sample.key)
		}
	}
	return boundaries
}
