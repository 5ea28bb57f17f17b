package mr

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"unicode"
	"unicode/utf8"
)

// addWideLetters adds the bits of letters beyond ASCII, and of marks that follow a letter.
func (s *WordScanner) addWideLetters(chunk *window, letters uint64) uint64 {
	tables := letterTables()
	// Pairs has the first bit of each letter of two bytes, as most alphabets' are.
	// Looking at every byte is faster than finding those that could start one.
	var wide, leads, pairs uint64
	for i := 0; i < chunkBytes; i += 8 {
		b := (*[9]byte)(chunk[i:])
		word := binary.LittleEndian.Uint64(b[:])
		wide, leads = wide>>8|gatherTopBits(word), leads>>8|gatherTopBits(word&(word<<1))
		low := tables.pair(b[0:]) + 2*(tables.pair(b[1:])+2*(tables.pair(b[2:])+2*tables.pair(b[3:])))
		high := tables.pair(b[4:]) + 2*(tables.pair(b[5:])+2*(tables.pair(b[6:])+2*tables.pair(b[7:])))
		pairs = pairs>>8 | low<<56 | high<<60
	}
	letters, s.spill = letters|s.spill|pairs|pairs<<1, pairs>>63
	s.strays += bits.OnesCount64(wide) - 2*bits.OnesCount64(pairs)

	for rest := leads &^ pairs; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest) & 63
		class, size := tables.classify(chunk[i:])
		s.strays -= size
		if class == letter || class == mark && (letters<<1|s.inWord)>>i&1 != 0 {
			span := uint64(1)<<(size&7) - 1
			letters |= span << i
			s.spill |= span >> 1 >> (63 - i)
		}
	}
	return letters
}

type runeClass uint8

const (
	letter runeClass = iota + 1
	mark
)

type letterTable struct {
	// classes has the runes of the Basic Multilingual Plane.
	classes [1 << 16]runeClass
	// pairs has 1 for two bytes that are a letter.
	pairs [1 << 16]uint8
}

func (t *letterTable) pair(text []byte) uint64 {
	return uint64(t.pairs[binary.LittleEndian.Uint16(text)])
}

// classify returns the class and size of the character that starts text, which
// has four bytes or more. The size of an invalid one is 0.
func (t *letterTable) classify(text []byte) (runeClass, int) {
	const firstOfThreeBytes = 0x800
	if b := binary.BigEndian.Uint32(text); b&0xf0c0c000 == 0xe0808000 {
		if r := uint16(b>>12&0xf000 | b>>10&0x0fc0 | b>>8&0x3f); r >= firstOfThreeBytes && t.classes[r] != 0 {
			return t.classes[r], 3
		}
	}
	switch r, size := utf8.DecodeRune(text); {
	case size == 1:
		return 0, 0
	case int(r) < len(t.classes):
		return t.classes[r], size
	case unicode.IsLetter(r):
		return letter, size
	case unicode.IsMark(r):
		return mark, size
	default:
		return 0, size
	}
}

var letterTables = sync.OnceValue(func() *letterTable {
	t := new(letterTable)
	for class, table := range map[runeClass]*unicode.RangeTable{letter: unicode.Letter, mark: unicode.Mark} {
		for _, span := range table.R16 {
			for r := rune(span.Lo); r <= rune(span.Hi); r += rune(span.Stride) {
				t.classes[r] = class
				if class == letter && utf8.RuneLen(r) == 2 {
					t.pairs[binary.LittleEndian.Uint16([]byte(string(r)))] = 1
				}
			}
		}
	}
	return t
})
