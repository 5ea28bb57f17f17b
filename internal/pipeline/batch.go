package pipeline

import (
	"unsafe"

	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/engine/codec"
)

// A batch is small enough to stay in a core's cache while it passes from step to
// step, and large enough to hide the cost of that passing.
const (
	batchRecords = 256
	batchBytes   = 256 << 10
)

// origin says which row, of the batch that was last read from a file, a record
// came from. So an operator must pass on the records that have an origin before
// it returns from Push.
type origin uint16

const noOrigin origin = 0

func originOf(row int) origin { return origin(row + 1) }
func (o origin) row() int     { return int(o) - 1 }

// receiver is an operator, as the one before it sees it. Its methods don't fail
// or panic: they fail the task, and from then on do nothing.
type receiver[T any] interface {
	// Push takes records, and may change both slices until it returns.
	Push(records []T, origins []origin)
	// Finish says that there are no more.
	Finish()
}

func batchLength[T any]() int {
	return min(batchRecords, max(batchBytes/max(int(unsafe.Sizeof(*new(T))), 1), 1))
}

// output gathers an operator's results into batches.
type output[T any] struct {
	next receiver[T]
	// The first count elements are the batch so far. There is always room for one more.
	records []T
	origins []origin
	count   int
	// origin is given to the records that are added.
	origin origin
	// bytes counts what the records point to, if size is set.
	size  func(*T) int
	bytes int
	// holding makes a full batch grow, so that its last records can still be withdrawn.
	holding bool
}

func newOutput[T any](o *operator, records codec.Codec[T], next []any) *output[T] {
	length := batchLength[T]()
	return &output[T]{next: fanOut(o, records, next), records: make([]T, length), origins: make([]origin, length), size: records.Size}
}

// slot returns the place for the next record. Making it there saves a copy.
func (out *output[T]) slot() *T { return &out.records[out.count] }

// keep adds the record that is in the slot.
func (out *output[T]) keep() {
	out.origins[out.count] = out.origin
	if out.count++; out.count == len(out.records) || out.size != nil {
		out.checkSize()
	}
}

func (out *output[T]) add(record T) {
	*out.slot() = record
	out.keep()
}

func (out *output[T]) checkSize() {
	if out.size != nil {
		out.bytes += out.size(&out.records[out.count-1])
	}
	switch full := out.count == len(out.records); {
	case full && out.holding:
		out.records, out.origins = append(out.records, *new(T)), append(out.origins, noOrigin)
	case (full || out.bytes >= batchBytes) && !out.holding:
		out.flush()
	}
}

func (out *output[T]) flush() {
	if out.count > 0 {
		out.next.Push(out.records[:out.count], out.origins[:out.count])
	}
	if out.bytes >= batchBytes {
		clear(out.records[:out.count]) // Large records must not stay reachable.
	}
	out.count, out.bytes = 0, 0
}

func (out *output[T]) Finish() {
	out.flush()
	out.next.Finish()
}

// fanOut returns a receiver that passes its records to each of next.
func fanOut[T any](o *operator, records codec.Codec[T], next []any) receiver[T] {
	if len(next) == 1 {
		return next[0].(receiver[T])
	}
	f := &fork[T]{op: o, copier: copier[T]{codec: records, heap: &o.heap}}
	for _, r := range next {
		f.next = append(f.next, r.(receiver[T]))
	}
	return f
}

// fork gives each receiver records of its own. The last one gets the originals.
type fork[T any] struct {
	op      *operator
	next    []receiver[T]
	copier  copier[T]
	records []T
	origins []origin
}

func (f *fork[T]) Push(records []T, origins []origin) {
	for i, next := range f.next {
		if i == len(f.next)-1 {
			next.Push(records, origins)
			return
		}
		f.records, f.origins = append(f.records[:0], records...), append(f.origins[:0], origins...)
		f.op.protect(func() error {
			for j := range f.records {
				f.copier.detach(&f.records[j])
			}
			return nil
		})
		next.Push(f.records, f.origins)
	}
}

func (f *fork[T]) Finish() {
	for _, next := range f.next {
		next.Finish()
	}
}

// copier makes deep copies.
type copier[T any] struct {
	codec   codec.Codec[T]
	heap    *codec.Heap
	encoded []byte
}

// detach makes a value share nothing that can be changed with any other.
func (c *copier[T]) detach(value *T) {
	if c.codec.Mutable {
		c.encoded = c.codec.Append(c.encoded[:0], value)
		c.codec.Decode(value, c.encoded, c.heap)
	}
}

// stepper is a receiver that handles one record after another.
type stepper[T any] struct {
	op *operator
	// handle works on the records from at onward, and keeps at on the current one.
	handle func(records []T, origins []origin) error
	at     int
	// skippable means that a failure is the fault of the current record alone,
	// which --skip-bad-records may then leave out.
	skippable bool
	// flush is called after each batch, and end after the last. Either may be nil.
	flush, end func()
}

func (s *stepper[T]) Push(records []T, origins []origin) {
	o := s.op
	for s.at = 0; s.at < len(records) && o.task.Err() == nil; s.at++ {
		err := engine.Protect(func() error { return s.handle(records, origins) })
		switch {
		case err == nil:
		case s.skippable:
			o.reject(records[s.at], origins[s.at], err)
		default:
			o.task.Fail(o.node.Blame(err))
		}
	}
	if s.flush != nil {
		s.flush()
	}
}

func (s *stepper[T]) Finish() {
	if s.end != nil {
		s.op.protect(func() error { s.end(); return nil })
	}
}
