package transfer

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
)

// TLS moves one record of 16 KiB in each system call. For bulk data those calls, and
// waking the other side for each, cost more than the encryption. So the connections of
// the shuffle move many records at a time. An idle one holds no buffer.

// socketBytes has room for a copier's buffer, once that is cut into records.
const socketBytes = bufferBytes + bufferBytes/16

var socketBuffers = sync.Pool{New: func() any { return new([socketBytes]byte) }}

// Listener wraps the listener under a Server's TLS. The http.Server must also use [ConnContext].
type Listener struct{ net.Listener }

// Accept implements [net.Listener].
func (l Listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &gatheringConn{Conn: conn}, nil
}

type connKey struct{}

// ConnContext lets a Server find the connection of a request.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		return context.WithValue(ctx, connKey{}, secure.NetConn())
	}
	return ctx
}

// gatheringConn can join several writes into one.
type gatheringConn struct {
	net.Conn
	mu sync.Mutex
	// gathered is nil unless writes are being joined.
	gathered []byte
}

func (c *gatheringConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathered != nil && len(c.gathered)+len(p) <= socketBytes {
		c.gathered = append(c.gathered, p...)
		return len(p), nil
	}
	if err := c.flush(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *gatheringConn) flush() (err error) {
	if len(c.gathered) > 0 {
		_, err = c.Conn.Write(c.gathered)
		c.gathered = c.gathered[:0]
	}
	return err
}

// gather joins the writes that are made until its result is called. A connection
// has one user of it at a time, as HTTP/1 has one request at a time.
func (c *gatheringConn) gather() (send func() error) {
	buffer := socketBuffers.Get().(*[socketBytes]byte)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gathered = buffer[:0]
	return func() error {
		defer socketBuffers.Put(buffer)
		c.mu.Lock()
		defer c.mu.Unlock()
		err := c.flush()
		c.gathered = nil
		return err
	}
}

// readAheadConn reads more than it is asked for, while data is arriving faster than it is read.
type readAheadConn struct {
	net.Conn
	// behind means that the last read of the socket got all that its caller wanted.
	behind bool
	// unread is the rest of buffer, which is nil if there is none.
	buffer *[socketBytes]byte
	unread []byte
}

func (c *readAheadConn) Read(p []byte) (n int, err error) {
	if c.buffer == nil && !c.behind {
		n, err = c.Conn.Read(p)
		c.behind = n == len(p)
		return n, err
	}
	if c.buffer == nil {
		// A socket gives either data or an error.
		c.buffer = socketBuffers.Get().(*[socketBytes]byte)
		n, err = c.Conn.Read(c.buffer[:])
		c.unread, c.behind = c.buffer[:n], n == socketBytes
	}
	n = copy(p, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		socketBuffers.Put(c.buffer)
		c.buffer, c.unread = nil, nil
	}
	return n, err
}
