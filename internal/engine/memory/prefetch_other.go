//go:build !amd64 && !arm64

package memory

import "unsafe"

// Prefetch is only a hint, which this platform goes without.
func Prefetch(_, _ unsafe.Pointer) {}

// PrefetchEach is only a hint too.
func PrefetchEach([]unsafe.Pointer, uintptr) {}
