package mr

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"sync"
	"unicode"
	"unicode/utf8"
)

// Words yields the runs of Unicode letters in text, with their combining marks.
// Bytes that aren't UTF-8 separate words. It looks at 64 bytes at a time, so it
// is fastest on a whole [Block.Text].
func Words(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		scanner := wordScanner{text: text}
		for scanner.scan() {
			for i := 0; i+1 < scanner.count; i += 2 {
				start, end := scanner.edges[uint8(i)], scanner.edges[uint8(i+1)]
				if !yield(text[start:end:end]) {
					return
				}
			}
		}
	}
}

const chunkBytes = 64

// wordScanner finds where words start and end. It works on a bit for each byte,
// because a branch at each word's end would be mispredicted.
type wordScanner struct {
	text []byte
	at   int
	// inWord is 1 if the byte before at is in a word. Spill has the bits of a
	// letter that began before at.
	inWord, spill uint64
	// edges are starts and ends in turn. An odd one out waits for the next scan.
	edges [256]int
	count int
}

// scan finds more edges, or reports the end of the text.
func (s *wordScanner) scan() bool {
	if s.at > len(s.text) {
		return false
	}
	count := s.count & 1
	s.edges[0] = s.edges[uint8(s.count-1)]
	for ; s.at <= len(s.text) && count <= len(s.edges)-chunkBytes-8; s.at += chunkBytes {
		var letters, wide uint64
		if rest := s.text[s.at:]; len(rest) >= chunkBytes {
			letters, wide = classify((*[chunkBytes]byte)(rest))
		} else {
			var padded [chunkBytes]byte
			copy(padded[:], rest)
			letters, wide = classify(&padded)
		}
		if wide != 0 {
			letters = s.addWideLetters(letters, wide)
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

// classify returns a bit for each ASCII letter, and one for each byte that isn't ASCII.
func classify(chunk *[chunkBytes]byte) (letters, wide uint64) {
	var all uint64
	for i := 0; i < chunkBytes; i += 8 {
		word := binary.LittleEndian.Uint64(chunk[i:])
		all |= word
		lower := word&^topBits | 0x20*eachByte
		inRange := (lower + (0x80-'a')*eachByte) &^ (lower + (0x7f-'z')*eachByte)
		letters = letters>>8 | gatherTopBits(inRange&^word)
	}
	if all&topBits != 0 {
		for i := 0; i < chunkBytes; i += 8 {
			wide = wide>>8 | gatherTopBits(binary.LittleEndian.Uint64(chunk[i:]))
		}
	}
	return letters, wide
}

// gatherTopBits moves the top bit of each byte into the top byte.
func gatherTopBits(word uint64) uint64 {
	return (word & topBits * 0x0002040810204081) & (0xff << 56)
}

// addWideLetters adds the bits of letters beyond ASCII, and of marks that follow a letter.
func (s *wordScanner) addWideLetters(letters, wide uint64) uint64 {
	classes := runeClasses()
	letters, wide, s.spill = letters|s.spill, wide&^s.spill, 0
	for wide != 0 {
		i := bits.TrailingZeros64(wide)
		r, size := utf8.DecodeRune(s.text[s.at+i:])
		span := uint64(1)<<size - 1
		wide &^= span << i
		var class runeClass
		if int(r) < len(classes) {
			class = classes[r]
		} else {
			class = classOf(r)
		}
		if class == letter || class == mark && (letters<<1|s.inWord)>>i&1 != 0 {
			letters |= span << i
			s.spill = span >> (64 - i)
		}
	}
	return letters
}

type runeClass uint8

const (
	letter runeClass = iota + 1
	mark
)

func classOf(r rune) runeClass {
	switch {
	case unicode.IsLetter(r):
		return letter
	case unicode.IsMark(r):
		return mark
	}
	return 0
}

// runeClasses has the class of each rune in the Basic Multilingual Plane.
var runeClasses = sync.OnceValue(func() *[1 << 16]runeClass {
	var classes [1 << 16]runeClass
	for class, table := range map[runeClass]*unicode.RangeTable{letter: unicode.Letter, mark: unicode.Mark} {
		for _, span := range table.R16 {
			for r := int(span.Lo); r <= int(span.Hi); r += int(span.Stride) {
				classes[r] = class
			}
		}
	}
	return &classes
})
