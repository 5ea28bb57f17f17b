package flow

import (
	"iter"

	"github.com/raftmr/raftmr/internal/pipeline"
)

// Map replaces each record with what f returns for it.
func Map[T, U any](c Collection[T], f func(T) U) Collection[U] {
	return Collection[U](pipeline.Map(data(c), pipeline.Called("Map"), pipeline.Plain(f)))
}

// project is a Map whose results are made from parts of its records, and so are about as large.
func project[T, U any](step pipeline.Step, c Collection[T], f func(result *U, record *T)) Collection[U] {
	return Collection[U](pipeline.Project(data(c), step, f))
}

// TryMap is [Map] for a function that may fail. An error fails the task, or with
// --skip-bad-records leaves the record out.
func TryMap[T, U any](c Collection[T], f func(T) (U, error)) Collection[U] {
	return Collection[U](pipeline.FlatMap(data(c), pipeline.Called("TryMap"), pipeline.Plain(func(record T, emit func(U)) error {
		result, err := f(record)
		if err == nil {
			emit(result)
		}
		return err
	})))
}

// FlatMap replaces each record with those that f emits for it. Emit takes a copy,
// and only f's own goroutine may call it. Errors are as in [TryMap].
func FlatMap[T, U any](c Collection[T], f func(record T, emit func(U)) error) Collection[U] {
	return Collection[U](pipeline.FlatMap(data(c), pipeline.Called("FlatMap"), pipeline.Plain(f)))
}

// Filter keeps the records for which keep returns true.
func Filter[T any](c Collection[T], keep func(T) bool) Collection[T] {
	return Collection[T](pipeline.Filter(data(c), pipeline.Called("Filter"), pipeline.Plain(keep)))
}

// MapPartitions calls f once in each task, with that task's records, which it may
// range over once. It is the place to load a model or open a connection.
func MapPartitions[T, U any](c Collection[T], f func(records iter.Seq[T], emit func(U)) error) Collection[U] {
	return Collection[U](pipeline.MapPartitions(data(c), pipeline.Called("MapPartitions"), f))
}

// Union has all the records of the collections, one collection after another.
func Union[T any](first Collection[T], others ...Collection[T]) Collection[T] {
	var rest []pipeline.Data[T]
	for _, other := range others {
		rest = append(rest, data(other))
	}
	return Collection[T](pipeline.Union(pipeline.Called("Union"), data(first), rest...))
}
