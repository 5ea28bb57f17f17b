// Package classic runs jobs written for MIT's distributed systems course: a Map
// that takes a whole file and a Reduce that takes a slice.
//
// "raftmr run wc.go" adds the call to Main, so such a job never imports this
// package. Each process makes one call at a time, and every string and slice
// that a call gets is the job's to keep.
package classic

import (
	"errors"
	"math"
	"strconv"
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/mr"
)

// KeyValue is one pair of Map's result.
type KeyValue struct {
	Key   string
	Value string
}

// MapFunc gets each input file once, under the name that the user typed.
type MapFunc func(filename, contents string) []KeyValue

// ReduceFunc gets each key once, with its values in input order.
type ReduceFunc func(key string, values []string) string

const defaultReducers = 10

// Main is a classic job's task process.
func Main(mapFile MapFunc, reduce ReduceFunc) { mr.Main(Job(mapFile, reduce)) }

// Job makes a job of the two functions. Its parts are mr-out-0 onward, with
// lines "key value".
func Job(mapFile MapFunc, reduce ReduceFunc) mr.Program {
	return mr.Stream{
		Check:        check,
		Map:          mapFile.task,
		Reduce:       reduce.task,
		TallyRepeats: true,
		Partition:    func(key []byte, n int) int { return int(fnv1a(key)&math.MaxInt32) % n },
		PartName:     func(index int) string { return "mr-out-" + strconv.Itoa(index) },
	}
}

func check(options mr.Options) (mr.Traits, error) {
	if options.Header == taskproto.HeaderSkip || options.Delimiter != "" || options.SkipBadRecords > 0 {
		return mr.Traits{}, errors.New("a classic Map gets whole files, not records, so --header skip, --delimiter and --skip-bad-records can't apply; do that in Map")
	}
	return mr.Traits{FilePerTask: true, Reducers: defaultReducers}, nil
}

// fnv1a is hash/fnv's New32a, with no allocation.
func fnv1a(key []byte) uint32 {
	h := uint32(2166136261)
	for _, b := range key {
		h = (h ^ uint32(b)) * 16777619
	}
	return h
}

func (mapFile MapFunc) task(t *mr.Task, in *mr.Input, sink *mr.Sink) error {
	for in.NextFile() {
		contents, err := in.ReadAll()
		if err != nil {
			return err
		}
		// Nothing else refers to these bytes, so the string needs no copy.
		pairs := mapFile(in.Segment().Name, unsafe.String(unsafe.SliceData(contents), len(contents)))
		if t.Info().Reducers > 0 {
			for _, pair := range pairs {
				sink.Emit(lend(pair.Key), lend(pair.Value))
			}
			continue
		}
		var line []byte
		for _, pair := range pairs {
			line = writeLine(t.Output(), line, pair.Key, pair.Value)
		}
	}
	return nil
}

// lend returns a string's bytes, which Emit only reads.
func lend(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// run is a value that comes several times in a row.
type run struct {
	value string
	count int
}

func (reduce ReduceFunc) task(t *mr.Task, pairs *mr.Pairs) error {
	var line []byte
	// Growing the job's own slice would copy a common key's values many times.
	var runs []run
	for more := pairs.Next(); more; {
		key, total := pairs.KeyString(), 0
		for same := true; same; same = more && !pairs.NewKey() {
			if len(runs) == 0 || string(pairs.Value()) != runs[len(runs)-1].value {
				runs = append(runs, run{value: pairs.ValueString()})
			}
			count := 1 + (*engine.Pairs)(pairs).SkipRepeats()
			runs[len(runs)-1].count += count
			total += count
			more = pairs.Next()
		}
		// After a failure the values may be only some of the key's.
		if err := t.Err(); err != nil {
			return err
		}
		values := make([]string, 0, total)
		for _, r := range runs {
			for range r.count {
				values = append(values, r.value)
			}
		}
		clear(runs) // The values are garbage once the job has dropped them.
		runs = runs[:0]
		line = writeLine(t.Output(), line, key, reduce(key, values))
	}
	return nil
}

// writeLine writes "key value". It builds a short line in scratch, which it
// returns for the next call, and writes a long one in pieces.
func writeLine(out *mr.Output, scratch []byte, key, value string) []byte {
	const longBytes = 64 << 10
	if len(key)+len(value) < longBytes {
		scratch = append(append(append(scratch[:0], key...), ' '), value...)
		out.Line(scratch)
		return scratch
	}
	// A failed write fails the task.
	_, _ = out.Write(lend(key))
	_, _ = out.Write([]byte{' '})
	out.Line(lend(value))
	return scratch
}
