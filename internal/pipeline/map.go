package pipeline

import (
	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/engine/codec"
)

// mapper is a receiver that gives one result for each record. Each kind of step
// has its own loop, so that a record costs no call but that of the user's function.
type mapper[T, U any] struct {
	stepper[T]
	task *engine.Task
	next receiver[U]
	// fill makes a result for each of the records, and keeps count up to date. It may stop early.
	fill func(results []U, records []T)

	// The first count results have yet to be passed on, with these origins.
	results []U
	origins []origin
	count   int
	// bytes counts what they point to, if size is set.
	size  func(*U) int
	bytes int
}

// addMapper adds a node whose receivers are mappers. Loop is their fill.
func addMapper[T, U, F any](in Data[T], step Step, f Func[F], loop func(m *mapper[T, U], f F, results []U, records []T)) Data[U] {
	return addTransform(in, step, f, func(o *operator, f F, results codec.Codec[U], next []any) receiver[T] {
		m := &mapper[T, U]{task: o.task, next: fanOut(o, results, next), results: make([]U, batchLength[U]()), size: results.Size}
		m.stepper = stepper[T]{op: o, skippable: true, handle: m.mapAll, flush: m.send, end: m.next.Finish}
		m.fill = func(results []U, records []T) { loop(m, f, results, records) }
		return m
	})
}

func (m *mapper[T, U]) mapAll(records []T, origins []origin) error {
	defer func() { m.at += m.count }() // After a panic, that is the record to blame.
	for m.send(); m.at < len(records); m.send() {
		n := min(len(records)-m.at, len(m.results))
		m.origins = origins[m.at:]
		m.fill(m.results[:n], records[m.at:][:n])
		m.at += m.count
	}
	return nil
}

// isFull counts a result that may hold much more than its record did. It reports whether the batch should end there.
func (m *mapper[T, U]) isFull(result *U) bool {
	m.bytes += m.size(result)
	return m.bytes >= batchBytes
}

func (m *mapper[T, U]) send() {
	count, large := m.count, m.bytes >= batchBytes
	if m.count, m.bytes = 0, 0; count > 0 {
		m.next.Push(m.results[:count], m.origins[:count])
	}
	if large {
		clear(m.results[:count]) // Large records must not stay reachable.
	}
}

// Map replaces each record with what f returns for it.
func Map[T, U any](in Data[T], step Step, f Func[func(T) U]) Data[U] {
	return addMapper(in, step, f, func(m *mapper[T, U], f func(T) U, results []U, records []T) {
		for i, full := 0, false; i < len(records) && !full; i++ {
			results[i] = f(records[i])
			full = m.size != nil && m.isFull(&results[i])
			m.count = i + 1
			m.task.Progress()
		}
	})
}

// MapValues replaces the value of each pair with what f returns for it.
func MapValues[K comparable, V, U any](in Data[Pair[K, V]], step Step, f func(V) U) Data[Pair[K, U]] {
	return KeepKeys(addMapper(in, step, Plain(f), func(m *mapper[Pair[K, V], Pair[K, U]], f func(V) U, results []Pair[K, U], records []Pair[K, V]) {
		for i, full := 0, false; i < len(records) && !full; i++ {
			results[i].Key, results[i].Value = records[i].Key, f(records[i].Value)
			full = m.size != nil && m.isFull(&results[i])
			m.count = i + 1
			m.task.Progress()
		}
	}), step)
}

// KeyBy pairs each record with the key that f returns for it.
func KeyBy[T any, K comparable](in Data[T], step Step, f func(T) K) Data[Pair[K, T]] {
	return addMapper(in, step, Plain(f), func(m *mapper[T, Pair[K, T]], f func(T) K, results []Pair[K, T], records []T) {
		for i := range records {
			results[i].Key = f(records[i])
			results[i].Value = records[i]
			m.count = i + 1
			m.task.Progress()
		}
	})
}

// Values gives the value of each pair.
func Values[K comparable, V any](in Data[Pair[K, V]], step Step) Data[V] {
	return addMapper(in, step, Plain(struct{}{}), func(m *mapper[Pair[K, V], V], _ struct{}, results []V, records []Pair[K, V]) {
		for i := range records {
			results[i] = records[i].Value
		}
		m.count = len(records)
	})
}

// Project is a Map whose results f makes in place from parts of its records, so they are about as large.
func Project[T, U any](in Data[T], step Step, f func(result *U, record *T)) Data[U] {
	return addMapper(in, step, Plain(f), func(m *mapper[T, U], f func(*U, *T), results []U, records []T) {
		for i := range records {
			f(&results[i], &records[i])
			m.count = i + 1
		}
		m.task.Progress()
	})
}
