package exchange

import (
	"bytes"
	"math"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/raftmr/raftmr/internal/id"
)

// largeOutputs gives each of two hosts a map whose partition 0 is in extents of awkward sizes.
func largeOutputs(t *testing.T) *rig {
	r := newRig(t, 2, time.Minute)
	var blocks []block
	for _, size := range []int{1, pageBytes - 8, 300_000, uncachedBytes - 8, 3*uncachedBytes + 1} {
		blocks = append(blocks, block{0, size}, block{1, 7})
	}
	for host := range r.shelves {
		r.addMap(host, 2, slices.Repeat(blocks, 4)...)
	}
	file, err := open(r.shelves[0].path(1), syscall.O_RDONLY)
	r.check(err)
	defer file.Close()
	if writeOut(file) != nil || !readsUncached(file) {
		t.Skip("files in the temporary folder can't leave the page cache")
	}
	return r
}

// cachedShareOf returns how much of a map's output is in the page cache.
func (r *rig) cachedShareOf(host int) float64 {
	file, err := os.Open(r.shelves[host].path(id.Attempt(host + 1)))
	r.check(err)
	defer file.Close()
	info, err := file.Stat()
	r.check(err)
	pages, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	r.check(err)
	defer func() { r.check(unix.Munmap(pages)) }()
	cached := make([]byte, (len(pages)-1)/os.Getpagesize()+1)
	if _, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&pages[0])), uintptr(len(pages)), uintptr(unsafe.Pointer(&cached[0]))); errno != 0 {
		r.Fatal(errno)
	}
	return float64(bytes.Count(cached, []byte{1})) / float64(len(cached))
}

func TestEvictedOutputIsServedWholeAndStaysOutOfTheCache(t *testing.T) {
	r := largeOutputs(t)
	for host, shelf := range r.shelves {
		(&Evictor{shelf: shelf}).evict(id.Attempt(host+1), minEvictedBytes)
	}
	// Partition 1 is small, and is read through the cache.
	for partition := range 2 {
		if got, err := r.fetch(partition); err != nil || !bytes.Equal(got, r.want[partition]) {
			t.Fatalf("partition %d: got %d bytes and %v, want %d", partition, len(got), err, len(r.want[partition]))
		}
		if local, remote := r.cachedShareOf(0), r.cachedShareOf(1); partition == 0 && max(local, remote) > 0.5 {
			t.Errorf("%.2f and %.2f of the files are in the cache", local, remote)
		}
	}
}

func TestOnlyOutputPastItsShareOnAFastDiskIsEvicted(t *testing.T) {
	r := largeOutputs(t)
	shelf := r.shelves[0]
	evicted := func() bool {
		info, err := os.Stat(shelf.path(1))
		r.check(err)
		return info.Mode() == evictedMode
	}
	(&Evictor{shelf: shelf, bytesPerSecond: math.MaxFloat32}).evict(1, minEvictedBytes)
	if evicted() {
		t.Error("a file was evicted from a slow disk")
	}
	e := &Evictor{shelf: shelf, cachedBytes: 3 * minEvictedBytes}
	for i, c := range []struct {
		size int64
		want bool
	}{{3 * minEvictedBytes, false}, {minEvictedBytes - 1, false}, {minEvictedBytes, true}} {
		if got := e.count(c.size); got != c.want {
			t.Errorf("file %d is to be evicted: %v", i, got)
		}
	}
}
