// Package dial makes the connections between raftmr's processes.
//
// It differs from net.Dialer in how it treats host names. Callers allow a
// connection only a second or two, so that they notice a dead host quickly,
// while a resolver waits five seconds before it tries its second name server.
// So the time limit here starts once the name is resolved, a lookup goes on
// after its caller has given up, and a name's last good addresses are used
// while the name servers are slow or failing.
package dial

import (
	"cmp"
	"context"
	"net"
	"time"
)

// nextAddressAfter is the head start that each of a name's addresses has over
// the next. It is the delay that RFC 8305 recommends.
const nextAddressAfter = 250 * time.Millisecond

// Dialer connects to HOST:PORT addresses. All Dialers share what they have
// learned about names.
type Dialer struct {
	// Timeout limits connecting, and does not count the time spent resolving
	// the host's name. Zero means no limit.
	Timeout time.Duration
}

// DialContext connects to address. It has the signature of net.Dialer's method.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	targets, err := Resolve(ctx, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	if d.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.Timeout)
		defer cancel()
	}
	return connectToAny(ctx, network, targets)
}

// connectToAny returns the first connection that succeeds. It tries the next
// target when one fails or is slow. If all fail, it returns the first one's error.
func connectToAny(ctx context.Context, network string, targets []string) (net.Conn, error) {
	if len(targets) == 1 {
		return new(net.Dialer).DialContext(ctx, network, targets[0])
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var first net.Conn
	var firstErr error
	firstEnded := make(chan struct{})
	go func() {
		defer close(firstEnded)
		if first, firstErr = new(net.Dialer).DialContext(ctx, network, targets[0]); firstErr == nil {
			cancel()
		}
	}()
	select {
	case <-firstEnded:
	case <-time.After(nextAddressAfter):
	}
	other, otherErr := connectToAny(ctx, network, targets[1:])
	if otherErr == nil {
		cancel()
	}
	<-firstEnded
	if first != nil && other != nil {
		_ = other.Close()
	}
	if conn := cmp.Or(first, other); conn != nil {
		return conn, nil
	}
	return nil, firstErr
}
