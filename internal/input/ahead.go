package input

import (
	"bytes"
	"io"

	"github.com/raftmr/raftmr/internal/blob"
)

// A task with many short segments on S3 would spend its time waiting for first
// bytes, so the next few are fetched while it reads one.
const (
	segmentsAhead = 8
	maxAheadBytes = 512 << 10
)

// early is a stretch that was asked for before the task wanted it.
type early struct {
	stretch
	// Once fetched is closed, source has the stretch's start in memory, or is nil.
	source  *stored
	fetched chan struct{}
}

// fetchAhead starts on the segments after the current one.
func (r *Reader) fetchAhead(current int) {
	for index, e := range r.ahead {
		if index < current {
			e.discard()
			delete(r.ahead, index)
		}
	}
	for r.nextAhead = max(r.nextAhead, current+1); r.nextAhead < min(current+1+segmentsAhead, len(r.opened)); r.nextAhead++ {
		file, segment := r.split.files[r.nextAhead], r.split.Segments[r.nextAhead]
		if !blob.IsS3(file.Location) || segment.Length > maxAheadBytes {
			continue
		}
		e := &early{stretch: stretchOf(segment, r.split.options.FirstRead(segment), 0), fetched: make(chan struct{})}
		r.ahead[r.nextAhead] = e
		go func() {
			defer close(e.fetched)
			// A failure is dropped: the task will ask again, and meet it then.
			if source, err := openStored(r.ctx, file, e.offset, e.expect, r.wait); err == nil {
				e.source = preload(source, min(segment.Length, file.Size-e.offset))
			}
		}()
	}
}

// preload reads size bytes, which source then gives again. After a failure it returns nil.
func preload(source *stored, size int64) *stored {
	start, rest := make([]byte, size), source.ReadCloser
	if _, err := io.ReadFull(source, start); err != nil {
		_ = source.Close()
		return nil
	}
	source.ReadCloser = readCloser{io.MultiReader(bytes.NewReader(start), rest), rest}
	return source
}

func (e *early) discard() {
	if <-e.fetched; e.source != nil {
		_ = e.source.Close()
	}
}

// openStretch uses what was fetched ahead, if that is what is wanted.
func (r *Reader) openStretch(index int, wanted stretch) (*stored, error) {
	if e := r.ahead[index]; e != nil && e.stretch == wanted {
		delete(r.ahead, index)
		if <-e.fetched; e.source != nil {
			return e.source, nil
		}
	}
	return r.openRelayed(index, wanted)
}
