package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/mr/internal/memory"
)

// overshootBytes is read past a segment's end, to finish its last record.
const overshootBytes = 4 << 10

var byteOrderMark = []byte("\xef\xbb\xbf")

// Opener returns a file's bytes from an offset to its end. What it returned
// before is not read again.
type Opener func(offset int64) (io.Reader, error)

// Error is a fault of the input, not of reading it.
type Error struct {
	Problem, Advice string
	Offset          int64
}

func (e *Error) Error() string { return e.Problem }

// Reader reads one segment after another, in blocks.
type Reader struct {
	format *Format
	header taskproto.Header
	arena  *memory.Arena
	// large replaces buffer while one record outgrows it.
	buffer, large []byte

	open    Opener
	segment taskproto.Segment
	state   state
	source  io.Reader
	// unread is at offset in the file. A record that starts at limit or later
	// is another segment's.
	unread        []byte
	offset, limit int64
	more          bool // The source has not ended.
	first         bool // Unread starts with the file's first record.
}

type state uint8

const (
	unopened state = iota
	inHeader
	inBody
)

// NewReader returns a reader whose blocks are at most bufferBytes long, unless
// one record is longer.
func NewReader(format *Format, header taskproto.Header, arena *memory.Arena, bufferBytes int) *Reader {
	return &Reader{format: format, header: header, arena: arena, buffer: arena.Take(bufferBytes)}
}

// Start moves to a segment.
func (r *Reader) Start(segment taskproto.Segment, open Opener) {
	r.segment, r.open, r.state = segment, open, unopened
}

// Next returns the segment's next block, which is valid until the next call, or io.EOF.
func (r *Reader) Next() (Block, error) {
	switch {
	case r.state == unopened && r.header == taskproto.HeaderRepeat && r.segment.Offset > 0:
		r.state = inHeader
		if err := r.enter(0, 1); err != nil {
			return Block{}, err
		}
		return r.nextBlock()
	case r.state != inBody:
		r.state = inBody
		limit := r.segment.Offset + r.segment.Length
		if r.segment.Whole {
			limit = math.MaxInt64
		}
		if err := r.enter(r.segment.Offset, limit); err != nil {
			return Block{}, err
		}
	}
	skip := r.first && r.header == taskproto.HeaderSkip
	block, err := r.nextBlock()
	if err != nil || !skip {
		return block, err
	}
	if _, next := block.Record(0); next < len(block.Data) {
		return block.Slice(next, len(block.Data)), nil
	}
	return r.nextBlock()
}

func (r *Reader) nextBlock() (Block, error) {
	if r.offset >= r.limit {
		return Block{}, io.EOF
	}
	size := r.wholeRecords()
	for size == 0 && r.more {
		if len(r.unread) >= r.largestWindow() {
			return Block{}, r.tooLong()
		}
		if err := r.fill(); err != nil {
			return Block{}, err
		}
		size = r.wholeRecords()
	}
	if size == 0 {
		return Block{}, io.EOF
	}
	block := newBlock(r.unread[:size], r.offset, r.format)
	if size > MaxBytes {
		if record, _ := block.Record(0); len(record) > MaxBytes {
			return Block{}, r.tooLong()
		}
	}
	if r.onlyCarriageReturns() {
		return Block{}, r.carriageReturnError()
	}
	r.discard(size)
	r.first = false
	return block, nil
}

// wholeRecords returns how many unread bytes are whole records of this segment.
func (r *Reader) wholeRecords() int {
	if owned := r.limit - r.offset; owned <= int64(len(r.unread)) {
		if size := r.format.startFrom(r.unread, int(owned), r.more); size >= 0 {
			return size
		}
	}
	if !r.more {
		return len(r.unread)
	}
	return r.format.lastStart(r.unread)
}

// largestWindow holds the largest record and its end, which may be a CRLF.
func (r *Reader) largestWindow() int { return MaxBytes + len(r.format.delimiter) + 1 }

// fill reads on. It at least doubles what is unread, so a long record is
// searched and moved in linear time.
func (r *Reader) fill() error {
	want := int(min(max(r.limit-r.offset, 0), int64(len(r.buffer))))
	want = min(want+overshootBytes, len(r.buffer))
	want = min(max(want, 2*len(r.unread)), r.largestWindow())
	window := r.buffer
	if want > len(window) {
		if r.large == nil {
			r.large = r.arena.TakeBeyond(r.largestWindow())
		}
		window = r.large
	}
	kept := copy(window, r.unread)
	n, err := io.ReadFull(r.source, window[kept:want])
	r.unread = window[:kept+n]
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		r.more = false
		return nil
	}
	return err
}

func (r *Reader) discard(size int) {
	r.unread = r.unread[size:]
	r.offset += int64(size)
}

// onlyCarriageReturns reports a file whose lines seem to end in CR alone.
func (r *Reader) onlyCarriageReturns() bool {
	return r.first && r.format.ending == lineFeed && bytes.IndexByte(r.unread, '\n') < 0 && bytes.IndexByte(r.unread, '\r') >= 0
}

func (r *Reader) carriageReturnError() error {
	return &Error{"the file has carriage returns but no line feed", `if they end its lines, pass --delimiter '\r'; if they are data, --delimiter '\n'`, r.offset}
}

func (r *Reader) tooLong() error {
	if r.onlyCarriageReturns() {
		return r.carriageReturnError()
	}
	return &Error{fmt.Sprintf("a record is longer than the limit of %d MiB", MaxBytes>>20), "if something else ends the records, name it with --delimiter", r.offset}
}
