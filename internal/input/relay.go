package input

import (
	"io"
	"math"
	"sync"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/format"
	"github.com/raftmr/raftmr/internal/manifest"
)

// maxOverlapBytes bounds what a relay keeps. It has room for a full pipe and the task's buffer.
const maxOverlapBytes = 4 << 20

// relay lets neighbouring segments of an object on S3 share one download. Otherwise
// each would wait for a first byte, and would make further requests to find its end.
//
// A segment is read some way into the next one. The relay keeps those bytes, and passes
// them on with the rest of the download.
type relay struct {
	file manifest.File
	// reopen starts a new download, if the segment is still read after this one was passed on.
	reopen func(offset int64) (io.ReadCloser, error)

	mu sync.Mutex
	// The file's bytes from offset are pending, and then body. Body is nil once it has been passed on.
	offset  int64
	pending []byte
	body    io.ReadCloser
	// kept is the bytes from keepFrom to offset. KeepFrom is keepNothing if no segment can use them.
	keepFrom int64
	kept     []byte
}

const keepNothing = math.MaxInt64

// runEnd returns the end of the last of the segments that follow one another from this one.
func (s *Split) runEnd(index int) int64 {
	end := s.Segments[index].Offset + s.Segments[index].Length
	for next := index + 1; next < len(s.Segments) && s.Segments[next].Name == s.Segments[index].Name && s.Segments[next].Offset == end; next++ {
		end += s.Segments[next].Length
	}
	return end
}

// openRelayed opens a stretch, by way of a relay if it is of a long segment on S3.
func (r *Reader) openRelayed(index int, wanted stretch) (*stored, error) {
	file, segment := r.split.files[index], r.split.Segments[index]
	if !blob.IsS3(file.Location) || file.Member != nil || segment.Format == format.Parquet || wanted.expect <= maxAheadBytes {
		return openStored(r.ctx, file, wanted.offset, wanted.expect, r.wait)
	}
	end, runEnd := segment.Offset+segment.Length, r.split.runEnd(index)
	next := &relay{file: file, offset: wanted.offset, keepFrom: keepNothing, reopen: func(offset int64) (io.ReadCloser, error) {
		return openBytesOf(r.ctx, file, offset, max(runEnd-offset, 0)+lastRecordBytes)
	}}
	if runEnd > end {
		next.keepFrom = max(end-lastRecordBytes, wanted.offset)
	}
	r.relay.passOn(next)
	r.relay = next
	return &stored{ReadCloser: next, ctx: r.ctx, file: file, wait: r.wait}, nil
}

// passOn gives the download to next if that can use it, and otherwise ends it. Either may be nil.
func (l *relay) passOn(next *relay) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.keepFrom == keepNothing {
		return
	}
	if next != nil && next.file.Location == l.file.Location && l.keepFrom <= next.offset && next.offset <= l.offset {
		next.pending, next.body = append(l.kept[next.offset-l.keepFrom:], l.pending...), l.body
	} else if l.body != nil {
		_ = l.body.Close() // It was only read.
	}
	l.pending, l.body, l.keepFrom, l.kept = nil, nil, keepNothing, nil
}

func (l *relay) Read(p []byte) (n int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.body == nil {
		if l.body, err = l.reopen(l.offset); err != nil {
			return 0, err
		}
	}
	if n = copy(p, l.pending); n > 0 {
		l.pending = l.pending[n:]
	} else {
		n, err = l.body.Read(p)
	}
	l.offset += int64(n)
	if overlap := l.offset - l.keepFrom; overlap > maxOverlapBytes {
		l.keepFrom, l.kept = keepNothing, nil
	} else if overlap > 0 {
		l.kept = append(l.kept, p[max(int64(n)-overlap, 0):n]...)
	}
	return n, err
}

// Close leaves the download open if the next segment may want it.
func (l *relay) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.body == nil || l.keepFrom != keepNothing {
		return nil
	}
	return l.body.Close()
}
