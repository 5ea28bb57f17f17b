package input

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/format"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/pipe"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// lastRecordBytes is a guess at how far a task reads past its segment's end.
const lastRecordBytes = 64 << 10

// Split is the input of one map or sample task.
type Split struct {
	Segments []taskproto.Segment
	// files has an entry for each segment.
	files []manifest.File
	*listing
}

// Identities returns a hash of each segment, which changes whenever its records may have.
func (s *Split) Identities() []fingerprint.Sum {
	sums := make([]fingerprint.Sum, len(s.Segments))
	for i, segment := range s.Segments {
		segment.Location = "" // The file's identity has it, unless it is a copy in staging.
		sums[i] = fingerprint.Of(segment, s.files[i].Identity())
	}
	return sums
}

// Without returns the split less the segments with the given indexes.
func (s *Split) Without(dropped map[int]bool) *Split {
	rest := &Split{listing: s.listing}
	for i, segment := range s.Segments {
		if !dropped[i] {
			rest.Segments, rest.files = append(rest.Segments, segment), append(rest.files, s.files[i])
		}
	}
	return rest
}

// reaches reports whether the split owns a record at or after an offset in a
// segment's file. A task keeps a plain file open for its later segments.
func (s *Split) reaches(index int, offset int64) bool {
	return slices.ContainsFunc(s.Segments[index:], func(segment taskproto.Segment) bool {
		return segment.Name == s.Segments[index].Name && segment.Offset+segment.Length > offset
	})
}

// Reader opens a split's segments for one attempt. Open must not be called
// concurrently with itself or Close.
type Reader struct {
	split   *Split
	ctx     context.Context
	cancel  context.CancelFunc
	wait    blob.Wait
	feeders sync.WaitGroup
	// These are by segment. Unfinished means that the task may have been given a
	// log's last line as it was listed, before the log grew.
	opened, skipped, unfinished []bool
	notes                       []string
	// ahead is by segment. Those before nextAhead have had their chance.
	ahead     map[int]*early
	nextAhead int
	// relay is that of the last long segment on S3, if any.
	relay *relay

	mu  sync.Mutex
	err error
}

// NewReader prepares to read the split. It calls wait, from any goroutine,
// whenever the reader itself asks storage for data.
func (s *Split) NewReader(ctx context.Context, wait blob.Wait) *Reader {
	ctx, cancel := context.WithCancel(ctx)
	n := len(s.Segments)
	return &Reader{
		split: s, ctx: ctx, cancel: cancel, wait: wait,
		opened: make([]bool, n), skipped: make([]bool, n), unfinished: make([]bool, n), ahead: map[int]*early{},
	}
}

// Open returns a segment's file, decoded, from offset to its end: the file
// itself if it is plain and local, otherwise a pipe, which may be closed early.
// The pipe of a Parquet file ends after expect bytes, unless that is 0.
func (r *Reader) Open(segment int, offset, expect int64) (*os.File, error) {
	if segment < 0 || segment >= len(r.opened) || offset < 0 {
		return nil, fmt.Errorf("the task has no segment %d with an offset %d", segment, offset)
	}
	defer r.wait("reading the input")()
	r.fetchAhead(segment)
	if r.skipped[segment] {
		return os.Open(os.DevNull)
	}
	f, err := r.open(segment, offset, expect)
	if bad, ok := errors.AsType[*contentError](err); ok && r.split.input.SkipBadFiles {
		r.notes, r.skipped[segment] = append(r.notes, bad.note()), true
		f, err = os.Open(os.DevNull)
	}
	r.opened[segment] = true
	r.fail(err)
	return f, err
}

func (r *Reader) open(index int, offset, expect int64) (*os.File, error) {
	file, segment := r.split.files[index], r.split.Segments[index]
	// Parquet compresses its own pages, and is read at any offset.
	asStored := segment.Format == format.Parquet
	if !blob.IsS3(file.Location) && file.Member == nil {
		if f, err := r.openPlain(index, offset); f != nil || err != nil {
			return f, storageError(file, err)
		}
	}
	wanted := stretchOf(segment, offset, expect)
	// The planner cuts only plain files in the middle.
	if segment.Offset > 0 || asStored {
		source, err := r.openStretch(index, wanted)
		if err != nil {
			return nil, err
		}
		if asStored {
			source.ReadCloser = readCloser{io.LimitReader(source.ReadCloser, wanted.expect), source.ReadCloser}
		}
		return r.feed(source, 0, wanted.expect)
	}
	source, err := r.openText(index, wanted)
	if err == nil && r.split.input.SkipBadFiles && !r.opened[index] && (source.codec != "" || file.Member != nil && file.Member.Zipped) {
		// Records can't be taken back, so a file that may be skipped is read twice.
		_, err = io.Copy(io.Discard, source)
		_ = source.Close()
		if err == nil {
			source, err = r.openText(index, wanted)
		}
	}
	if err != nil {
		return nil, err
	}
	return r.feed(source, offset, wanted.expect)
}

// openPlain returns a local file itself, or nil if the task can't read it as it is.
func (r *Reader) openPlain(index int, offset int64) (*os.File, error) {
	file, name := r.split.files[index], r.split.Segments[index].Format
	f, end, err := openLocal(r.ctx, file)
	if err != nil {
		return nil, err
	}
	r.unfinished[index] = r.unfinished[index] || end == file.Size
	head := make([]byte, min(file.Size, headBytes))
	_, err = f.ReadAt(head, 0)
	// The task stops at the listed size by itself, unless that is 0.
	if err == nil && end == file.Size && end > 0 && (name == format.Parquet || r.split.decodingOf(name).encodedAs(file.Name, head) == "") {
		if _, err = f.Seek(offset, io.SeekStart); err == nil {
			return f, nil
		}
	}
	return nil, f.Close()
}

// stretch is where to start in a file's stored bytes, and how many will
// probably be read. With 0 it is all of them.
type stretch struct{ offset, expect int64 }

// stretchOf returns what it takes to give a task its segment from an offset.
func stretchOf(segment taskproto.Segment, offset, expect int64) (s stretch) {
	switch {
	case segment.Format == format.Parquet:
		return stretch{offset, cmp.Or(expect, segment.FileSize-offset)}
	case offset < segment.Offset-lastRecordBytes: // The task wants the file's header.
		s.expect = lastRecordBytes
	case !segment.Whole:
		s.expect = max(segment.Offset+segment.Length-offset, 0) + lastRecordBytes
	}
	if segment.Offset > 0 {
		s.offset = offset
	}
	return s
}

func (r *Reader) openText(index int, wanted stretch) (*text, error) {
	source, err := r.openStretch(index, wanted)
	if err != nil {
		return nil, err
	}
	return openText(source, r.split.decodingOf(r.split.Segments[index].Format))
}

// feed returns a pipe that gives source's bytes after the first skip.
func (r *Reader) feed(source io.ReadCloser, skip, expect int64) (*os.File, error) {
	newPipe := pipe.New
	if expect > 0 && expect <= readBytes { // Filling a large pipe would fetch far more than a short segment needs.
		newPipe = os.Pipe
	}
	theirs, ours, err := newPipe()
	if err != nil {
		_ = source.Close()
		return nil, err
	}
	r.feeders.Go(func() {
		defer source.Close()
		defer ours.Close()
		defer context.AfterFunc(r.ctx, func() { ours.Close() })()
		buffer := buffers.Get().(*[readBytes]byte)
		defer buffers.Put(buffer)
		for {
			n, err := source.Read(buffer[:])
			skipped := min(skip, int64(n))
			skip -= skipped
			if _, err := ours.Write(buffer[skipped:n]); err != nil {
				return // The task has read all that it wants.
			}
			if err != nil {
				// Recorded before the pipe closes, so Close sees it if the task saw the end.
				if !atEnd(err) && r.ctx.Err() == nil {
					r.fail(err)
				}
				return
			}
		}
	})
	return theirs, nil
}

var buffers = sync.Pool{New: func() any { return new([readBytes]byte) }}

func (r *Reader) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = err
	}
}

// Close ends the reading, and returns a line for each file that was skipped.
// After an error the task's result is void: it may have seen a stream end
// early, or a file change.
func (r *Reader) Close() (notes []string, err error) {
	interrupted := r.ctx.Err()
	r.cancel()
	r.feeders.Wait()
	for _, e := range r.ahead {
		e.discard()
	}
	clear(r.ahead)
	r.relay.passOn(nil)
	r.fail(interrupted)
	if r.err == nil {
		r.err = inParallel(context.WithoutCancel(r.ctx), len(r.opened), func(ctx context.Context, i int) error {
			if !r.opened[i] {
				return nil
			}
			file := r.split.files[i]
			end, err := checkUnchanged(ctx, file)
			if err == nil && end < file.Size && r.unfinished[i] && r.split.reaches(i, end) {
				return fmt.Errorf("%s %w", file.Name, errGrewMeanwhile)
			}
			return err
		})
	}
	return r.notes, r.err
}
