package pipeline

import (
	"github.com/raftmr/raftmr/internal/engine/codec"
	"github.com/raftmr/raftmr/internal/engine/column"
	"github.com/raftmr/raftmr/internal/pipeline/planner"
)

// JoinKind says which records a join gives.
type JoinKind struct {
	// Matches is each pairing of a left and a right record with the same key.
	Matches bool
	// Left and Right are the records of that side whose key the other side lacks.
	Left, Right bool
}

// Join calls pair for each result. A side that is missing is nil.
func Join[K comparable, L, R, U any](left Data[Pair[K, L]], right Data[Pair[K, R]], step Step, kind JoinKind, pair func(result *U, left *L, right *R)) Data[Pair[K, U]] {
	g := left.Graph()
	result, records := addNode[Pair[K, U]](g, step, planner.Join, left.node, right.node)
	lefts, rights := newPairForm[K, L](g, step), newPairForm[K, R](g, step)
	result.node.Exchange = []planner.Form{g.addForm(lefts), g.addForm(rights)}
	result.node.Broadcastable = [2]bool{!kind.Left, !kind.Right}
	g.code[result.node.ID].start = func(o *operator, next []any) any {
		out := newOutput(o, records, next)
		if o.StreamsRight {
			mirrored := JoinKind{Matches: kind.Matches, Left: kind.Right, Right: kind.Left}
			return newJoiner(o, mirrored, rights, lefts.values, out, func(result *U, r *R, l *L) { pair(result, l, r) })
		}
		return newJoiner(o, kind, lefts, rights.values, out, pair)
	}
	return KeepKeys(result, step)
}

// joiner joins the records that are pushed to it, whose values are of type S, to
// those of a stage input, whose values are of type O. Its kind takes the pushed side for the left.
type joiner[K comparable, S, O, U any] struct {
	stepper[Pair[K, S]]
	kind   JoinKind
	keys   codec.Codec[K]
	copies copier[S]
	others codec.Codec[O]
	pair   func(*U, *S, *O)
	out    *output[Pair[K, U]]

	// These are fields so that they need no allocation.
	key     K
	copied  S
	other   O
	encoded column.Bytes
}

func newJoiner[K comparable, S, O, U any](o *operator, kind JoinKind, streamed *pairForm[K, S], others codec.Codec[O], out *output[Pair[K, U]], pair func(*U, *S, *O)) receiver[Pair[K, S]] {
	j := &joiner[K, S, O, U]{kind: kind, keys: streamed.keys, copies: copier[S]{codec: streamed.values, heap: &o.heap}, others: others, pair: pair, out: out}
	j.op, j.flush, j.end, out.size = o, out.flush, out.Finish, nil
	if o.Action == planner.TableJoin {
		j.useTable()
	} else {
		j.useMerge()
	}
	return j
}

// match gives one pairing. Each but the record's last needs its own copy of the record's value.
func (j *joiner[K, S, O, U]) match(record *Pair[K, S], other []byte, last bool) {
	value := &record.Value
	if !last && j.copies.codec.Mutable {
		j.copied, value = record.Value, &j.copied
		j.copies.detach(value)
		j.out.bytes += len(j.copies.encoded)
	}
	// The other value counts toward the size of the batch. The pushed records came
	// in one batch, so what they point to is bounded already.
	out, n := j.out, j.out.count
	j.others.Decode(&j.other, other, &j.op.heap)
	j.pair(&out.records[n].Value, value, &j.other)
	out.records[n].Key, out.origins[n], out.count = record.Key, out.origin, n+1
	if out.bytes += len(other); n+1 == len(out.records) || out.bytes >= batchBytes {
		out.flush()
	}
}

func (j *joiner[K, S, O, U]) give(key *K, streamed *S, other *O) {
	result := j.out.slot()
	result.Key = *key
	j.pair(&result.Value, streamed, other)
	if j.out.keep(); j.out.bytes >= batchBytes {
		j.out.flush()
	}
}

func (j *joiner[K, S, O, U]) unmatched(record *Pair[K, S]) {
	if j.kind.Left {
		j.give(&record.Key, &record.Value, nil)
	}
}

func (j *joiner[K, S, O, U]) useTable() {
	t, probe, results := openTable(j.op, j.keys.IsInteger()), new(probe), make([]found, column.MaxRows)
	j.handle = func(records []Pair[K, S], origins []origin) error {
		for j.at < len(records) {
			part := records[j.at:min(j.at+column.MaxRows, len(records))]
			if keys := column.Field(part, &part[0].Key); t.dense != nil {
				t.dense.findAll(j.keys.Integers(keys, &t.dense.integers), results[:len(part)])
			} else {
				j.keys.EncodeAll(&j.encoded, keys)
				probe.findAll(t, &j.encoded, results[:len(part)])
			}
			j.matchAll(t, part, origins[j.at:], results)
			j.at += len(part)
		}
		return nil
	}
}

// matchAll gives the results of records that have been looked up in a table.
func (j *joiner[K, S, O, U]) matchAll(t *table, records []Pair[K, S], origins []origin, results []found) {
	for i := range records {
		record, f := &records[i], results[i]
		switch j.out.origin = origins[i]; {
		case f.end == 0:
			j.unmatched(record)
		case j.kind.Matches:
			for entry := f.last; f.last != noEntry && t.next(entry) != f.last && j.op.task.Err() == nil; entry = t.next(entry) {
				value := t.value(t.next(entry))
				j.match(record, t.space[value.Start:value.End], false)
			}
			j.match(record, t.space[f.start:f.end], true)
		}
	}
}

func (j *joiner[K, S, O, U]) useMerge() {
	var onlyOther func(key, value []byte)
	if j.kind.Right {
		onlyOther = func(key, value []byte) {
			j.keys.Decode(&j.key, key, &j.op.heap)
			j.others.Decode(&j.other, value, &j.op.heap)
			j.out.bytes += len(value)
			j.give(&j.key, nil, &j.other)
		}
	}
	cursor := newMergeCursor(j.op, onlyOther)
	// Matches has the values of the key that was last sought.
	var matches *valueList
	sought := new(K)
	j.handle = func(records []Pair[K, S], _ []origin) error {
		for ; j.at < len(records); j.at++ {
			record, row := &records[j.at], j.at%column.MaxRows
			if row == 0 {
				j.keys.EncodeAll(&j.encoded, column.Field(records[j.at:min(j.at+column.MaxRows, len(records))], &record.Key))
			}
			if span := j.encoded.Spans[row]; matches == nil || !sameKey(&j.keys, sought, &record.Key) {
				matches, *sought = cursor.seek(j.encoded.Data[span.Start:span.End]), record.Key
			}
			switch {
			case matches.count == 0:
				j.unmatched(record)
			case !j.kind.Matches:
			case matches.only != nil:
				j.match(record, matches.only, true)
			default:
				matches.each(func(value []byte, last bool) { j.match(record, value, last) })
			}
		}
		return nil
	}
	j.end = func() {
		cursor.finish()
		j.out.Finish()
	}
}

// Boxes copies values to the heap, several to an allocation. The zero value is ready.
type Boxes[T any] struct{ free []T }

// Copy returns a pointer to a copy of *value, or nil if value is nil.
func (b *Boxes[T]) Copy(value *T) *T {
	// All the boxes of one allocation stay in memory while any is in use, so they are few.
	const boxesPerAllocation = 8
	if value == nil {
		return nil
	}
	if len(b.free) == 0 {
		b.free = make([]T, boxesPerAllocation)
	}
	box := &b.free[0]
	*box, b.free = *value, b.free[1:]
	return box
}
