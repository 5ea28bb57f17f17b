package pipeline

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"os"

	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/pipeline/planner"
	"github.com/raftmr/raftmr/internal/shuffle"
	"github.com/raftmr/raftmr/internal/tempfile"
)

// matchesShare is the part of a task's memory in which its merge joins hold the
// values of their current keys: a sixteenth.
const matchesShare = 16

func (r *run) reserveMatches() {
	joins := r.operatorsThat(planner.MergeJoin)
	size := r.task.FreeBytes() / matchesShare / max(len(joins), 1)
	for _, o := range joins {
		o.space = r.task.Reserve(size)
	}
}

// mergeCursor finds keys, which come in order, in a stage input that is in order too.
type mergeCursor struct {
	in *engine.Pairs
	// The next pair is in row at of the columns, once ready has returned true.
	keys, values column.Bytes
	at           int
	// ended means that in has no more pairs.
	ended   bool
	matches valueList
	// passed, if set, gets each pair whose key was never sought.
	passed func(key, value []byte)
}

func newMergeCursor(o *operator, passed func(key, value []byte)) *mergeCursor {
	c := &mergeCursor{in: o.inputs()[0], passed: passed, matches: valueList{task: o.task, held: o.space[:0], long: o.task.NewBuffer()}}
	o.cleanups = append(o.cleanups, c.matches.close)
	return c
}

// ready reports whether there is a next pair.
func (c *mergeCursor) ready() bool { return c.at < c.keys.Len || c.refill() }

func (c *mergeCursor) refill() bool {
	if c.ended = c.ended || !c.in.NextAll(&c.keys, &c.values); c.ended {
		c.keys.Len = 0
	}
	c.at = 0
	return !c.ended
}

// seek returns the values of a key that is greater than the last. They are valid until the next call.
func (c *mergeCursor) seek(key []byte) *valueList {
	c.matches.reset()
	for ; c.ready(); c.at++ {
		switch order := bytes.Compare(c.keys.At(c.at), key); {
		case order > 0:
			return &c.matches
		case order == 0 && c.matches.count == 0 && c.at+1 < c.keys.Len && !bytes.Equal(c.keys.At(c.at+1), key):
			c.matches.count, c.matches.only = 1, c.values.At(c.at)
			c.at++
			return &c.matches
		case order == 0:
			c.matches.add(c.values.At(c.at))
		case c.passed != nil:
			c.passed(c.keys.At(c.at), c.values.At(c.at))
		}
	}
	return &c.matches
}

// finish passes the remaining pairs.
func (c *mergeCursor) finish() {
	for ; c.passed != nil && c.ready(); c.at++ {
		c.passed(c.keys.At(c.at), c.values.At(c.at))
	}
}

// valueList holds any number of values, and can be read many times. Those that
// don't fit in its memory go to a scratch file, so a hot key needs no more.
type valueList struct {
	task  *engine.Task
	count int
	// only, if set, is the single value, which has not been copied from the input. The rest is then unused.
	only []byte
	// held has the first values, each after its length.
	held []byte
	// The file has spilled more, each as a block, in fileBytes.
	spilled   int
	fileBytes int64
	file      *os.File
	writer    *bufio.Writer
	reader    *bufio.Reader
	long      *engine.Buffer
}

func (l *valueList) reset() {
	l.count, l.only, l.held, l.spilled, l.fileBytes = 0, nil, l.held[:0], 0, 0
}

func (l *valueList) add(value []byte) {
	l.count++
	if l.spilled == 0 && len(value)+binary.MaxVarintLen32 <= cap(l.held)-len(l.held) {
		l.held = append(binary.AppendUvarint(l.held, uint64(len(value))), value...)
	} else {
		l.check(l.spill(value))
	}
}

func (l *valueList) spill(value []byte) (err error) {
	const bufferBytes = 64 << 10
	if l.file == nil {
		if l.file, err = tempfile.Unlinked(l.task.Job().ScratchDir); err != nil {
			return err
		}
		l.writer, l.reader = bufio.NewWriterSize(nil, bufferBytes), bufio.NewReaderSize(nil, bufferBytes)
	}
	if l.spilled++; l.spilled == 1 {
		l.writer.Reset(io.NewOffsetWriter(l.file, 0))
	}
	l.fileBytes += int64(shuffle.BlockHeaderBytes + len(value) + 1)
	_, err = shuffle.WriteBlock(l.writer, value, []byte{0}) // A block must not be empty, though a value may be.
	return err
}

// each calls use with each value, in order.
func (l *valueList) each(use func(value []byte, last bool)) {
	left := l.count
	for at := 0; at < len(l.held); {
		start, end := shuffle.Field(l.held, at)
		at, left = end, left-1
		use(l.held[start:end], left == 0)
	}
	l.task.Progress()
	if l.spilled == 0 || !l.check(l.writer.Flush()) {
		return
	}
	l.reader.Reset(io.NewSectionReader(l.file, 0, l.fileBytes))
	for blocks := shuffle.NewBlockReader(l.reader, l.fileBytes); left > 0 && l.task.Err() == nil; left-- {
		size, err := blocks.Next()
		if l.check(err) && l.long.Reset(size) && l.check(blocks.ReadPayload(l.long.Bytes[:size])) {
			use(l.long.Bytes[:size-1], left == 1)
		}
	}
}

func (l *valueList) check(err error) bool {
	if err != nil {
		l.task.FailHost("keeping the values of a join's key in a scratch file", err)
	}
	return err == nil
}

func (l *valueList) close() {
	if l.file != nil {
		l.file.Close()
	}
}
