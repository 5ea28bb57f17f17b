package shuffle

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/raftmr/raftmr/internal/id"
)

const frameHeaderBytes = 12

// AppendFrameHeader adds the header that goes before length bytes of map m's
// extents in a reducer's stream.
func AppendFrameHeader(dst []byte, m id.Task, length int64) []byte {
	return le.AppendUint64(le.AppendUint32(dst, uint32(m)), uint64(length))
}

// Reader reads the blocks of a reducer's stream. An error that wraps ErrDamaged
// is the fault of Map's output; any other is the stream's own.
type Reader struct {
	BlockReader
	// Map is the task whose output is being read.
	Map id.Task
}

// NewReader reads a stream of frames.
func NewReader(stream io.Reader) *Reader {
	// The buffer gathers tiny frames. It is small so that large payloads bypass it.
	return &Reader{BlockReader: NewBlockReader(bufio.NewReaderSize(stream, 8<<10), 0)}
}

// Next returns the size of the next payload, or io.EOF after the last frame.
func (r *Reader) Next() (int, error) {
	for r.remaining == 0 {
		var header [frameHeaderBytes]byte
		if _, err := io.ReadFull(r.source, header[:]); errors.Is(err, io.EOF) {
			return 0, io.EOF
		} else if err != nil {
			return 0, fmt.Errorf("reading a frame's header: %w", err)
		}
		r.Map, r.remaining = id.Task(le.Uint32(header[:])), int64(le.Uint64(header[4:]))
	}
	return r.BlockReader.Next()
}
