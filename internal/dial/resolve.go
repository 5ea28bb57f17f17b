package dial

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"
)

const (
	// lookupTimeout lets the resolver, with its default of five seconds for
	// each name server, try the three that it supports twice each.
	lookupTimeout = 30 * time.Second
	// freshAnswerWait is how long a dial waits for a name's current addresses
	// when it has earlier ones. A healthy name server answers well within it,
	// so a host that has moved is found at the first try.
	freshAnswerWait = 200 * time.Millisecond
)

// names maps each host name that this process has dialed to its *name.
var names sync.Map

// name is what is known about one host name.
type name struct {
	mu        sync.Mutex
	addresses []net.IPAddr // from the last lookup that succeeded
	err       error        // from the last lookup
	// slow reports that the name servers last took longer than
	// freshAnswerWait, so that waiting for them again would only delay a dial.
	slow bool
	// lookupEnded is closed when the lookup under way ends. It is nil between lookups.
	lookupEnded chan struct{}
}

// Resolve turns HOST:PORT into one or more IP:PORT addresses, best first.
func Resolve(ctx context.Context, address string) ([]string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if _, err := netip.ParseAddr(host); err == nil || host == "" {
		return []string{address}, nil
	}
	known, _ := names.LoadOrStore(host, new(name))
	addresses, err := known.(*name).resolve(ctx, host)
	var targets []string
	for _, ip := range addresses {
		targets = append(targets, net.JoinHostPort(ip.String(), port))
	}
	return targets, err
}

func (n *name) resolve(ctx context.Context, host string) ([]net.IPAddr, error) {
	n.mu.Lock()
	if n.lookupEnded == nil {
		n.lookupEnded = make(chan struct{})
		go n.lookUp(net.DefaultResolver, host)
	}
	lookupEnded, kept, slow := n.lookupEnded, n.addresses, n.slow
	n.mu.Unlock()

	var useKept <-chan time.Time
	if len(kept) > 0 {
		if slow {
			return kept, nil
		}
		useKept = time.After(freshAnswerWait)
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-lookupEnded:
	case <-useKept:
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	n.slow = n.slow || n.lookupEnded == lookupEnded
	if len(n.addresses) == 0 {
		return nil, n.err
	}
	return n.addresses, nil
}

// lookUp asks the name servers. It belongs to no one dial, so that its answer
// serves the next dial even if every caller has given up by then.
func (n *name) lookUp(resolver *net.Resolver, host string) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	began := time.Now()
	addresses, err := resolver.LookupIPAddr(ctx, host)
	if err == nil && len(addresses) == 0 {
		err = &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.err = err; err == nil {
		n.addresses = addresses
	}
	n.slow = time.Since(began) > freshAnswerWait
	close(n.lookupEnded)
	n.lookupEnded = nil
}
