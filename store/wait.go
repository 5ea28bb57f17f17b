package store

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// latest holds a value that goroutines can wait on.
type latest[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// get returns the value, and a channel that the next set closes.
func (l *latest[T]) get() (T, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return l.value, l.changed
}

func (l *latest[T]) load() T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.value
}

func (l *latest[T]) set(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.value = value
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// until waits for a value that passes ok.
func (l *latest[T]) until(ctx context.Context, ok func(T) bool) (T, error) {
	for {
		value, changed := l.get()
		if ok(value) {
			return value, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return value, context.Cause(ctx)
		}
	}
}

// pause waits for d, or until early delivers. It reports whether ctx goes on.
func pause(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-early:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// await makes a call to the library and waits for its outcome. The library's
// own timeouts cover only queueing (https://github.com/hashicorp/raft/issues/498).
func await[F raft.Future](ctx context.Context, call func() F) (future F, err error) {
	done := make(chan F, 1)
	go func() {
		f := call()
		_ = f.Error() // waits; the outcome is read below
		done <- f
	}()
	select {
	case future = <-done:
		return future, future.Error()
	case <-ctx.Done():
		return future, context.Cause(ctx)
	}
}

// either returns a context that ends when a or b does.
func either(a, b context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(a)
	stop := context.AfterFunc(b, func() { cancel(context.Cause(b)) })
	return ctx, func() { stop(); cancel(nil) }
}
