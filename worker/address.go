package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

// listen opens the worker's port and settles its address. It returns neither a
// listener nor an error if the worker is stopped first.
func (w *worker) listen(ctx context.Context, drain <-chan struct{}) (net.Listener, error) {
	host, port, err := net.SplitHostPort(w.Advertise)
	if err != nil {
		host, port = strings.Trim(w.Advertise, "[]"), ""
	}
	// An advertised address may be a gateway's, so it can't be bound itself.
	bind := cmp.Or(w.Listen, net.JoinHostPort("", port))
	bindHost, bindPort, err := net.SplitHostPort(bind)
	if err != nil {
		return nil, fmt.Errorf("%w; --listen takes HOST:PORT", err)
	}
	if !namesHost(host) {
		if host = bindHost; !namesHost(host) {
			if host, err = w.awaitRoute(ctx, drain); host == "" {
				return nil, err
			}
		}
		if w.Listen == "" {
			bind = net.JoinHostPort(host, bindPort)
		}
	}
	listener, err := net.Listen("tcp", bind)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if port == "" || port == "0" {
		port = fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	}
	w.address = net.JoinHostPort(host, port)
	return listener, nil
}

func namesHost(host string) bool { return host != "" && !net.ParseIP(host).IsUnspecified() }

// awaitRoute returns the local address that routes to the cluster. A worker may
// start before its network is up, or before the coordinators' names resolve.
func (w *worker) awaitRoute(ctx context.Context, drain <-chan struct{}) (string, error) {
	if len(w.Cluster) == 0 {
		return "", errors.New("no coordinator's address was given; name one with --cluster")
	}
	for tries := 0; ; tries++ {
		host, err := route(ctx, w.Cluster)
		if _, malformed := errors.AsType[*net.AddrError](err); malformed {
			return "", fmt.Errorf("%w; a coordinator's address is HOST:PORT", err)
		}
		if err == nil {
			return host, nil
		}
		if tries%60 == 0 {
			w.Logger.Warn("no route to the cluster yet; check --cluster", "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return "", nil
		case <-drain:
			return "", nil
		}
	}
}

// route prefers an address that other hosts can reach too.
func route(ctx context.Context, cluster []string) (host string, err error) {
	for _, address := range cluster {
		// Connecting a UDP socket picks a route and sends nothing.
		conn, failure := new(net.Dialer).DialContext(ctx, "udp", address)
		if failure != nil {
			err = failure
			continue
		}
		local := conn.LocalAddr().(*net.UDPAddr).IP
		conn.Close()
		if host = local.String(); !local.IsLoopback() {
			break
		}
	}
	if host != "" {
		return host, nil
	}
	return "", err
}
