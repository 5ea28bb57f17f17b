package fsm

import (
	"math/bits"

	"github.com/raftmr/raftmr/internal/id"
)

// TaskSet is a bit set of one stage's tasks. Copies share their memory, so only
// the stage that owns a set changes it.
type TaskSet struct {
	words []uint64
	count int
}

// Len is the number of tasks in the set.
func (s TaskSet) Len() int { return s.count }

// Has reports whether a task is in the set.
func (s TaskSet) Has(task id.Task) bool { return s.word(int(task/64))>>(task%64)&1 != 0 }

// All yields the tasks in order. The loop may take the current task out of the set.
func (s TaskSet) All(yield func(id.Task) bool) {
	for i, word := range s.words {
		for ; word != 0; word &= word - 1 {
			if !yield(id.Task(i*64 + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

func (s TaskSet) word(i int) uint64 {
	if i < len(s.words) {
		return s.words[i]
	}
	return 0
}

func (s *TaskSet) set(task id.Task, member bool) {
	if s.Has(task) == member {
		return
	}
	for len(s.words) <= int(task/64) {
		s.words = append(s.words, 0)
	}
	if s.words[task/64] ^= 1 << (task % 64); member {
		s.count++
	} else {
		s.count--
	}
}

func (s TaskSet) union(other TaskSet) TaskSet {
	if other.count == 0 {
		return s
	}
	return s.combine(other, func(a, b uint64) uint64 { return a | b })
}

func (s TaskSet) intersection(other TaskSet) TaskSet {
	if s.count == 0 || other.count == 0 {
		return TaskSet{}
	}
	return s.combine(other, func(a, b uint64) uint64 { return a & b })
}

func (s TaskSet) without(other TaskSet) TaskSet {
	if other.count == 0 {
		return s
	}
	return s.combine(other, func(a, b uint64) uint64 { return a &^ b })
}

func (s TaskSet) combine(other TaskSet, operation func(a, b uint64) uint64) TaskSet {
	result := TaskSet{words: make([]uint64, max(len(s.words), len(other.words)))}
	for i := range result.words {
		result.words[i] = operation(s.word(i), other.word(i))
		result.count += bits.OnesCount64(result.words[i])
	}
	return result
}
