package input

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/manifest"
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

// storageError classifies an error from the store.
func storageError(file manifest.File, err error) error {
	switch {
	case errors.Is(err, blob.ErrChanged):
		return errChanged(file)
	case errors.Is(err, fs.ErrPermission) && !blob.IsS3(file.Location):
		return badf("%w; the workers' user must be able to read it", err)
	}
	return err
}

// stored reads a file's stored bytes. It remembers its own error, so that a
// decoder's failure can be blamed on the storage or on the content.
type stored struct {
	io.ReadCloser
	ctx      context.Context
	file     manifest.File
	progress func()
	err      error
}

func openStored(ctx context.Context, file manifest.File, offset, expect int64, progress func()) (*stored, error) {
	r, err := blob.Open(ctx, infoOf(file), offset, expect)
	if err != nil {
		return nil, storageError(file, err)
	}
	return &stored{ReadCloser: r, ctx: ctx, file: file, progress: progress}, nil
}

func (s *stored) Read(b []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	defer blob.Await(s.progress)()
	n, err := s.ReadCloser.Read(b)
	if err == nil {
		err = s.ctx.Err()
	}
	if err != nil && err != io.EOF {
		s.err = storageError(s.file, err)
		return n, s.err
	}
	return n, err
}

// text reads a file decompressed and transcoded.
type text struct {
	source   *stored
	reader   io.Reader
	decoders []io.Closer
	// codec is the outermost compression, or empty.
	codec string
}

// openText tells formats by content, so that a wrong name changes nothing.
func openText(ctx context.Context, file manifest.File, named encoding.Encoding, expect int64, progress func()) (*text, error) {
	source, err := openStored(ctx, file, 0, expect, progress)
	if err != nil {
		return nil, err
	}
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
		if err != nil && err != io.EOF {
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
	if err != nil && err != io.EOF || t.source.err != nil {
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

// checkUnchanged is for local files. S3 checks the version with each request.
func checkUnchanged(ctx context.Context, file manifest.File) error {
	if blob.IsS3(file.Location) {
		return nil
	}
	info, err := blob.Stat(ctx, file.Location)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Same(infoOf(file)) {
		return errChanged(file)
	}
	return err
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

func readHead(ctx context.Context, file manifest.File) ([]byte, error) {
	source, err := openStored(ctx, file, 0, headBytes, func() {})
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return io.ReadAll(io.LimitReader(source, headBytes))
}
