package store

import (
	"context"
	"net"
)

// Followers send each other no Raft messages until they hold an election, and a
// new connection takes three round trips before it carries the first one. So
// each member keeps two connections to every other ready. A new leader needs
// both, one for entries and one for heartbeats.

// keepSpares offers connections for Raft's use until line ends. It holds one
// itself, and spares, which must have a capacity of one, holds the other.
func (ps *peers) keepSpares(line context.Context, address string, to seat, spares chan<- net.Conn) {
	for line.Err() == nil {
		conn, _, err := ps.node.call(line, address, purposeRaft, to.ID)
		if err != nil {
			pause(line, maxRedial, nil)
			continue
		}
		select {
		case spares <- conn:
		case <-line.Done(): // which closes the connections
		}
	}
}

// takeSpare returns a connection to a member, or nil if none is ready.
func (ps *peers) takeSpare(s seat) net.Conn {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.watched[s.ID]; p != nil {
		select {
		case conn := <-p.spares:
			return conn
		default:
		}
	}
	return nil
}
