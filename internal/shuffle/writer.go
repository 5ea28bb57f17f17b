package shuffle

import (
	"bufio"
	"crypto/sha256"
	"hash"
	"hash/crc32"
	"io"
	"sync"
)

// writeBytes is the size and so the alignment of a file's writes, which lets the
// kernel keep it in large pages: those cost far less to fill, read and free.
const writeBytes = 256 << 10

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, writeBytes) }}

// Writer writes one map's output file.
type Writer struct {
	out     *bufio.Writer
	offset  int64
	extents [][]Extent
	digest  hash.Hash
}

// NewWriter starts a file with the given number of partitions.
func NewWriter(file io.Writer, partitions int) *Writer {
	out := writeBuffers.Get().(*bufio.Writer)
	out.Reset(file)
	return &Writer{out: out, extents: make([][]Extent, partitions), digest: sha256.New()}
}

// WriteBlock adds a block, whose payload is pieces, to the end of a partition.
func (w *Writer) WriteBlock(partition int, pieces ...[]byte) error {
	header, err := WriteBlock(w.out, pieces...)
	if err != nil {
		return err
	}
	// Two CRCs with coprime polynomials are one of 64 bits, at hardware speed.
	var second uint32
	for _, piece := range pieces {
		second = crc32.Update(second, crc32.MakeTable(crc32.Castagnoli), piece)
	}
	w.digest.Write(le.AppendUint32(le.AppendUint32(header[:], second), uint32(partition)))

	length := BlockHeaderBytes + int64(le.Uint32(header[:]))
	extents := w.extents[partition]
	if last := len(extents) - 1; last >= 0 && extents[last].Offset+extents[last].Length == w.offset {
		extents[last].Length += length
	} else {
		w.extents[partition] = append(extents, Extent{w.offset, length})
	}
	w.offset += length
	return nil
}

// Finish writes the index and returns the file's digest. It is the last call.
func (w *Writer) Finish() ([]byte, error) {
	defer writeBuffers.Put(w.out)
	digest := w.digest.Sum(nil)
	var directory, list []byte
	var total uint32
	for partition, extents := range w.extents {
		list = list[:0]
		for _, extent := range extents {
			list = le.AppendUint64(le.AppendUint64(list, uint64(extent.Offset)), uint64(extent.Length))
		}
		if _, err := w.out.Write(list); err != nil {
			return nil, err
		}
		directory = le.AppendUint32(le.AppendUint32(directory, total), uint32(len(extents)))
		directory = le.AppendUint32(directory, entrySum(partition, directory[len(directory)-8:], list))
		total += uint32(len(extents))
	}
	tail := le.AppendUint32(le.AppendUint32(append(directory, digest...), total), uint32(len(w.extents)))
	if _, err := w.out.Write(append(tail, magic...)); err != nil {
		return nil, err
	}
	return digest, w.out.Flush()
}
