// Top-n is the second of two steps that find the commonest words. It reads lines
// of word<TAB>count and writes the n with the largest counts, ties in byte order.
//
//	raftmr run wordcount --input examples/data --output counts
//	raftmr run ./examples/top-n --input counts --output top --param n=10
//
// Each map task keeps its own best n and emits them from its finish hook, so
// the one reducer has little to do.
package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/keys"
)

var (
	n int
	// best holds a map task's candidates, as keys that sort by falling count.
	best    [][]byte
	written int
)

var job = mr.Job[mr.None]{
	Check: func(params map[string]string) (err error) {
		if n, err = strconv.Atoi(cmp.Or(params["n"], "10")); err != nil || n < 1 {
			return fmt.Errorf("n must be a positive number, not %q", params["n"])
		}
		return nil
	},

	SetupMap: func(*mr.Mapper[mr.None]) error {
		best = nil
		return nil
	},
	Map: func(_ *mr.Mapper[mr.None], line []byte) error {
		word, digits, _ := bytes.Cut(line, []byte("\t"))
		count, err := strconv.ParseInt(string(digits), 10, 64)
		if err != nil {
			return mr.BadInput(errors.New("a line is not word<TAB>count"))
		}
		if best = append(best, append(keys.AppendInt(nil, ^count), word...)); len(best)/2 > n {
			keepBest()
		}
		return nil
	},
	FinishMap: func(m *mr.Mapper[mr.None]) error {
		keepBest()
		for _, key := range best {
			m.Emit(key, mr.None{})
		}
		return nil
	},

	Reducers:  1,
	Partition: func([]byte, int) int { return 0 },
	SetupReduce: func(*mr.Reducer[mr.None]) error {
		written = 0
		return nil
	},
	Reduce: func(r *mr.Reducer[mr.None], key []byte) error {
		inverted, word := keys.CutInt(key)
		for range r.Values() {
			if written++; written <= n {
				r.Output().Pair(word, strconv.AppendInt(nil, ^inverted, 10))
			}
		}
		return nil
	},
}

func keepBest() {
	slices.SortFunc(best, bytes.Compare)
	best = best[:min(n, len(best))]
}

func main() { mr.Main(job) }
