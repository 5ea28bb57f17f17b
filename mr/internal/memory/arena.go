// Package memory holds the engine's buffers outside the Go heap.
//
// A process maps its budget once and every task carves its buffers from that
// one region, so resident memory can't pass it, pages are faulted in only once,
// and the garbage collector paces itself by the job's own data. Nothing stored
// here may hold a Go pointer.
package memory

import (
	"fmt"
	"sync"
	"syscall"
	"unsafe"
)

// CacheLineBytes is the unit in which processors fetch memory, and the alignment of buffers.
const CacheLineBytes = 64

// Arena hands out a region's bytes until Reset. It is safe for concurrent use.
type Arena struct {
	mu     sync.Mutex
	region []byte
	used   int
	beyond [][]byte
}

// NewArena reserves size bytes. Pages cost nothing until they are touched.
func NewArena(size int) *Arena {
	region := mapPages(size)
	adviseHugePages(region)
	return &Arena{region: region}
}

// Size is the number of bytes that Take can hand out in all.
func (a *Arena) Size() int { return len(a.region) }

// Take returns size bytes with arbitrary content, beyond the budget if they
// don't fit in it.
func (a *Arena) Take(size int) []byte {
	a.mu.Lock()
	start := (a.used + CacheLineBytes - 1) &^ (CacheLineBytes - 1)
	fits := start+size <= len(a.region)
	if fits {
		a.used = start + size
	}
	a.mu.Unlock()
	if !fits {
		return a.TakeBeyond(size)
	}
	return a.region[start : start+size : start+size]
}

// TakeBeyond returns size bytes that don't count toward the budget. It is for a
// single record that outgrows its buffer.
func (a *Arena) TakeBeyond(size int) []byte {
	pages := mapPages(size)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.beyond = append(a.beyond, pages)
	return pages
}

// Reset takes back everything handed out.
func (a *Arena) Reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, pages := range a.beyond {
		_ = syscall.Munmap(pages) // Fails only for a range that was never mapped.
	}
	a.used, a.beyond = 0, nil
}

// Close gives the region back to the system.
func (a *Arena) Close() {
	a.beyond, a.region = append(a.beyond, a.region), nil
	a.Reset()
}

// mapPages panics on failure, as any other allocation does.
func mapPages(size int) []byte {
	pages, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
	if err != nil {
		panic(fmt.Sprintf("can't reserve %d bytes of memory: %v; lower --memory", size, err))
	}
	return pages
}

// As views bytes, which are aligned for T, as values of a type without pointers.
func As[T any](bytes []byte) []T {
	count := len(bytes) / int(unsafe.Sizeof(*new(T)))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&bytes[0])), count)
}
