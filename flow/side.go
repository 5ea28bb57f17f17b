package flow

import (
	"fmt"

	"github.com/raftmr/raftmr/internal/pipeline"
)

// Side is a small collection, all of which a step's function gets as a value of
// type S. Each process loads it once and shares it between calls, so functions
// must not change it. A task's side inputs may take about a quarter of --memory.
type Side[S any] pipeline.Side[S]

// AsSlice returns a side input that has a collection's records, in order.
func AsSlice[T any](c Collection[T]) Side[[]T] {
	const overhead = 2 // A growing slice is copied.
	return Side[[]T](pipeline.NewSide(data(c), pipeline.Called("AsSlice"), overhead,
		func() []T { return nil },
		func(all []T, record T) ([]T, error) { return append(all, record), nil }))
}

// AsMap returns a side input that maps each key to its value. The job fails if a key comes twice.
func AsMap[K comparable, V any](c Collection[Pair[K, V]]) Side[map[K]V] {
	const overhead = 3 // A map may be less than half full.
	return Side[map[K]V](pipeline.NewSide(data(c), pipeline.Called("AsMap"), overhead,
		func() map[K]V { return map[K]V{} },
		func(all map[K]V, pair Pair[K, V]) (map[K]V, error) {
			before := len(all)
			if all[pair.Key] = pair.Value; len(all) == before {
				return nil, fmt.Errorf("AsMap got the key %.200q twice; use ReduceByKey or Collect first", fmt.Sprint(pair.Key))
			}
			return all, nil
		}))
}

// MapWith is [Map] with a side input.
func MapWith[T, S, U any](c Collection[T], side Side[S], f func(T, S) U) Collection[U] {
	return Collection[U](pipeline.Map(data(c), pipeline.Called("MapWith"), pipeline.With(pipeline.Side[S](side), func(value S) func(T) U {
		return func(record T) U { return f(record, value) }
	})))
}

// FlatMapWith is [FlatMap] with a side input.
func FlatMapWith[T, S, U any](c Collection[T], side Side[S], f func(record T, side S, emit func(U)) error) Collection[U] {
	return Collection[U](pipeline.FlatMap(data(c), pipeline.Called("FlatMapWith"), pipeline.With(pipeline.Side[S](side), func(value S) func(T, func(U)) error {
		return func(record T, emit func(U)) error { return f(record, value, emit) }
	})))
}

// FilterWith is [Filter] with a side input.
func FilterWith[T, S any](c Collection[T], side Side[S], keep func(T, S) bool) Collection[T] {
	return Collection[T](pipeline.Filter(data(c), pipeline.Called("FilterWith"), pipeline.With(pipeline.Side[S](side), func(value S) func(T) bool {
		return func(record T) bool { return keep(record, value) }
	})))
}
