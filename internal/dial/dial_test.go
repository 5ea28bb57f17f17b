package dial

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/raftmr/raftmr/internal/dial/dialtest"
)

// listen opens a port on 127.0.0.1, and returns its address under the server's host name.
func listen(t *testing.T, server *dialtest.NameServer) (net.Listener, string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	_, port, _ := net.SplitHostPort(l.Addr().String())
	return l, net.JoinHostPort(server.Host, port)
}

func mustConnect(t *testing.T, d Dialer, address string) {
	t.Helper()
	conn, err := d.DialContext(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
}

func awaitAddress(t *testing.T, address, ip string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
		targets, err := Resolve(t.Context(), address)
		if err == nil && strings.HasPrefix(targets[0], ip+":") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s resolves to %v (%v), want %s", address, targets, err, ip)
		}
	}
}

func TestTimeoutDoesNotCountResolving(t *testing.T) {
	server := dialtest.Start(t)
	_, address := listen(t, server)
	d := Dialer{Timeout: time.Second}
	time.AfterFunc(d.Timeout*3/2, func() { server.Answer("127.0.0.1") })
	mustConnect(t, d, address)
}

func TestLookupOutlivesACallerThatGivesUp(t *testing.T) {
	server := dialtest.Start(t)
	_, address := listen(t, server)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := (Dialer{}).DialContext(ctx, "tcp", address); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want the caller's deadline", err)
	}
	known, _ := names.Load(server.Host)
	n := known.(*name)
	n.mu.Lock()
	lookupEnded := n.lookupEnded
	n.mu.Unlock()
	if lookupEnded == nil {
		t.Fatal("the lookup ended with its caller")
	}
	server.Answer("127.0.0.1")
	<-lookupEnded
	server.Answer()
	mustConnect(t, Dialer{}, address)
}

func TestLastGoodAddressIsKeptUntilThereIsANewOne(t *testing.T) {
	server := dialtest.Start(t)
	_, address := listen(t, server)
	server.Answer("127.0.0.1")
	mustConnect(t, Dialer{}, address)
	server.Answer()
	mustConnect(t, Dialer{}, address)
	server.Silence()
	mustConnect(t, Dialer{}, address)
	server.Answer("127.0.0.2")
	awaitAddress(t, address, "127.0.0.2")
}

func TestNameThatNeverResolvedIsNamedInTheError(t *testing.T) {
	server := dialtest.Start(t)
	server.Answer()
	_, err := Dialer{}.DialContext(t.Context(), "tcp", server.Host+":1")
	if failure, ok := errors.AsType[*net.DNSError](err); !ok || failure.Name != server.Host {
		t.Fatalf("got %v, want a failed lookup of %s", err, server.Host)
	}
}

func TestEveryAddressIsTriedAndARefusalIsReported(t *testing.T) {
	server := dialtest.Start(t)
	open, _ := listen(t, server)
	closed, address := listen(t, server)
	_ = closed.Close()
	for _, targets := range [][]string{
		{closed.Addr().String(), closed.Addr().String(), open.Addr().String()},
		{open.Addr().String(), closed.Addr().String()},
	} {
		conn, err := connectToAny(t.Context(), "tcp", targets)
		if err != nil || conn.RemoteAddr().String() != open.Addr().String() {
			t.Fatalf("%v: got %v, %v", targets, conn, err)
		}
		_ = conn.Close()
	}
	server.Answer("127.0.0.1", "127.0.0.1")
	if _, err := (Dialer{}).DialContext(t.Context(), "tcp", address); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("got %v, want a refusal", err)
	}
}
