// Package partition divides a task's pairs among the partitions of its output.
//
// Nothing is sorted here. Each partition fills a small buffer and writes it as
// a block, so pairs keep their order and memory doesn't grow with the input.
package partition

import (
	"errors"
	"os"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine/memory"
	"github.com/raftmr/raftmr/internal/shuffle"
)

// maxBlockBytes lets the buffers of 64 partitions stay in the processor's cache, and is
// still enough to hide the system call that a reader makes for each block.
const maxBlockBytes = 64 << 10

// Buffers writes one task's output. After an error it drops what it is given.
type Buffers struct {
	blocks [][]byte
	create func() (*os.File, error)
	file   *os.File
	writer *shuffle.Writer
	err    error
}

// NewBuffers takes up to size bytes of arena. It calls create when there is
// something to write.
func NewBuffers(arena *memory.Arena, size, partitions int, create func() (*os.File, error)) *Buffers {
	blockBytes := min(size/partitions, maxBlockBytes)
	space := arena.Take(blockBytes * partitions)
	b := &Buffers{blocks: make([][]byte, partitions), create: create}
	for i := range b.blocks {
		b.blocks[i] = space[i*blockBytes:][:0:blockBytes]
	}
	return b
}

// Add copies a pair to the end of a partition, and returns any error so far.
func (b *Buffers) Add(partition int, key, value []byte) error {
	block := &b.blocks[partition]
	if size := len(key) + len(value) + shuffle.PairOverheadBytes; size > cap(*block)-len(*block) {
		b.flush(partition)
		if size > cap(*block) {
			b.write(partition, shuffle.PairPieces(key, value)...)
			return b.err
		}
	}
	*block = shuffle.AppendPair(*block, key, value)
	prefetchEnd(*block)
	return b.err
}

// prefetchEnd fetches the memory into which a block will grow. The processor
// can't follow so many streams of writes by itself.
func prefetchEnd(block []byte) {
	if next := block[len(block):cap(block)]; len(next) > 2*memory.CacheLineBytes {
		memory.Prefetch(unsafe.Pointer(&next[memory.CacheLineBytes]), unsafe.Pointer(&next[2*memory.CacheLineBytes]))
	}
}

func (b *Buffers) flush(partition int) {
	if block := b.blocks[partition]; len(block) > 0 {
		b.write(partition, block)
		b.blocks[partition] = block[:0]
	}
}

func (b *Buffers) write(partition int, pieces ...[]byte) {
	if b.writer == nil && b.err == nil {
		if b.file, b.err = b.create(); b.err == nil {
			b.writer = shuffle.NewWriter(b.file, len(b.blocks))
		}
	}
	if b.err == nil {
		b.err = b.writer.WriteBlock(partition, pieces...)
	}
}

// Finish completes the file and returns its digest, which is nil if there were no pairs.
func (b *Buffers) Finish() ([]byte, error) {
	for partition := range b.blocks {
		b.flush(partition)
	}
	if b.writer == nil || b.err != nil {
		return nil, b.err
	}
	digest, err := b.writer.Finish()
	return digest, errors.Join(err, b.file.Close())
}

// Close closes the file, whether or not it is finished.
func (b *Buffers) Close() {
	if b.file != nil {
		b.file.Close()
	}
}
