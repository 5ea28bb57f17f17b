package job

import (
	"context"
	"sync"
)

// cell holds a value that is costly to load and is shared between slots. One
// loads it while the rest wait. A failure is not kept, since it may be only
// that the loading attempt was stopped.
type cell[T any] struct {
	// turn is a lock that a stopped attempt can give up waiting for.
	turn   chan struct{}
	loaded bool
	value  T
}

func newCell[T any]() cell[T] { return cell[T]{turn: make(chan struct{}, 1)} }

func (c *cell[T]) get(ctx context.Context, load func() (T, error)) (T, error) {
	return c.getFresh(ctx, func(T) bool { return true }, load)
}

// getFresh loads again if the value that it has won't do.
func (c *cell[T]) getFresh(ctx context.Context, fresh func(T) bool, load func() (T, error)) (value T, err error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return value, ctx.Err()
	}
	if c.loaded && fresh(c.value) {
		return c.value, nil
	}
	if value, err = load(); err == nil {
		c.value, c.loaded = value, true
	}
	return value, err
}

// peek returns the value, unless that has not been loaded or would take a wait.
func (c *cell[T]) peek() (value T, ok bool) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return c.value, c.loaded
	default:
		return value, false
	}
}

// cells is a set of cells that are made as they are asked for. Its zero value is empty.
type cells[K comparable, T any] struct {
	mu    sync.Mutex
	byKey map[K]*cell[T]
}

func (c *cells[K, T]) at(key K) *cell[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey == nil {
		c.byKey = map[K]*cell[T]{}
	}
	if c.byKey[key] == nil {
		c.byKey[key] = new(newCell[T]())
	}
	return c.byKey[key]
}
