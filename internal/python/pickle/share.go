package pickle

import "math"

const opBinPut, opBinGet = 'q', 'h'

// Sharer writes the items of one batch so that Python makes the keys of its dicts
// only once. Making and hashing them is much of the cost of loading a row.
//
// It puts the short strings of the first dict in Python's memo. A later dict that has
// the same string in the same position refers to that. The zero value is ready.
type Sharer struct {
	// first has the instructions that made those strings.
	first   []string
	started bool
}

// Reset starts a new batch.
func (s *Sharer) Reset() {
	clear(s.first)
	s.first, s.started = s.first[:0], false
}

// Append adds an item. What it appends can only be loaded with all that it has appended since Reset.
func (s *Sharer) Append(dst []byte, item string) []byte {
	// Only the readers of files write OpShortBinUnicode.
	if len(item) < 3 || item[0] != OpEmptyDict || item[2] != OpShortBinUnicode {
		return append(dst, item...)
	}
	copied, position := 0, 0
	for at := 2; at < len(item) && position <= math.MaxUint8; {
		if item[at] != OpShortBinUnicode {
			_, _, next, err := Instruction(item, at)
			if at = next; err != nil {
				break // Python will report it.
			}
			continue
		}
		end := min(at+2+int(item[min(at+1, len(item)-1)]), len(item))
		if !s.started {
			s.first = append(s.first, item[at:end])
			dst, copied = append(append(dst, item[copied:end]...), opBinPut, byte(position)), end
		} else if position < len(s.first) && s.first[position] == item[at:end] {
			dst, copied = append(append(dst, item[copied:at]...), opBinGet, byte(position)), end
		}
		at, position = end, position+1
	}
	s.started = true
	return append(dst, item[copied:]...)
}
