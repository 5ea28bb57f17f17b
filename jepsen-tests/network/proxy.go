package network

import (
	"bytes"
	"context"
	"io"
	"net"
	"time"
)

// link is one connection through a proxy.
type link struct {
	request, reply Flow
	hangUp         context.CancelFunc
}

// Proxy forwards connections from front to a node's own port at back. Close it
// when the node dies, so that callers are refused as they would be without it.
func (n *Network) Proxy(node Name, front, back string) (io.Closer, error) {
	listener, err := net.Listen("tcp", front)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go n.carry(conn, node, back)
		}
	}()
	return listener, nil
}

func (n *Network) carry(caller net.Conn, node Name, back string) {
	defer caller.Close()
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	from := n.identify(caller)
	l := &link{Flow{from, node, false}, Flow{node, from, true}, hangUp}
	n.mu.Lock()
	n.links[l] = true
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.links, l)
	}()
	if !n.pass(ctx, l.request, time.Now()) {
		return
	}
	callee, err := net.Dial("tcp", back)
	if err != nil {
		return
	}
	defer callee.Close()
	go n.pump(ctx, l, l.request, callee, caller)
	go n.pump(ctx, l, l.reply, caller, callee)
	<-ctx.Done()
}

// segment is bytes on their way, or the end of a flow if it has none.
type segment struct {
	data []byte
	sent time.Time
}

// segmentsInFlight lets a slow link carry many writes at once, as a long wire does.
const segmentsInFlight = 64

// pump carries one flow. Its end has to pass the rules too.
func (n *Network) pump(ctx context.Context, l *link, flow Flow, to, from net.Conn) {
	wire := make(chan segment, segmentsInFlight)
	go send(ctx, wire, from)
	for s := range wire {
		if !n.pass(ctx, flow, s.sent) || len(s.data) == 0 {
			l.hangUp()
			return
		}
		// The other pump finds a dead receiver, after delivering its last words.
		if _, err := to.Write(s.data); err != nil {
			return
		}
	}
}

func send(ctx context.Context, wire chan<- segment, from net.Conn) {
	defer close(wire)
	buffer := make([]byte, 16<<10)
	for size := len(buffer); size > 0; {
		size, _ = from.Read(buffer) // Any error ends the flow, and comes with no bytes.
		select {
		case wire <- segment{bytes.Clone(buffer[:size]), time.Now()}:
		case <-ctx.Done():
			return
		}
	}
}
