package exchange

import (
	"os"
	"sync"

	"github.com/raftmr/raftmr/internal/shuffle"
)

const (
	// pageBytes aligns the address, offset and length of a read that bypasses the cache.
	pageBytes = 4096
	// uncachedBytes takes a usual extent in one read. Go starts so large an object on a page.
	uncachedBytes = 512 << 10
)

var uncachedBuffers = sync.Pool{New: func() any { return new([uncachedBytes]byte) }}

// readUncached gives use the pieces of an extent, from a file that bypasses the cache.
func readUncached(file *os.File, e shuffle.Extent, use func([]byte) error) error {
	buffer := uncachedBuffers.Get().(*[uncachedBytes]byte)
	defer uncachedBuffers.Put(buffer)
	for at, end := e.Offset, e.Offset+e.Length; at < end; {
		from := at &^ (pageBytes - 1)
		wanted := min(end-from, uncachedBytes)
		// The last page may be short, and only an error within the extent counts.
		n, err := file.ReadAt(buffer[:(wanted+pageBytes-1)&^(pageBytes-1)], from)
		if int64(n) < wanted {
			return err
		}
		if err := use(buffer[at-from : wanted]); err != nil {
			return err
		}
		at = from + wanted
	}
	return nil
}
