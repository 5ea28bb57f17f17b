package partition

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/raftmr/raftmr/mr/internal/keyhash"
)

// Hash spreads keys evenly over n partitions.
func Hash(key []byte, n int) int {
	partition, _ := bits.Mul64(keyhash.Sum(key), uint64(n))
	return int(partition)
}

// Fields returns the first n tab-separated fields of key.
func Fields(key []byte, n int) []byte {
	end := -1
	for range n {
		tab := bytes.IndexByte(key[end+1:], '\t')
		if tab < 0 {
			return key
		}
		end += 1 + tab
	}
	return key[:end]
}

// Ranges gives each partition a range of keys.
type Ranges struct {
	boundaries [][]byte
	// shared starts every boundary, and prefixes are the 8 bytes after it.
	shared   []byte
	prefixes []uint64
}

// NewRanges takes the first keys of partitions 1 onward, in order.
func NewRanges(boundaries [][]byte) *Ranges {
	r := &Ranges{boundaries: boundaries}
	if len(boundaries) > 0 {
		r.shared = boundaries[0]
		for !bytes.HasPrefix(boundaries[len(boundaries)-1], r.shared) {
			r.shared = r.shared[:len(r.shared)-1]
		}
	}
	for _, boundary := range boundaries {
		r.prefixes = append(r.prefixes, prefix(boundary[len(r.shared):]))
	}
	return r
}

func prefix(key []byte) uint64 {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key)
	}
	var padded [8]byte
	copy(padded[:], key)
	return binary.BigEndian.Uint64(padded[:])
}

// Find returns the number of boundaries that are not after key.
func (r *Ranges) Find(key []byte) int {
	if len(r.prefixes) == 0 || len(r.shared) > 0 && !bytes.HasPrefix(key, r.shared) {
		if bytes.Compare(key, r.shared) < 0 {
			return 0
		}
		return len(r.prefixes)
	}
	// The search has no branch on the keys, which no processor could predict.
	target, prefixes := prefix(key[len(r.shared):]), r.prefixes
	at := 0
	for n := len(prefixes); n > 1; n -= n / 2 {
		_, less := bits.Sub64(prefixes[at+n/2-1], target, 0)
		at += n / 2 & -int(less)
	}
	_, less := bits.Sub64(prefixes[at], target, 0)
	at += int(less)
	if at == len(prefixes) || prefixes[at] != target {
		return at
	}
	tied, _ := slices.BinarySearchFunc(r.boundaries[at:], key, func(boundary, key []byte) int {
		return 2*bytes.Compare(boundary, key) - 1
	})
	return at + tied
}
