// Package direct writes a large file past the page cache.
//
// Output has to reach the disk before its task ends. Going through the cache would
// cost a copy and a fresh page for every 4 KiB, and would push out the stage
// output that later tasks have yet to read.
package direct

import (
	"cmp"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"
)

const (
	// chunkBytes is the size of the smallest write.
	chunkBytes = 2 << 20
	// alignment suits the addresses, offsets and lengths of any disk.
	alignment = 4096
	// MinSpaceBytes has room for a chunk to fill and one to write.
	MinSpaceBytes = 2*chunkBytes + alignment
)

// Writer writes chunks in the background while its caller fills the next.
type Writer struct {
	file       *os.File
	full, free chan []byte
	done       chan struct{}
	err        atomic.Pointer[error]
}

// Start takes over an empty file, and returns the first chunk to fill. If the
// file or the space doesn't suit, it returns nil and changes nothing.
func Start(file *os.File, space []byte) (*Writer, []byte) {
	if len(space) < MinSpaceBytes || !suits(file) || bypassCache(file, true) != nil {
		return nil, nil
	}
	space = space[-uintptr(unsafe.Pointer(&space[0]))%alignment:]
	chunks := len(space) / chunkBytes
	w := &Writer{file: file, full: make(chan []byte, chunks), free: make(chan []byte, chunks), done: make(chan struct{})}
	for i := range chunks {
		w.free <- space[i*chunkBytes:][:0:chunkBytes]
	}
	go w.writeChunks(space)
	return w, <-w.free
}

// writeChunks writes all the full chunks that are neighbours in one call, because a
// disk is faster with more to do at once. Chunks come back in the order of their space.
func (w *Writer) writeChunks(space []byte) {
	defer close(w.done)
	next, chunks := 0, cap(w.full)
	for range w.full {
		count := min(1+len(w.full), chunks-next)
		for range count - 1 {
			<-w.full
		}
		run := space[next*chunkBytes:][:count*chunkBytes]
		if w.failure() == nil {
			if _, err := w.file.Write(run); err != nil {
				w.err.Store(&err)
			}
		}
		for chunk := range slices.Chunk(run, chunkBytes) {
			w.free <- chunk[:0]
		}
		next = (next + count) % chunks
	}
}

func (w *Writer) failure() error {
	if err := w.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Swap takes a full chunk and returns an empty one, with the error of any earlier write.
func (w *Writer) Swap(chunk []byte) ([]byte, error) {
	w.full <- chunk
	return <-w.free, w.failure()
}

// Finish takes the last chunk, of any length, and waits until all is written.
// That chunk goes through the page cache. The task has nothing left to do while a
// disk writes it, whereas the worker syncs the file beside the next task.
func (w *Writer) Finish(chunk []byte) error {
	close(w.full)
	<-w.done
	if err := cmp.Or(w.failure(), bypassCache(w.file, false)); err != nil {
		return err
	}
	_, err := w.file.Write(chunk)
	return err
}
