// Package dialtest gives tests a name server on loopback, and slow connections.
package dialtest

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/raftmr/raftmr/internal/id"
)

// NameServer gives the same answer for every name.
type NameServer struct {
	// Host is a name that nothing in this process has resolved before.
	Host string

	socket net.PacketConn

	mu        sync.Mutex
	addresses []string
	silent    bool
	waiting   []query
}

type query struct {
	dnsmessage.Message
	from net.Addr
}

// Start starts a silent name server, and sends the process's lookups to it
// until the test ends. The test must not be parallel.
func Start(t *testing.T) *NameServer {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &NameServer{Host: "host-" + id.Random(4) + ".test.", socket: socket, silent: true}
	original := net.DefaultResolver
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.DialUDP("udp", nil, socket.LocalAddr().(*net.UDPAddr))
	}}
	t.Cleanup(func() {
		net.DefaultResolver = original
		_ = socket.Close()
	})
	go s.serve()
	return s
}

// Answer makes the server give these IPv4 addresses, or a failure if there are
// none. It also answers the queries that arrived while it was silent.
func (s *NameServer) Answer(addresses ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addresses, s.silent = addresses, false
	s.reply()
}

// Silence makes the server answer nothing until the next call of Answer.
func (s *NameServer) Silence() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.silent = true
}

func (s *NameServer) serve() {
	packet := make([]byte, 1500)
	for {
		n, from, err := s.socket.ReadFrom(packet)
		if err != nil {
			return
		}
		q := query{from: from}
		if q.Unpack(packet[:n]) != nil || len(q.Questions) != 1 {
			continue
		}
		s.mu.Lock()
		if s.waiting = append(s.waiting, q); !s.silent {
			s.reply()
		}
		s.mu.Unlock()
	}
}

func (s *NameServer) reply() {
	for _, q := range s.waiting {
		q.Response, q.RecursionAvailable, q.Additionals = true, true, nil
		if len(s.addresses) == 0 {
			q.RCode = dnsmessage.RCodeServerFailure
		}
		for _, address := range s.addresses {
			if question := q.Questions[0]; question.Type == dnsmessage.TypeA {
				q.Answers = append(q.Answers, dnsmessage.Resource{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: netip.MustParseAddr(address).As4()},
				})
			}
		}
		if packet, err := q.Pack(); err == nil {
			_, _ = s.socket.WriteTo(packet, q.from) // a lost answer shows as a failed lookup
		}
	}
	s.waiting = nil
}
