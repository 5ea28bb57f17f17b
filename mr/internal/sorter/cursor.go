package sorter

import (
	"bytes"

	"github.com/raftmr/raftmr/internal/shuffle"
)

// lookAhead is how many pairs are fetched into the cache at a time.
const lookAhead = 32

// Cursor steps through sorted pairs.
type Cursor struct {
	// Key and Value are valid until the next call of Next.
	Key, Value []byte
	// NewKey is set on the first pair of each key.
	NewKey bool

	data    []byte
	entries []entry
	next    int
	touched byte // Keeps the compiler from dropping fetchAhead's loads.
	merge   *merge
}

// Next moves to the next pair. When it returns false, see Err.
func (c *Cursor) Next() bool {
	if c.next >= len(c.entries) {
		return c.merge != nil && c.merge.next(c)
	}
	if c.next%lookAhead == 0 {
		c.fetchAhead()
	}
	e := c.entries[c.next]
	keyEnd := int(e.keyOffset + e.keyBytes)
	key := c.data[e.keyOffset:keyEnd:keyEnd]
	start, end := shuffle.Field(c.data, keyEnd)
	c.NewKey = c.next == 0 || !bytes.Equal(key, c.Key)
	c.Key, c.Value = key, c.data[start:end:end]
	c.next++
	return true
}

// fetchAhead loads from the next pairs in a loop with no dependent steps, so
// that their cache misses overlap.
func (c *Cursor) fetchAhead() {
	data := c.data
	var touched byte
	for _, e := range c.entries[c.next:min(c.next+lookAhead, len(c.entries))] {
		touched ^= data[e.keyOffset] ^ data[e.keyOffset+e.keyBytes/2] ^ data[e.keyOffset+e.keyBytes]
	}
	c.touched = touched
}

// Err returns the error, in reading a scratch file, that ended the pairs early.
func (c *Cursor) Err() error {
	if c.merge == nil {
		return nil
	}
	return c.merge.err
}
