// Wordcount counts the words in its input.
//
//	raftmr run ./examples/wordcount --input examples/data --output counts
package main

import "github.com/raftmr/raftmr/mr"

var job = mr.Job[int64]{
	Map: func(m *mr.Mapper[int64], line []byte) error {
		for word := range mr.Words(line) {
			m.Emit(word, 1)
		}
		return nil
	},
	Combine: mr.Sum[int64],
}

func main() { mr.Main(job) }
