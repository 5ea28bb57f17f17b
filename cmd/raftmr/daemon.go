package main

import (
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/cmd/internal/monitor"
	"github.com/raftmr/raftmr/internal/access"
	"github.com/raftmr/raftmr/internal/certs"
)

// A daemon logs a warning every day once its certificate expires within expiryNotice.
const (
	day          = 24 * time.Hour
	expiryNotice = 30 * day
)

// daemonFlags are those that coordinators and workers share.
type daemonFlags struct{ metrics, logLevel string }

func (f *daemonFlags) declare(command *cobra.Command) {
	f.logLevel = "info"
	command.Flags().StringVar(&f.metrics, "metrics", "", "serve /healthz, /readyz and /metrics on `HOST:PORT`, without certificates")
	command.Flags().Var(choice(&f.logLevel, "debug", "info", "warn", "error"), "log-level", "the least `level` to log: debug, info, warn or error; --json logs one object a line")
}

// daemon holds what both a coordinator and a worker need in order to start.
type daemon struct {
	identity *certs.Identity
	log      *slog.Logger
	// metrics is nil without --metrics.
	metrics net.Listener
}

// prepareDaemon makes the checks that can fail before any folder is touched.
func (a *app) prepareDaemon(f daemonFlags, role certs.Role, coordinators []string) (d daemon, err error) {
	ballast = make([]byte, 16<<20)
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return d, err
	}
	options := &slog.HandlerOptions{Level: level}
	if d.log = slog.New(slog.NewTextHandler(a.stderr, options)); a.json {
		d.log = slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	if d.identity, err = access.Identity(coordinators, a.certsDir, role); err != nil || f.metrics == "" {
		return d, err
	}
	if d.metrics, err = net.Listen("tcp", f.metrics); err != nil {
		return d, fmt.Errorf("%w; give --metrics a free HOST:PORT", err)
	}
	return d, nil
}

// ballast makes a daemon's heap look larger, so that a small one is not collected many
// times a second. It is never touched, and takes no memory itself.
var ballast []byte //nolint:unused // It only has to be reachable.

// watch serves the monitoring port, and warns when the certificate is about to expire.
func (d daemon) watch(subject monitor.Subject) (stop func()) {
	go func() {
		for ; ; time.Sleep(day) {
			if expiry := d.identity.Expiry(); time.Until(expiry) < expiryNotice {
				d.log.Warn("the certificate is running out; renew it and restart", "expires", expiry)
			}
		}
	}()
	if d.metrics == nil {
		return func() {}
	}
	d.log.Info("serving metrics", "address", d.metrics.Addr().String())
	return monitor.Serve(d.metrics, subject, d.identity)
}
