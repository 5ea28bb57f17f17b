package blob

import (
	"sync"
	"time"
)

const awaitEvery = 100 * time.Millisecond

// Await reports a wait for storage as progress, so that slow storage isn't
// taken for a stuck task. It calls progress at intervals and once more from
// done, after which it never does.
func Await(progress func()) (done func()) {
	var mu sync.Mutex
	var timer *time.Timer
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(awaitEvery, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			progress()
			timer.Reset(awaitEvery)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
		progress()
	}
}
