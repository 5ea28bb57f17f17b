// Package digits reads decimal digits eight at a time. A loop over single digits
// is slower, mostly because the processor can't predict where it will end.
package digits

import (
	"encoding/binary"
	"math/bits"
)

const zeros, lows, highs = 0x3030303030303030, 0x7f7f7f7f7f7f7f7f, 0x8080808080808080

// others sets the top bit of each byte that is not a digit.
func others(word uint64) uint64 {
	word ^= zeros
	return (word&lows + 0x7676767676767676 | word) & highs
}

// Count returns the number of digits with which text starts.
func Count(text []byte) (n int) {
	if len(text) >= 8 {
		if n = bits.TrailingZeros64(others(binary.LittleEndian.Uint64(text))) / 8; n < 8 {
			return n
		}
	}
	for n < len(text) && text[n]-'0' < 10 {
		n++
	}
	return n
}

// Eight reads a word of eight digits, whose lowest byte is the first. It joins them in twos, fours and eights.
func Eight(word uint64) (n uint32, ok bool) {
	twos := (word ^ zeros) * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	return uint32((twos * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff) * (10000<<32 + 1) >> 32), others(word) == 0
}

// Int reads the usual whole number: only digits, and too few to overflow. It is
// fastest if text has a capacity of eight bytes.
func Int(text []byte) (n int64, ok bool) {
	if uint(len(text)-1) < 8 && cap(text) >= 8 {
		// Move the digits to the word's end, and put zeros before them.
		unused := uint(64-8*len(text)) & 63
		value, ok := Eight((binary.LittleEndian.Uint64(text[:8])^zeros)<<unused ^ zeros)
		return int64(value), ok
	}
	for _, b := range text {
		if b-'0' >= 10 {
			return 0, false
		}
		n = n*10 + int64(b-'0')
	}
	return n, len(text) > 0 && len(text) <= 18
}

// Leading is [Int] for the digits with which text starts, and also counts them.
func Leading(text []byte) (n int64, count int, ok bool) {
	if len(text) >= 8 {
		word := binary.LittleEndian.Uint64(text)
		if count = bits.TrailingZeros64(others(word)) / 8; count < 8 {
			value, _ := Eight((word^zeros)<<(uint(64-8*count)&63) ^ zeros)
			return int64(value), count, count > 0
		}
	}
	count = Count(text)
	n, ok = Int(text[:count])
	return n, count, ok
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14}

// Float reads the usual number, such as 12, -12 or 12.5, and counts the digits after
// its point. It takes 15 digits at most: a float64 holds those exactly, so that one
// division gives the correctly rounded result.
func Float(text []byte) (x float64, places int, ok bool) {
	sign := 0
	if len(text) > 0 && text[0] == '-' {
		sign = 1
	}
	text = text[sign:]
	point := min(Count(text[:min(cap(text), len(text)+8)]), len(text))
	n, ok := Int(text[:point])
	places = max(len(text)-point-1, 0)
	if !ok || point+places > len(powersOfTen) {
		return 0, 0, false
	}
	if point < len(text) {
		fraction, ok := Int(text[point+1:])
		if !ok || text[point] != '.' {
			return 0, 0, false
		}
		n = n*powersOfTen[places] + fraction
	}
	return float64(n) / float64(powersOfTen[places]) * float64(1-2*sign), places, true
}
