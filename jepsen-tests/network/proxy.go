package network

import (
	"context"
	"io"
	"net"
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
	if !n.pass(ctx, l.request) {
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

// pump carries one flow. Its end has to pass the rules too.
func (n *Network) pump(ctx context.Context, l *link, flow Flow, to, from net.Conn) {
	buffer := make([]byte, 16<<10)
	for {
		size, err := from.Read(buffer)
		if !n.pass(ctx, flow) || err != nil {
			l.hangUp()
			return
		}
		// The other pump finds a dead receiver, after delivering its last words.
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}
