package jsonl

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/raftmr/raftmr/internal/format/digits"
)

// The functions that skip a part of JSON also check it. Each returns the index
// after that part, or else a negative number: tooDeep, or the complement of the
// index at which the JSON goes wrong. They agree with [encoding/json.Valid], but
// are several times faster, and accept NaN and Infinity, which Python writes.

// MaxDepth is how deeply arrays and objects may nest. It is encoding/json's limit too.
const MaxDepth = 10_000

// The results of check.
const (
	valid   = -1
	tooDeep = math.MinInt
)

// check returns valid if data is one JSON value, tooDeep, or the index of the
// byte at which it goes wrong.
func check(data []byte) int {
	end := SkipValue(data, 0, 0)
	if end == tooDeep {
		return tooDeep
	} else if end < 0 {
		return ^end
	}
	if end = SkipSpace(data, end); end < len(data) {
		return end
	}
	return valid
}

// SkipValue passes over any spaces and one value, which lies within depth arrays and objects.
func SkipValue(data []byte, at, depth int) int {
	for ; at < len(data); at++ {
		switch b := data[at]; {
		case b == '"':
			// Most strings have no escape, and end before the data's last word.
			for at++; at+8 <= len(data); at += 8 {
				if special := specialBytes(binary.LittleEndian.Uint64(data[at : at+8 : len(data)])); special != 0 {
					if at += bits.TrailingZeros64(special) / 8; data[at] == '"' {
						return at + 1
					}
					break
				}
			}
			return skipString(data, at)
		case b-'0' < 10:
			return skipNumber(data, at)
		case b|0x20 == '{':
			return skipContainer(data, at, depth+1)
		case !isSpace(b):
			return skipWord(data, at)
		}
	}
	return ^at
}

// skipContainer passes over an array or an object.
func skipContainer(data []byte, at, depth int) int {
	if depth > MaxDepth {
		return tooDeep
	}
	closing := data[at] + 2 // '}' or ']'
	if at = SkipSpace(data, at+1); at < len(data) && data[at] == closing {
		return at + 1
	}
	for {
		if closing == '}' {
			if _, at = SkipKey(data, SkipSpace(data, at)); at < 0 {
				return at
			}
		}
		if at = SkipValue(data, at, depth); at < 0 {
			return at
		}
		switch at = SkipSpace(data, at); {
		case at < len(data) && data[at] == ',':
			at++
		case at < len(data) && data[at] == closing:
			return at + 1
		default:
			return ^at
		}
	}
}

func isSpace(b byte) bool { return b <= ' ' && (b == ' ' || b == '\t' || b == '\n' || b == '\r') }

// SkipSpace passes over any spaces.
func SkipSpace(data []byte, at int) int {
	for at < len(data) && isSpace(data[at]) {
		at++
	}
	return at
}

// SkipKey passes over a string, a colon and the spaces around that. It also returns the string's end.
func SkipKey(data []byte, at int) (end, next int) {
	if at >= len(data) || data[at] != '"' {
		return 0, ^at
	}
	if end = skipString(data, at+1); end < 0 {
		return 0, end
	}
	if at = SkipSpace(data, end); at >= len(data) || data[at] != ':' {
		return 0, ^at
	}
	return end, SkipSpace(data, at+1)
}

const ones, highs = 0x0101010101010101, 0x8080808080808080

// specialBytes has its lowest bit in the word's first quote, backslash or control character.
func specialBytes(word uint64) uint64 {
	return ((word ^ ones*2 - ones*'!') | (word ^ ones*'\\' - ones)) &^ word & highs
}

// skipString starts after the opening quote, or at any later character.
func skipString(data []byte, at int) int {
	for at < len(data) {
		if len(data)-at >= 8 {
			special := specialBytes(binary.LittleEndian.Uint64(data[at:]))
			if special == 0 {
				at += 8
				continue
			}
			at += bits.TrailingZeros64(special) / 8
		}
		switch b := data[at]; {
		case b == '"':
			return at + 1
		case b == '\\':
			size := escapeBytes(data[at+1:])
			if size == 0 {
				return ^at
			}
			at += size
		case b < ' ':
			return ^at
		}
		at++
	}
	return ^at
}

// escapeBytes returns the size of the escape that follows a backslash, or 0.
func escapeBytes(rest []byte) int {
	if len(rest) == 0 {
		return 0
	}
	switch rest[0] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 1
	case 'u':
		if len(rest) > 4 && isHex(rest[1]) && isHex(rest[2]) && isHex(rest[3]) && isHex(rest[4]) {
			return 5
		}
	}
	return 0
}

func isHex(b byte) bool { return b-'0' < 10 || b|0x20-'a' < 6 }

// skipNumber starts after any sign.
func skipNumber(data []byte, at int) int {
	next := skipDigits(data, at)
	if next == at || data[at] == '0' && next > at+1 {
		return ^at
	}
	if next < len(data) && data[next] == '.' {
		start := next + 1
		if next = skipDigits(data, start); next == start {
			return ^at
		}
	}
	if next < len(data) && data[next]|0x20 == 'e' {
		start := next + 1
		if start < len(data) && (data[start] == '+' || data[start] == '-') {
			start++
		}
		if next = skipDigits(data, start); next == start {
			return ^at
		}
	}
	return next
}

func skipDigits(data []byte, at int) int { return at + digits.Count(data[at:]) }

var words = [][]byte{[]byte("true"), []byte("false"), []byte("null"), []byte("NaN"), []byte("Infinity"), []byte("-Infinity")}

// skipWord passes over one of the words, or a negative number.
func skipWord(data []byte, at int) int {
	if data[at] == '-' && at+1 < len(data) && data[at+1] != 'I' {
		return skipNumber(data, at+1)
	}
	if rest := data[at:]; len(rest) > 4 {
		if string(rest[:4]) == "true" || string(rest[:4]) == "null" {
			return at + 4
		} else if string(rest[:5]) == "false" {
			return at + 5
		}
	}
	for _, word := range words {
		if word[0] == data[at] && bytes.HasPrefix(data[at:], word) {
			return at + len(word)
		}
	}
	return ^at
}
