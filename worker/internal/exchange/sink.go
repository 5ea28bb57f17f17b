package exchange

import (
	"io"
	"os"

	"github.com/raftmr/raftmr/internal/shuffle"
)

// spliceBytes is the size from which an extent is worth a system call of its own.
const spliceBytes = 32 << 10

// sink is a buffered writer that reads straight into its buffer, and keeps a
// failure to write apart from a failure to read.
type sink struct {
	write func([]byte) error
	// splice, if set, moves as much of an extent as it can without copying.
	splice func(*os.File, shuffle.Extent) int64
	buf    []byte
	// err is the first failure to write.
	err error
}

func newSink(write func([]byte) error) *sink {
	return &sink{write: write, buf: buffers.Get().(*[bufferBytes]byte)[:0]}
}

func (s *sink) release() { buffers.Put((*[bufferBytes]byte)(s.buf[:bufferBytes])) }

func (s *sink) flush() error {
	if len(s.buf) > 0 && s.err == nil {
		s.err = s.write(s.buf)
	}
	s.buf = s.buf[:0]
	return s.err
}

// header adds a few bytes. A failure shows in the next flush.
func (s *sink) header(b []byte) {
	if len(s.buf)+len(b) > bufferBytes {
		_ = s.flush()
	}
	s.buf = append(s.buf, b...)
}

func (s *sink) copy(r io.Reader, length int64) error {
	for length > 0 {
		if len(s.buf) == bufferBytes && s.flush() != nil {
			return s.err
		}
		n, err := io.ReadFull(r, s.buf[len(s.buf):min(int64(len(s.buf))+length, bufferBytes)])
		if err != nil {
			return err
		}
		s.buf = s.buf[:len(s.buf)+n]
		length -= int64(n)
	}
	return s.err
}

func (s *sink) copyPart(p part) error {
	copyExtent := s.copyExtent
	if p.uncached {
		copyExtent = s.copyUncached
	}
	return p.index.Each(func(e shuffle.Extent) error { return copyExtent(p.file, e) })
}

func (s *sink) copyUncached(file *os.File, e shuffle.Extent) error {
	return readUncached(file, e, func(data []byte) error {
		if s.flush() == nil {
			s.err = s.write(data)
		}
		return s.err
	})
}

func (s *sink) copyExtent(file *os.File, e shuffle.Extent) error {
	var moved int64
	if s.splice != nil && e.Length >= spliceBytes && s.flush() == nil {
		moved = s.splice(file, e)
	}
	rest := e.Length - moved
	return s.copy(io.NewSectionReader(file, e.Offset+moved, rest), rest)
}
