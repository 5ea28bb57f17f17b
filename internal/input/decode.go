package input

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
)

const (
	readBytes = 128 << 10
	// maxLayers allows a file compressed twice by accident, and stops one that
	// decompresses to itself.
	maxLayers = 3
)

// contentError is a fault in a file's content, which --skip-bad-files may skip.
type contentError struct {
	name  string
	cause error
}

func (e *contentError) Error() string {
	return fmt.Sprintf("%v: %s %v (--skip-bad-files goes on without it)", ErrBad, e.name, e.cause)
}

func (e *contentError) Unwrap() error { return ErrBad }

// text reads a file decompressed and transcoded.
type text struct {
	source   *stored
	reader   io.Reader
	decoders []io.Closer
	// codec is the outermost compression, or empty.
	codec string
}

// openText tells formats by content, so that a wrong name changes nothing.
// It takes over source, which is at the start of its file.
func openText(source *stored, named encoding.Encoding) (*text, error) {
	t := &text{source: source}
	if err := t.addDecoders(named); err != nil {
		_ = t.Close()
		return nil, err
	}
	return t, nil
}

func (t *text) addDecoders(named encoding.Encoding) error {
	file := t.source.file
	buffered := bufio.NewReaderSize(t.source, int(min(max(file.Size, headBytes), readBytes)))
	for layer := 0; ; layer++ {
		head, err := buffered.Peek(headBytes)
		if err != nil && !atEnd(err) {
			return t.blame(err)
		}
		format := formatByHead(head)
		if format == nil && layer == 0 {
			format = formatByName(file.Name)
		}
		switch {
		case format == nil:
			t.reader = buffered
			if charset := charsetByHead(head, named); charset != nil {
				t.reader = charset.NewDecoder().Reader(buffered)
			}
			return nil
		case format.decode == nil:
			return &contentError{file.Name, format.refusal()}
		case layer == maxLayers:
			return &contentError{file.Name, fmt.Errorf("is compressed more than %d times over", maxLayers)}
		case layer == 0:
			t.codec = format.name
		}
		if len(head) == 0 { // Even no data takes some bytes to compress.
			return t.blame(io.ErrUnexpectedEOF)
		}
		decoder, err := format.decode(buffered)
		if err != nil {
			return t.blame(err)
		}
		t.decoders = append(t.decoders, decoder)
		buffered = bufio.NewReader(decoder)
	}
}

func (t *text) Read(b []byte) (int, error) {
	n, err := t.reader.Read(b)
	if err != nil && !atEnd(err) || t.source.err != nil {
		err = t.blame(err)
	}
	return n, err
}

func (t *text) blame(err error) error {
	if t.source.err != nil {
		return t.source.err
	}
	// A file that is being rewritten looks corrupt, and must not be skipped as such.
	if err := checkUnchanged(t.source.ctx, t.source.file); err != nil {
		return err
	}
	cause := fmt.Errorf("is not valid %s data: %w", t.codec, err)
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		cause = fmt.Errorf("is cut short: its %s data ends early", t.codec)
	}
	return &contentError{t.source.file.Name, cause}
}

func (t *text) Close() error {
	for _, decoder := range t.decoders {
		_ = decoder.Close() // It only repeats the last error of Read.
	}
	return t.source.Close()
}

// encodedAs names what keeps a file from being read at any offset, judging by
// its name and start. It is empty for a plain file.
func encodedAs(name string, head []byte, named encoding.Encoding) string {
	if format := formatByHead(head); format != nil {
		return format.name
	}
	if format := formatByName(name); format != nil {
		return format.name
	}
	if charsetByHead(head, named) != nil {
		return "text that isn't UTF-8"
	}
	return ""
}
