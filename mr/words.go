package mr

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"unicode/utf8"
)

// Words yields the runs of Unicode letters in text, with their combining marks.
// Bytes that aren't UTF-8 separate words. It looks at 64 bytes at a time, so it
// is fastest on a whole [Block.Text].
func Words(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var scanner WordScanner
		for word := range scanner.Words(text) {
			if !yield(word) {
				return
			}
		}
	}
}

const chunkBytes = 64

// window is a chunk, and the rest of a character that starts in it.
type window [chunkBytes + utf8.UTFMax]byte

// WordScanner is [Words] for a job that must also know whether its text is
// UTF-8, which costs nothing on the way. The zero value is ready for one text.
type WordScanner struct {
	text []byte
	at   int
	// inWord is 1 if the byte before at is in a word. Spill has the bits of a
	// letter that began before at.
	inWord, spill uint64
	// strays counts the bytes so far that are no part of a valid character.
	strays int
	// edges are starts and ends in turn. An odd one out waits for the next scan.
	edges [256]int
	count int
}

// Words yields the words of text.
func (s *WordScanner) Words(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for s.text = text; s.scan(); {
			for i := 0; i+1 < s.count; i += 2 {
				start, end := s.edges[uint8(i)], s.edges[uint8(i+1)]
				if !yield(text[start:end:end]) {
					return
				}
			}
		}
	}
}

// Valid reports, after the last word, whether all of the text was UTF-8.
func (s *WordScanner) Valid() bool { return s.strays == 0 }

// scan finds more edges, or reports the end of the text. It works on a bit for
// each byte, because a branch at each word's end would be mispredicted.
func (s *WordScanner) scan() bool {
	if s.at > len(s.text) {
		return false
	}
	count := s.count & 1
	s.edges[0] = s.edges[uint8(s.count-1)]
	for ; s.at <= len(s.text) && count <= len(s.edges)-chunkBytes-8; s.at += chunkBytes {
		var text *window
		if rest := s.text[s.at:]; len(rest) >= len(text) {
			text = (*window)(rest)
		} else {
			text = new(window)
			copy(text[:], rest)
		}
		letters, ascii := asciiLetters(text)
		if !ascii {
			letters = s.addWideLetters(text, letters)
		}
		changes := letters ^ (letters<<1 | s.inWord)
		s.inWord = letters >> 63
		next := count + bits.OnesCount64(changes)
		for at := s.at; count < next; count += 8 {
			edges := (*[8]int)(s.edges[count:])
			edges[0], changes = at+bits.TrailingZeros64(changes), changes&(changes-1)
			edges[1], changes = at+bits.TrailingZeros64(changes), changes&(changes-1)
			edges[2], changes = at+bits.TrailingZeros64(changes), changes&(changes-1)
			edges[3], changes = at+bits.TrailingZeros64(changes), changes&(changes-1)
			edges[4], changes = at+bits.TrailingZeros64(changes), changes&(changes-1)
			edges[5], changes = at+bits.TrailingZeros64(changes), changes&(changes-1)
			edges[6], changes = at+bits.TrailingZeros64(changes), changes&(changes-1)
			edges[7], changes = at+bits.TrailingZeros64(changes), changes&(changes-1)
		}
		count = next
	}
	s.count = count
	return true
}

const (
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
)

// asciiLetters returns a bit for each ASCII letter of a chunk, and whether it is all ASCII.
func asciiLetters(chunk *window) (letters uint64, ascii bool) {
	var all uint64
	for i := 0; i < chunkBytes; i += 8 {
		word := binary.LittleEndian.Uint64(chunk[i:])
		all |= word
		lower := word&^topBits | 0x20*eachByte
		inRange := (lower + (0x80-'a')*eachByte) &^ (lower + (0x7f-'z')*eachByte)
		letters = letters>>8 | gatherTopBits(inRange&^word)
	}
	return letters, all&topBits == 0
}

// gatherTopBits moves the top bit of each byte into the top byte.
func gatherTopBits(word uint64) uint64 {
	return (word & topBits * 0x0002040810204081) & (0xff << 56)
}
