package input

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/blob/s3test"
	"github.com/raftmr/raftmr/internal/id"
)

// asOneTask puts text on S3, and returns all its splits of 1 MiB as one task's, and a count of downloads.
func asOneTask(t *testing.T, text string) (*Split, *atomic.Int32) {
	bucket := s3test.NewMock(t)
	p := s3Place(bucket)
	p.put("a", text)
	job := p.job("a")
	job.Input.SplitBytes = 1 << 20
	plan := planOf(t, job)
	all := plan.Split(0)
	for task := 1; task < plan.Maps(); task++ {
		split := plan.Split(id.Task(task))
		all.Segments, all.files = append(all.Segments, split.Segments...), append(all.files, split.files...)
	}
	if len(all.Segments) < 4 {
		t.Fatalf("there are only %d segments", len(all.Segments))
	}
	downloads := new(atomic.Int32)
	bucket.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		downloads.Add(1)
		server.ServeHTTP(w, r)
	})
	return all, downloads
}

func numberedLines(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%099d\n", i)
	}
	return text.String()
}

func TestNeighbouringSplitsShareADownload(t *testing.T) {
	want := numberedLines(83_000)
	split, downloads := asOneTask(t, want)
	if text, _, err := readSplit(t, split); text != want || err != nil {
		t.Errorf("read %d bytes of %d: %v", len(text), len(want), err)
	}
	// A feeder that has yet to notice the end of its segment may make one more.
	if n := int(downloads.Load()); n > len(split.Segments)/2 {
		t.Errorf("%d segments took %d downloads", len(split.Segments), n)
	}
}

func TestALineMayOutgrowARelay(t *testing.T) {
	want := numberedLines(10_000) + strings.Repeat("x", maxOverlapBytes+1<<20) + numberedLines(20_000)
	split, _ := asOneTask(t, want)
	if text, _, err := readSplit(t, split); text != want || err != nil {
		t.Errorf("read %d bytes of %d: %v", len(text), len(want), err)
	}
}

func TestASegmentCanBeReadAfterItsDownloadWasPassedOn(t *testing.T) {
	want := numberedLines(50_000)
	split, _ := asOneTask(t, want)
	reader, start := split.NewReader(t.Context(), blob.Unwatched), split.Segments[1].Offset
	first, err := reader.Open(0, 0, 0)
	check(t, err)
	defer first.Close()
	_, err = io.CopyN(io.Discard, first, start)
	check(t, err)
	second, err := reader.Open(1, start, 0)
	check(t, err)
	defer second.Close()
	for _, pipe := range []io.Reader{first, second} {
		if rest, err := io.ReadAll(pipe); string(rest) != want[start:] || err != nil {
			t.Errorf("read %d bytes of %d: %v", len(rest), len(want[start:]), err)
		}
	}
	_, err = reader.Close()
	check(t, err)
}
