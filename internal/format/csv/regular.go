package csv

// Nearly every row is regular: it has as many cells as the header, and its quotes
// stand only around cells. Such a row is read 64 bytes at a time,
// as a word with one bit for each separator. Counting those bits finds the wanted
// cells, with no work for the others. Any other row takes the general path.

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

const chunkBytes = 64

// regularRows cuts the wanted cells from the regular rows of a table.
type regularRows struct {
	dialect
	// separators is how many a row must have.
	separators int
	// borders holds the numbers, from 0 and in order, of the separators beside wanted cells.
	borders []int
	// sides holds, for each wanted cell, the indexes in ends of what comes before and after it.
	sides [][2]int
	// ends holds -1, then the index in the current row of each border, then the row's length.
	ends []int
	// nextQuote is the index in the block of the next quote, if that is not before the current row.
	nextQuote int
}

func newRegularRows(d dialect, places []int, width int) regularRows {
	r := regularRows{dialect: d, separators: width - 1}
	for _, place := range places {
		r.borders = append(r.borders, max(place-1, 0), place)
	}
	slices.Sort(r.borders)
	r.borders = slices.DeleteFunc(slices.Compact(r.borders), func(border int) bool { return border == r.separators })
	r.ends = append([]int{-1}, make([]int, len(r.borders)+1)...)
	for _, place := range places {
		after, _ := slices.BinarySearch(r.borders, place)
		r.sides = append(r.sides, [2]int{after, after + 1})
	}
	r.borders = append(r.borders, math.MaxInt)
	return r
}

// cut finds the borders of the row at data[at], and returns that row and where the
// next one starts. It returns nil unless the row is regular and surely not empty.
func (r *regularRows) cut(data []byte, at int) (row []byte, next int) {
	size := bytes.IndexByte(data[at:], r.rowEnd)
	if r.nextQuote < at {
		r.nextQuote = indexFrom(data, at, '"')
	}
	hasQuotes, borders, ends := r.nextQuote < at+size, r.borders, r.ends[1:]
	if hasQuotes {
		size = r.pastQuotedLines(data[at:], size)
	}
	if next = at + size + 1; size > 0 && data[at+size-1] == '\r' {
		size--
	}
	if size <= 0 || at+size+chunkBytes > len(data) || r.mayBeEmpty(data[at], data[at+size-1]) {
		return nil, 0
	}
	// Seen counts separators. Inside is all ones within quotes. MayOpen is 1 where a
	// quote may open, and closed is 1 just after one has closed.
	seen, found, inside, mayOpen, closed := 0, 0, uint64(0), uint64(1), uint64(0)
	for from := 0; from < size; from += chunkBytes {
		chunk, inRow := (*[chunkBytes]byte)(data[at+from:]), ^uint64(0)>>(uint(max(from+chunkBytes-size, 0))&63)
		separators := bitsOf(chunk, r.separator) & inRow
		if hasQuotes {
			quotes := bitsOf(chunk, '"') & inRow
			quoted := runningParity(quotes) ^ inside
			separators &^= quoted
			marks, closing := separators|quotes, quotes&^quoted
			if quotes&quoted&^(marks<<1|mayOpen)|(closing<<1|closed)&inRow&^marks != 0 {
				return nil, 0
			}
			inside, mayOpen, closed = uint64(int64(quoted)>>63), marks>>63, closing>>63
		}
		total := seen + bits.OnesCount64(separators)
		for ; borders[found] < total; found++ {
			for ; seen < borders[found]; seen++ {
				separators &= separators - 1
			}
			ends[found] = from + bits.TrailingZeros64(separators)
		}
		seen = total
	}
	if seen != r.separators || inside != 0 {
		return nil, 0
	}
	ends[found] = size
	return data[at : at+size], next
}

// pastQuotedLines returns the index of the first line end, from data[end] on, that
// has an even number of quotes before it. It returns len(data) if there is none.
func (r *regularRows) pastQuotedLines(data []byte, end int) int {
	quote := []byte{'"'}
	for quotes := bytes.Count(data[:end], quote); quotes%2 == 1 && end < len(data); {
		start := end + 1
		end = indexFrom(data, start, r.rowEnd)
		quotes += bytes.Count(data[start:end], quote)
	}
	return end
}

// mayBeEmpty judges a row by its first and last bytes.
func (r *regularRows) mayBeEmpty(first, last byte) bool {
	return (first <= ' ' || first == r.separator) && (last <= '"' || last > '~' || last == r.separator)
}

// bitsOf returns a word whose bit i is set if chunk[i] is b.
func bitsOf(chunk *[chunkBytes]byte, b byte) uint64 {
	all := 0x0101010101010101 * uint64(b)
	return ^(differences(chunk[0:], all) | differences(chunk[8:], all)<<8 | differences(chunk[16:], all)<<16 | differences(chunk[24:], all)<<24 |
		differences(chunk[32:], all)<<32 | differences(chunk[40:], all)<<40 | differences(chunk[48:], all)<<48 | differences(chunk[56:], all)<<56)
}

// differences returns eight bits, which are set where the bytes of data and of a word differ.
func differences(data []byte, word uint64) uint64 {
	const lows, gather = 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	word ^= binary.LittleEndian.Uint64(data)
	return (word&lows + lows | word) &^ lows * gather >> 56
}

// runningParity sets each bit that has an odd number of the word's bits at or below it.
func runningParity(word uint64) uint64 {
	word ^= word << 1
	word ^= word << 2
	word ^= word << 4
	word ^= word << 8
	word ^= word << 16
	return word ^ word<<32
}
