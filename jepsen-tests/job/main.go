// Job is the suite's MapReduce job. Its input is lines of "KEY VALUE", and it
// takes these parameters:
//
//	kind       gather joins each key's values in order; copy passes lines through;
//	           scatter gives each line a random key; doomed always fails;
//	           slow is gather, held up; oversized emits far more than it reads
//	separator  what goes between the values that are joined
//	until      the time before which the first reduce must not end, if any
//	pace       how long each task takes, so that faults find it running
//	journal    a file in which every map and reduce notes that it began
package main

import (
	"bytes"
	crand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/jepsen-tests/journal"
	"github.com/raftmr/raftmr/mr"
)

func main() {
	mr.Main(mr.Job[string]{
		SetupMap:    func(m *mr.Mapper[string]) error { return begin(m.Task, "map") },
		SetupReduce: func(r *mr.Reducer[string]) error { return begin(r.Task, "reduce") },
		Map:         mapLine,
		Partition: func(key []byte, reducers int) int {
			number, _ := strconv.Atoi(string(key))
			return number % reducers
		},
		Reduce: func(r *mr.Reducer[string], key []byte) error {
			r.Count("keys", "reduced", 1)
			r.Emit(key, strings.Join(slices.Collect(r.Values()), r.Param("separator")))
			return nil
		},
	})
}

func mapLine(m *mr.Mapper[string], line []byte) error {
	key, value, _ := bytes.Cut(line, []byte(" "))
	switch m.Param("kind") {
	case "doomed":
		return errors.New("this job is doomed")
	case "oversized":
		value = make([]byte, 256<<10)
		crand.Read(value)
	case "scatter":
		key = strconv.AppendInt(nil, rand.Int64N(20), 10)
	}
	m.Count("key", string(key), 1)
	m.Emit(key, string(value))
	return nil
}

func begin(t *mr.Task, stage string) error {
	journal.Note((*engine.Task)(t))
	t.Count("tasks", stage, 1)
	fmt.Fprintln(os.Stderr, "began") // This gives the worker a log to save.
	if until, err := time.Parse(time.RFC3339, t.Param("until")); err == nil && stage == "reduce" && t.Info().Index == 0 {
		time.Sleep(time.Until(until))
	}
	pace, err := time.ParseDuration(t.Param("pace"))
	time.Sleep(pace/2 + rand.N(pace+1))
	return err
}
