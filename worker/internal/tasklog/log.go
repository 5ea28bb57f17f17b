// Package tasklog keeps what task processes print, within bounds: the start
// and the end of each attempt's output, and the newest attempts' logs.
package tasklog

import (
	"bytes"
	"fmt"
	"regexp"
	"sync"

	"github.com/raftmr/raftmr/internal/clip"
)

// How much of one attempt's output is kept.
const (
	HeadBytes = 64 << 10
	TailBytes = 192 << 10
)

// Log collects one attempt's output. The zero value is ready, and is safe for
// concurrent use.
type Log struct {
	mu   sync.Mutex
	head []byte
	// tail ends with the newest bytes. It grows to twice TailBytes between
	// trims, so that trimming costs one move per byte at most.
	tail  []byte
	total int64
}

// Write never fails.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.total += int64(len(p))
	n := min(len(p), HeadBytes-len(l.head))
	l.head = append(l.head, p[:n]...)
	l.tail = append(l.tail, last(p[n:], TailBytes)...)
	if len(l.tail) > 2*TailBytes {
		l.tail = append(l.tail[:0], last(l.tail, TailBytes)...)
	}
	return len(p), nil
}

// Text returns a copy of what is kept, with a line in place of what is not.
func (l *Log) Text() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	text, tail := bytes.Clone(l.head), last(l.tail, TailBytes)
	if missing := l.total - int64(len(text)+len(tail)); missing > 0 {
		text = fmt.Appendf(text, "\n[%d bytes left out]\n", missing)
	}
	return append(text, tail...)
}

// crashStart finds the first line of a Go program's crash. Other programs log such
// lines too, so it counts only if a goroutine's stack soon follows.
var crashStart = regexp.MustCompile(`(?m)^(panic: |fatal error: |runtime: goroutine stack exceeds )(.*\n){1,50}goroutine\b`)

// Excerpt returns at most limit bytes that best explain a failure. Go prints a
// crash's cause first and then its stacks; most other programs end with theirs.
func (l *Log) Excerpt(limit int) string {
	text := bytes.ToValidUTF8(bytes.TrimSpace(l.Text()), []byte("\uFFFD"))
	if at := crashStart.FindIndex(text); at != nil {
		return clip.Text(string(text[at[0]:]), limit)
	}
	if len(text) <= limit {
		return string(text)
	}
	text = last(text, limit)
	if _, lines, ok := bytes.Cut(text, []byte("\n")); ok && len(lines) > limit/2 {
		text = lines
	}
	return string(text)
}

func last(b []byte, n int) []byte { return b[max(0, len(b)-n):] }
