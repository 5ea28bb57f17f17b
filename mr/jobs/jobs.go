// Package jobs holds the built-in jobs. They use nothing but the public API of
// package mr, so they double as examples, and any job can be as fast.
package jobs

import (
	"maps"
	"slices"

	"github.com/raftmr/raftmr/mr"
)

var builtins = map[string]func() mr.Program{
	"wordcount": WordCount,
	"index":     Index,
	"grep":      Grep,
	"sort":      Sort,
}

// Names lists the built-in jobs, sorted.
func Names() []string { return slices.Sorted(maps.Keys(builtins)) }

// Lookup returns a new instance of a built-in job. Use mr.Check to vet its parameters.
func Lookup(name string) (mr.Program, bool) {
	create, ok := builtins[name]
	if !ok {
		return nil, false
	}
	return create(), true
}

// Sort writes the records in byte order, across the parts in name order.
func Sort() mr.Program {
	return mr.Job[mr.None]{
		Ordered: true,
		Map: func(m *mr.Mapper[mr.None], record []byte) error {
			m.Emit(record, mr.None{})
			return nil
		},
	}
}
