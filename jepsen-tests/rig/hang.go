package rig

import (
	"sync/atomic"

	"github.com/raftmr/raftmr/jepsen-tests/host"
)

// Hang holds up some of a worker's file-system calls, as a dead disk or file
// server does. The worker goes on sending heartbeats.
type Hang struct {
	node   *Node
	match  func(host.Call) bool
	resume chan struct{}
	struck atomic.Bool
}

// Hang holds up each matching call of a worker and of its tasks until Release,
// also after a restart. A worker has one hang at a time.
func (n *Node) Hang(match func(host.Call) bool) *Hang {
	h := &Hang{node: n, match: match, resume: make(chan struct{})}
	n.hang.Store(h)
	return h
}

// Struck reports whether any call has been held up.
func (h *Hang) Struck() bool { return h.struck.Load() }

// Release lets the calls go on. It may be called more than once.
func (h *Hang) Release() {
	if h.node.hang.CompareAndSwap(h, nil) {
		close(h.resume)
	}
}

// intercept is the node's [host.Handler].
func (n *Node) intercept(call host.Call) <-chan struct{} {
	if call.IsSync {
		n.synced.Sync(call.SyncedFile())
	}
	if h := n.hang.Load(); h != nil && h.match(call) {
		h.struck.Store(true)
		return h.resume
	}
	return nil
}
