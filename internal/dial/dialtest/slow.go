package dialtest

import (
	"bytes"
	"net"
	"time"
)

// Slow returns a connection that carries conn's bytes, each way, after a delay
// that it draws for every write. Like a real link, it keeps the bytes in order,
// has many of them under way at once, and starts with a round trip for TCP's handshake.
func Slow(conn net.Conn, delay func() time.Duration) net.Conn {
	near, far := net.Pipe()
	open := time.Now().Add(delay() + delay())
	go carry(conn, far, open, delay)
	go carry(far, conn, open, delay)
	return near
}

func carry(to, from net.Conn, open time.Time, delay func() time.Duration) {
	type packet struct {
		due  time.Time
		data []byte
	}
	underWay := make(chan packet, 1024)
	go func() {
		defer to.Close()
		for p := range underWay {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // the other direction finds the connection closed
		}
	}()
	defer close(underWay)
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		underWay <- packet{time.Now().Add(max(0, time.Until(open)) + delay()), bytes.Clone(buffer[:n])}
	}
}
