package partition

import (
	"bytes"
	"math/bits"

	"github.com/raftmr/raftmr/internal/engine/keyhash"
)

// Hash spreads keys evenly over n partitions.
func Hash(key []byte, n int) int {
	partition, _ := bits.Mul64(keyhash.Sum(key), uint64(n))
	return int(partition)
}

// Integer spreads integer keys evenly over n partitions, whatever their pattern.
//
// If a power of two of tasks share the partitions, each task gets exactly one key
// from every run of that many. So a task can use its keys as indexes of an array.
func Integer(key int64, n int) int {
	return integerIn(key, runBits(n), n)
}

func runBits(n int) int { return bits.Len(uint(n - 1)) }

// integerIn takes the partition's highest bits from the key's lowest, shuffled by a hash of the key's run.
func integerIn(key int64, runBits, n int) int {
	return int((uint64(bits.Reverse16(uint16(key)))<<16 ^ keyhash.Pair(uint64(key>>(runBits&63)), 0)>>32) * uint64(n) >> 32)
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
