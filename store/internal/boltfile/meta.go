package boltfile

import (
	"errors"
	"hash/fnv"
	"io"
	"math"
)

// The first two pages each describe a transaction, and commits overwrite them in turn.
const (
	metaPages = 2
	metaSize  = 64 // after the page's header; the last 8 bytes are a checksum

	magic      = 0xED0CDAED
	version    = 2
	noFreelist = math.MaxUint64

	// The bounds within which bbolt looks for the second meta page.
	minPageSize = 1 << 10
	maxPageSize = 1 << 24
)

// Meta says which transaction bbolt would open.
type Meta struct {
	// Transaction is its number, which rises by one with each commit.
	Transaction uint64
	// OtherInvalid reports that the other meta page fails its checksum. That
	// page may have described a later transaction, which bbolt silently drops.
	OtherInvalid bool
	// OtherFlipped reports that the other page is exactly one bit away from
	// describing a later transaction. An interrupted write can look like that
	// only if the disk stopped within the last bytes of the checksum.
	OtherFlipped bool

	pageSize, root, pages, freelist uint64
}

type rawMeta [metaSize]byte

func (m rawMeta) parse() (_ Meta, valid bool) {
	sum := fnv.New64a()
	_, _ = sum.Write(m[:56]) // a hash never fails
	meta := Meta{
		pageSize: uint64(order.Uint32(m[8:])), root: order.Uint64(m[16:]), freelist: order.Uint64(m[32:]),
		pages: order.Uint64(m[40:]), Transaction: order.Uint64(m[48:]),
	}
	return meta, order.Uint32(m[:]) == magic && order.Uint32(m[4:]) == version && order.Uint64(m[56:]) == sum.Sum64() &&
		meta.pageSize >= minPageSize && meta.pageSize <= maxPageSize
}

// oneBitFromLater reports whether flipping one bit makes m describe a
// transaction after the given one.
func (m rawMeta) oneBitFromLater(transaction uint64) bool {
	for bit := range 8 * metaSize {
		flipped := m
		flipped[bit/8] ^= 1 << (bit % 8)
		if meta, valid := flipped.parse(); valid && meta.Transaction > transaction {
			return true
		}
	}
	return false
}

// readRawMeta gives zeros for whatever lies past the end of the file.
func readRawMeta(r io.ReaderAt, pageOffset uint64) (m rawMeta, err error) {
	if _, err = r.ReadAt(m[:], int64(pageOffset+pageHeaderSize)); errors.Is(err, io.EOF) {
		err = nil
	}
	return m, err
}

func readMeta(r io.ReaderAt) (Meta, error) {
	chosen, err := readRawMeta(r, 0)
	if err != nil {
		return Meta{}, err
	}
	other := chosen
	meta, valid := chosen.parse()
	if valid {
		other, err = readRawMeta(r, meta.pageSize)
	}
	// Without the first page, the page size is unknown, and so is the place of the second.
	for size := uint64(minPageSize); !valid && err == nil && size <= maxPageSize; size *= 2 {
		chosen, err = readRawMeta(r, size)
		meta, valid = chosen.parse()
	}
	if err != nil {
		return Meta{}, err
	}
	if !valid {
		return Meta{}, malformed("neither meta page is valid")
	}
	if second, valid := other.parse(); !valid {
		meta.OtherInvalid, meta.OtherFlipped = true, other.oneBitFromLater(meta.Transaction)
	} else if second.Transaction > meta.Transaction {
		meta = second
	}
	if meta.freelist != noFreelist {
		return Meta{}, malformed("the meta page names a list of free pages")
	}
	return meta, nil
}
