package fsm

import (
	"math/bits"

	"github.com/raftmr/raftmr/internal/id"
)

// taskSet is a bit set that grows as needed.
type taskSet struct {
	words []uint64
	count int
}

func (s *taskSet) set(task id.Task, member bool) {
	word, bit := int(task/64), uint64(1)<<(task%64)
	for len(s.words) <= word {
		s.words = append(s.words, 0)
	}
	switch was := s.words[word]&bit != 0; {
	case member && !was:
		s.words[word] |= bit
		s.count++
	case was && !member:
		s.words[word] &^= bit
		s.count--
	}
}

func (s *taskSet) all(yield func(id.Task) bool) {
	for i, word := range s.words {
		for ; word != 0; word &= word - 1 {
			if !yield(id.Task(i*64 + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}
