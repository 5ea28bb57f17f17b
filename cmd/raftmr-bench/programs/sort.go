//go:build ignore

// A Go job that sorts lines.
package main

import "github.com/raftmr/raftmr/mr"

func main() {
	mr.Main(mr.Job[mr.None]{Ordered: true, Map: func(m *mr.Mapper[mr.None], line []byte) error {
		m.Emit(line, mr.None{})
		return nil
	}})
}
