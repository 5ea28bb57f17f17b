// Package nudge wakes a goroutine without waiting for it.
package nudge

// Send wakes the reader of a channel with room for one, now or when it next looks.
func Send(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
