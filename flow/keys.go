package flow

import "github.com/raftmr/raftmr/internal/pipeline"

// KeyBy pairs each record with the key that key returns for it.
func KeyBy[T any, K comparable](c Collection[T], key func(T) K) Collection[Pair[K, T]] {
	return keyBy(pipeline.Called("KeyBy"), c, key)
}

func keyBy[T any, K comparable](step pipeline.Step, c Collection[T], key func(T) K) Collection[Pair[K, T]] {
	return Collection[Pair[K, T]](pipeline.KeyBy(data(c), step, key))
}

// Keys gives the key of each pair.
func Keys[K comparable, V any](c Collection[Pair[K, V]]) Collection[K] {
	return keys(pipeline.Called("Keys"), c)
}

func keys[K comparable, V any](step pipeline.Step, c Collection[Pair[K, V]]) Collection[K] {
	return project(step, c, func(key *K, pair *Pair[K, V]) { *key = pair.Key })
}

// Values gives the value of each pair.
func Values[K comparable, V any](c Collection[Pair[K, V]]) Collection[V] {
	return values(pipeline.Called("Values"), c)
}

func values[K comparable, V any](step pipeline.Step, c Collection[Pair[K, V]]) Collection[V] {
	return Collection[V](pipeline.Values(data(c), step))
}

// MapValues replaces the value of each pair. Prefer it to [Map] where the keys
// stay: pairs that are already grouped by key then need no second shuffle.
func MapValues[K comparable, V, U any](c Collection[Pair[K, V]], f func(V) U) Collection[Pair[K, U]] {
	return mapValues(pipeline.Called("MapValues"), c, f)
}

func mapValues[K comparable, V, U any](step pipeline.Step, c Collection[Pair[K, V]], f func(V) U) Collection[Pair[K, U]] {
	return Collection[Pair[K, U]](pipeline.MapValues(data(c), step, f))
}
