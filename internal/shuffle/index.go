package shuffle

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

const (
	// magic ends a file. Its last byte is the format's version.
	magic       = "raftmrS\x01"
	extentBytes = 16
	entryBytes  = 12
	footerBytes = sha256.Size + 8 + int64(len(magic))
)

// Extent is a range of a file that holds whole blocks of one partition.
type Extent struct{ Offset, Length int64 }

func decodeExtent(encoded []byte) Extent {
	return Extent{int64(le.Uint64(encoded)), int64(le.Uint64(encoded[8:]))}
}

// MaxHeldExtents is the most extents that a Part keeps in memory. It reads a
// longer list from the file again, that many at a time.
const MaxHeldExtents = 4096

// Part is one partition of a file. The zero value is an empty one.
type Part struct {
	// Extents counts its extents, and Length sums their lengths.
	Extents, Length int64

	file *os.File
	// listAt is the offset of its encoded extents, and held is all of them or nil.
	listAt int64
	held   []byte
}

// Each calls use for each extent in order, and stops at an error.
func (p Part) Each(use func(Extent) error) error {
	return p.eachPiece(func(list []byte) error {
		for at := 0; at < len(list); at += extentBytes {
			if err := use(decodeExtent(list[at:])); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachPiece calls use with the encoded extents, up to MaxHeldExtents at a time.
func (p Part) eachPiece(use func(list []byte) error) error {
	if p.held != nil {
		return use(p.held)
	}
	buffer := make([]byte, min(p.Extents, MaxHeldExtents)*extentBytes)
	for done := int64(0); done < p.Extents; done += MaxHeldExtents {
		list := buffer[:min(p.Extents-done, MaxHeldExtents)*extentBytes]
		if err := readFull(io.NewSectionReader(p.file, p.listAt+done*extentBytes, int64(len(list))), list); err != nil {
			return err
		}
		if err := use(list); err != nil {
			return err
		}
	}
	return nil
}

// Partition returns where a partition's blocks are, in order, after checking
// that the file is the one with this digest. It reads only that partition's
// part of the index, and doesn't move the file's position.
func Partition(f *os.File, digest []byte, partition int) (Part, error) {
	info, err := f.Stat()
	if err != nil {
		return Part{}, err
	}
	footerAt := info.Size() - footerBytes
	footer, err := readRange(f, footerAt, footerBytes, info.Size())
	if err != nil {
		return Part{}, err
	}
	if !bytes.HasSuffix(footer, []byte(magic)) {
		return Part{}, fmt.Errorf("%w: not a map's output in this format", ErrDamaged)
	}
	if !bytes.Equal(footer[:sha256.Size], digest) {
		return Part{}, fmt.Errorf("%w: the file has another digest", ErrDamaged)
	}
	total, partitions := int64(le.Uint32(footer[sha256.Size:])), int64(le.Uint32(footer[sha256.Size+4:]))
	if partition < 0 || int64(partition) >= partitions {
		return Part{}, fmt.Errorf("%w: no partition %d among %d", ErrDamaged, partition, partitions)
	}
	directoryAt := footerAt - partitions*entryBytes
	entry, err := readRange(f, directoryAt+int64(partition)*entryBytes, entryBytes, footerAt)
	if err != nil {
		return Part{}, err
	}
	first, count := int64(le.Uint32(entry)), int64(le.Uint32(entry[4:]))
	p := Part{Extents: count, file: f, listAt: directoryAt - (total-first)*extentBytes}
	if p.listAt < 0 || first+count > total {
		return Part{}, errOutside
	}
	sum := startEntrySum(partition, entry[:8])
	err = p.eachPiece(func(list []byte) error {
		sum = crc32.Update(sum, crc32.IEEETable, list)
		for at := 0; at < len(list); at += extentBytes {
			p.Length += decodeExtent(list[at:]).Length
		}
		if count <= MaxHeldExtents {
			p.held = list
		}
		return nil
	})
	if err != nil {
		return Part{}, err
	}
	if sum != le.Uint32(entry[8:]) {
		return Part{}, fmt.Errorf("%w: the index fails its checksum", ErrDamaged)
	}
	return p, nil
}

// startEntrySum begins the checksum of a directory entry, which goes on over its
// extents. It covers the partition's number too, so that no entry passes for another.
func startEntrySum(partition int, entry []byte) uint32 {
	return crc32.Update(^uint32(partition), crc32.IEEETable, entry)
}

var errOutside = fmt.Errorf("%w: the index points outside the file", ErrDamaged)

// readRange reads a range that must lie before limit.
func readRange(f *os.File, offset, length, limit int64) ([]byte, error) {
	if offset < 0 || offset+length > limit {
		return nil, errOutside
	}
	data := make([]byte, length)
	return data, readFull(io.NewSectionReader(f, offset, length), data)
}
