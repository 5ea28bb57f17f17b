//go:build amd64 || arm64

package memory

import "unsafe"

// Prefetch asks for two addresses to be brought into the cache. Unlike a load it
// doesn't wait for them, so the misses overlap with the work that follows.
//
//go:noescape
func Prefetch(first, second unsafe.Pointer)

// PrefetchEach is Prefetch for each start, and for the address that is offset bytes after it.
//
//go:noescape
func PrefetchEach(starts []unsafe.Pointer, offset uintptr)
