package classic

import (
	"encoding/binary"
	"math/bits"

	"github.com/raftmr/raftmr/mr"
)

// maxRunBits bounds the table of runs, at 10 MiB.
const maxRunBits = 18

// run is a pair and how often it came, with no other value of its key between.
type run struct {
	KeyValue
	count uint64
}

// emitRuns emits each run as one record: a count and the value. A classic job
// has no combiner, but most repeat their pairs ("word", "1").
//
// A key has one slot, and whatever else lands there pushes its run out, so a
// key's values keep their order. The hash has no seed, so every attempt writes
// the same bytes.
func emitRuns(pairs []KeyValue, sink *mr.Sink) {
	var record []byte
	emit := func(r *run) {
		if r.count > 0 {
			record = append(record[:0], r.Key...)
			record = append(binary.AppendUvarint(record, r.count), r.Value...)
			sink.Emit(record[:len(r.Key)], record[len(r.Key):])
		}
	}
	runs := make([]run, 1<<min(bits.Len(uint(len(pairs))), maxRunBits))
	for _, pair := range pairs {
		r := &runs[int(fnv1a(pair.Key))&(len(runs)-1)]
		if r.KeyValue != pair {
			emit(r)
			*r = run{KeyValue: pair}
		}
		r.count++
	}
	for i := range runs {
		emit(&runs[i])
	}
}
