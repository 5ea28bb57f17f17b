// Package dashboard shows a cluster in a browser.
//
// It holds a client's certificate, so it serves only on loopback, only under
// its own host name, only to its own pages, and only below a random path. The
// token is in the path rather than a cookie because a browser sends cookies to
// every port of a host. Pages put users' text in text nodes alone, and their
// content security policy allows nothing else.
package dashboard

import (
	"context"
	"crypto/subtle"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
)

//go:embed web
var web embed.FS

// AnyPort is the address that lets the system choose a port.
const AnyPort = "127.0.0.1:0"

// ErrBadAddress means that an address isn't a port on this machine's loopback.
var ErrBadAddress = errors.New("the dashboard listens only on loopback, as in 127.0.0.1:8080")

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Referrer-Policy":              "no-referrer",
	"Cache-Control":                "no-store",
	"X-Content-Type-Options":       "nosniff",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
}

// Server is a dashboard that has its port.
type Server struct {
	listener net.Listener
	// host is the only Host header that is served.
	host  string
	token string

	opened   chan struct{}
	openOnce sync.Once
}

// Listen takes a loopback address, such as AnyPort.
func Listen(address string) (*Server, error) {
	host, port, err := net.SplitHostPort(address)
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if err != nil || !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("%w, not on %q; reach it from another machine with ssh -L", ErrBadAddress, address)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	// Browsers leave out the default port.
	return &Server{listener: listener, host: strings.TrimSuffix(listener.Addr().String(), ":80"), token: id.Random(16), opened: make(chan struct{})}, nil
}

// URL is the address to open. Whoever has it can see and cancel jobs.
func (s *Server) URL() string { return "http://" + s.host + "/" + s.token + "/" }

// Opened closes once somebody has come with the token.
func (s *Server) Opened() <-chan struct{} { return s.opened }

// Serve shows c's cluster until ctx ends, and then gives up the port. The commands
// that the page suggests get the flags.
func (s *Server) Serve(ctx context.Context, c *client.Client, flags report.ClusterFlags) error {
	a := &api{life: ctx, client: c, flags: flags}
	server := &http.Server{Handler: s.guard(a.routes()), ReadHeaderTimeout: 10 * time.Second}
	// After a tunnel has stalled, a browser would try each of its dead connections in turn.
	server.SetKeepAlivesEnabled(false)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// guard turns strangers away, and passes on the path below the token.
func (s *Server) guard(next http.Handler) http.Handler {
	next = http.StripPrefix("/"+s.token, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		token, _, below := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch {
		case r.Host != s.host || !s.fromOwnPage(r) || subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1:
			http.Error(w, "Open the whole address that `raftmr ui` printed.", http.StatusForbidden)
		case !below:
			http.Redirect(w, r, s.URL(), http.StatusFound)
		default:
			s.openOnce.Do(func() { close(s.opened) })
			next.ServeHTTP(w, r)
		}
	})
}

// fromOwnPage is false for what another site's page asks for. A person who
// follows a link there, as in a terminal that runs in the browser, may come in.
func (s *Server) fromOwnPage(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+s.host {
		return false
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return true
	default:
		return r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	}
}
