package command

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/raftmr/raftmr/mr"
)

// blockReader cuts a command's output into blocks of lines that end in LF.
type blockReader struct {
	// loneCR turns CRLF and CR into LF.
	loneCR bool
	// afterCR means that the last byte read was a CR.
	afterCR bool
	buffer  []byte
}

// each reads to the end. A block is valid until consume returns.
func (b *blockReader) each(r io.Reader, consume func(block []byte) error) error {
	b.buffer, b.afterCR = slices.Grow(b.buffer[:0], 2*blockBytes), false
	for {
		// What is held is the start of one line.
		held := len(b.buffer)
		if held > mr.MaxRecordBytes {
			return fmt.Errorf("it printed a line longer than the limit of %d MiB, starting %.40q", mr.MaxRecordBytes>>20, b.buffer)
		}
		if held == cap(b.buffer) {
			b.buffer = append(make([]byte, 0, min(2*held, mr.MaxRecordBytes+1)), b.buffer...)
		}
		n, err := r.Read(b.buffer[held:cap(b.buffer)])
		fresh := b.buffer[held : held+n]
		if b.loneCR {
			fresh = b.endLines(fresh)
		}
		b.buffer = b.buffer[:held+len(fresh)]
		if last := bytes.LastIndexByte(fresh, '\n'); last >= 0 {
			end := held + last + 1
			if err := consume(b.buffer[:end]); err != nil {
				return err
			}
			b.buffer = append(b.buffer[:0], b.buffer[end:]...)
		}
		switch {
		case errors.Is(err, io.EOF) && len(b.buffer) > 0:
			return consume(append(b.buffer, '\n'))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// endLines rewrites text in place so that every line ends in LF.
func (b *blockReader) endLines(text []byte) []byte {
	if !b.afterCR && bytes.IndexByte(text, '\r') < 0 {
		return text
	}
	rewritten := text[:0]
	for _, c := range text {
		switch {
		case c == '\r':
			rewritten = append(rewritten, '\n')
		case c != '\n' || !b.afterCR:
			rewritten = append(rewritten, c)
		}
		b.afterCR = c == '\r'
	}
	return rewritten
}
