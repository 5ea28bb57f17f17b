package client_test

import (
	"net"
	"testing"
	"time"

	"github.com/raftmr/raftmr/coordinator"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/dial/dialtest"
	"github.com/raftmr/raftmr/store"
)

// distantListener puts 100 ms each way on every connection.
type distantListener struct{ net.Listener }

func (l distantListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return dialtest.Slow(conn, func() time.Duration { return 100 * time.Millisecond }), nil
}

func TestClientReachesADistantCoordinatorThroughASlowNameServer(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	names := dialtest.Start(t)
	identities, err := certs.Ephemeral()
	must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	address := net.JoinHostPort(names.Host, port)
	node, err := coordinator.Start(store.Config{
		Name: "n1", Peers: []store.Peer{{Name: "n1", Address: address}},
		Listener: distantListener{listener}, Dir: t.TempDir(), Identity: identities[certs.Coordinator],
	})
	must(err)
	defer func() { must(node.Close()) }()

	// The answer comes later than any limit on dialing or on a survey.
	time.AfterFunc(3500*time.Millisecond, func() { names.Answer("127.0.0.1") })
	c, err := client.New(client.Config{Addresses: []string{address}, Identity: identities[certs.Client], Patience: 30 * time.Second})
	must(err)
	defer c.Close()
	must(c.Survey(t.Context()).Problem)
	_, err = c.Workers(t.Context())
	must(err)
}
