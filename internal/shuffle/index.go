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

// Partition returns where a partition's blocks are, in order, after checking
// that the file is the one with this digest. It reads only that partition's
// part of the index, and doesn't move the file's position.
func Partition(f *os.File, digest []byte, partition int) ([]Extent, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	footerAt := info.Size() - footerBytes
	footer, err := readRange(f, footerAt, footerBytes, info.Size())
	if err != nil {
		return nil, err
	}
	if !bytes.HasSuffix(footer, []byte(magic)) {
		return nil, fmt.Errorf("%w: not a map's output in this format", ErrDamaged)
	}
	if !bytes.Equal(footer[:sha256.Size], digest) {
		return nil, fmt.Errorf("%w: the file has another digest", ErrDamaged)
	}
	total, partitions := int64(le.Uint32(footer[sha256.Size:])), int64(le.Uint32(footer[sha256.Size+4:]))
	if partition < 0 || int64(partition) >= partitions {
		return nil, fmt.Errorf("%w: no partition %d among %d", ErrDamaged, partition, partitions)
	}
	directoryAt := footerAt - partitions*entryBytes
	entry, err := readRange(f, directoryAt+int64(partition)*entryBytes, entryBytes, footerAt)
	if err != nil {
		return nil, err
	}
	first, count := int64(le.Uint32(entry)), int64(le.Uint32(entry[4:]))
	list, err := readRange(f, directoryAt-(total-first)*extentBytes, count*extentBytes, directoryAt)
	if err != nil {
		return nil, err
	}
	if entrySum(partition, entry[:8], list) != le.Uint32(entry[8:]) {
		return nil, fmt.Errorf("%w: the index fails its checksum", ErrDamaged)
	}
	extents := make([]Extent, count)
	for i := range extents {
		extents[i] = Extent{int64(le.Uint64(list[i*extentBytes:])), int64(le.Uint64(list[i*extentBytes+8:]))}
	}
	return extents, nil
}

// entrySum covers the partition's number too, so that no entry passes for another.
func entrySum(partition int, entry, list []byte) uint32 {
	return crc32.Update(crc32.Update(^uint32(partition), crc32.IEEETable, entry), crc32.IEEETable, list)
}

// readRange reads a range that must lie before limit.
func readRange(f *os.File, offset, length, limit int64) ([]byte, error) {
	if offset < 0 || offset+length > limit {
		return nil, fmt.Errorf("%w: the index points outside the file", ErrDamaged)
	}
	data := make([]byte, length)
	return data, readFull(io.NewSectionReader(f, offset, length), data)
}
