package exchange

import (
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/shuffle"
)

const (
	// cachedShare of the machine's memory is for one job's map output.
	cachedShare = 32
	// minEvictedBytes is the size from which a file is worth a wait for the disk.
	minEvictedBytes = 8 << 20
	// slotBytesPerSecond is the rate at which a disk keeps a reducer busy.
	slotBytesPerSecond = 256 << 20

	// evictedMode marks a file whose readers should leave it out of the cache.
	evictedMode fs.FileMode = 0o400
)

// Evictor keeps a large job's map output from filling the page cache.
//
// The kernel would write most of it to disk anyway. Dropping each file once it
// is there lets the next use the same pages, which is cheaper than taking fresh
// ones and spares the input. Reducers must then read it back, so it is done only
// on a disk that proves fast enough to feed every slot.
type Evictor struct {
	shelf          Shelf
	cachedBytes    int64
	bytesPerSecond float64
	shelved        atomic.Int64

	// mu lets one file be written at a time, so that its time is the disk's.
	mu      sync.Mutex
	written int64
	took    time.Duration
}

// NewEvictor returns the evictor of one job's shelf.
func NewEvictor(shelf Shelf, slots int) *Evictor {
	return &Evictor{shelf: shelf, cachedBytes: machineBytes() / cachedShare, bytesPerSecond: float64(slots) * slotBytesPerSecond}
}

// Add takes note of a map's finished output, and doesn't wait.
func (e *Evictor) Add(attempt id.Attempt) {
	if info, err := os.Stat(e.shelf.path(attempt)); err == nil && e.count(info.Size()) {
		go e.evict(attempt, info.Size())
	}
}

// count adds a file to the job's total, and reports whether it should leave the cache.
func (e *Evictor) count(size int64) bool {
	return e.shelved.Add(size) > e.cachedBytes && size >= minEvictedBytes
}

// evict drops its errors, since at worst the file stays in the cache.
func (e *Evictor) evict(attempt id.Attempt, size int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.diskIsFast() {
		return
	}
	file, err := open(e.shelf.path(attempt), syscall.O_RDONLY)
	if err != nil {
		return
	}
	defer file.Close()
	began := time.Now()
	err = writeOut(file)
	e.written, e.took = e.written+size, e.took+time.Since(began)
	if err == nil && e.diskIsFast() && readsUncached(file) && file.Chmod(evictedMode) == nil {
		dropPages(file)
	}
}

// readsUncached tries it, as file systems differ in whether and how they allow it.
func readsUncached(file *os.File) bool {
	return bypassCache(file) == nil && readUncached(file, shuffle.Extent{Offset: pageBytes, Length: 1}, func([]byte) error { return nil }) == nil
}

func (e *Evictor) diskIsFast() bool { return float64(e.written) >= e.bytesPerSecond*e.took.Seconds() }
