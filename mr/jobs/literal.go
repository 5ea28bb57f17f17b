package jobs

import "bytes"

const (
	// sampleBytes of the input decide which of a literal's bytes is the rarest.
	sampleBytes = 16 << 10
	// denseGapBytes is the mean distance between stops below which it is faster
	// to test every position than to skip to the rare byte.
	denseGapBytes = 96
)

// literal is a string to search for.
type literal struct {
	text []byte
	// rare is the index of the byte of text that was rarest in the input, which
	// affects only the speed.
	rare    int
	sampled int
	// If known, the next occurrence is fromEnd bytes before the block's end; 0 is none.
	known   bool
	fromEnd int
}

// next returns the first occurrence in data, the rest of a block, or -1. It
// remembers the answer, so that no byte of a block is searched twice.
func (l *literal) next(data []byte) int {
	if !l.known || l.fromEnd > len(data) {
		l.known, l.fromEnd = true, 0
		if at := l.index(data); at >= 0 {
			l.fromEnd = len(data) - at
		}
	}
	if l.fromEnd == 0 {
		return -1
	}
	return len(data) - l.fromEnd
}

func (l *literal) index(data []byte) int {
	if sample := data[:min(len(data), sampleBytes)]; len(sample) > 2*l.sampled {
		l.learn(sample)
	}
	for at, stops := 0, 0; at+len(l.text) <= len(data); at++ {
		skip := bytes.IndexByte(data[at+l.rare:], l.text[l.rare])
		if skip < 0 {
			break
		}
		if at += skip; bytes.HasPrefix(data[at:], l.text) {
			return at
		}
		if stops++; stops > 16+at/denseGapBytes {
			if found := bytes.Index(data[at:], l.text); found >= 0 {
				return at + found
			}
			break
		}
	}
	return -1
}

func (l *literal) learn(sample []byte) {
	var counts [256]int
	for _, b := range sample {
		counts[b]++
	}
	for i, b := range l.text {
		if counts[b] < counts[l.text[l.rare]] {
			l.rare = i
		}
	}
	l.sampled = len(sample)
}
