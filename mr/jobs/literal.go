package jobs

import (
	"bytes"
	"encoding/binary"
)

const (
	// sampleBytes of the input decide which of a literal's bytes is the rarest.
	sampleBytes = 16 << 10
	// denseGapBytes is the mean distance between stops below which it is faster
	// to test every position for two bytes than to skip to the rare byte.
	denseGapBytes = 200
)

// literal is a string to search for.
type literal struct {
	text []byte
	// rare and second index the bytes of text that were rarest in the input,
	// which affects only the speed.
	rare, second int
	sampled      int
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
			if found := l.indexByPair(data[at:]); found >= 0 {
				return at + found
			}
			break
		}
	}
	return -1
}

// indexByPair tests 32 positions at a time for the two rare bytes, and searches
// only where both are in place.
func (l *literal) indexByPair(data []byte) int {
	const step, eachByte = 32, 0x0101010101010101
	le := binary.LittleEndian
	rare, second := uint64(l.text[l.rare])*eachByte, uint64(l.text[l.second])*eachByte
	at := 0
	for ; at+step+len(l.text) <= len(data); at += step {
		a, b := (*[step]byte)(data[at+l.rare:]), (*[step]byte)(data[at+l.second:])
		// A byte of these is zero where both match.
		w := (le.Uint64(a[0:]) ^ rare) | (le.Uint64(b[0:]) ^ second)
		x := (le.Uint64(a[8:]) ^ rare) | (le.Uint64(b[8:]) ^ second)
		y := (le.Uint64(a[16:]) ^ rare) | (le.Uint64(b[16:]) ^ second)
		z := (le.Uint64(a[24:]) ^ rare) | (le.Uint64(b[24:]) ^ second)
		if ((w-eachByte)&^w|(x-eachByte)&^x|(y-eachByte)&^y|(z-eachByte)&^z)&(0x80*eachByte) == 0 {
			continue
		}
		if found := bytes.Index(data[at:at+step-1+len(l.text)], l.text); found >= 0 {
			return at + found
		}
	}
	if found := bytes.Index(data[at:], l.text); found >= 0 {
		return at + found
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
	l.second = (l.rare + 1) % len(l.text)
	for i, b := range l.text {
		if i != l.rare && counts[b] < counts[l.text[l.second]] {
			l.second = i
		}
	}
	l.sampled = len(sample)
}
