package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/dial"
	"github.com/raftmr/raftmr/internal/id"
)

// MaxEntryBytes is the size of the largest entry that Apply takes.
const MaxEntryBytes = 1 << 20

// Peer is a coordinator as the command line lists it.
type Peer struct {
	Name    id.Node
	Address string // HOST:PORT, as the others reach it
}

// StateMachine is the replicated state. Its methods are never called concurrently.
type StateMachine[R any] interface {
	// Check returns an error for an entry that this release can't apply, such
	// as one of a newer format. The node then stops, or refuses to start. It is
	// called before every Apply, so it should be cheap.
	Check(entry []byte) error
	// Apply must be deterministic. Indexes rise, with gaps.
	Apply(index uint64, entry []byte) R
	// Snapshot returns bytes that later calls leave alone.
	Snapshot() ([]byte, error)
	// Restore replaces the whole state.
	Restore([]byte) error
}

// Config describes one node.
type Config struct {
	Name id.Node
	// Peers lists the coordinators. This node's own entry is the address
	// that it advertises.
	Peers []Peer
	// Listener is plain TCP, already bound. The node closes it.
	Listener net.Listener
	Dir      string
	Identity *certs.Identity
	Logger   *slog.Logger

	// A snapshot is taken after SnapshotEntries entries (default 8,192) or
	// SnapshotBytes bytes of them (default 4 MiB, and no less than the last
	// snapshot's size, so a large state isn't written out for every few
	// changes). The log keeps half as much again, for followers that are a
	// little behind.
	SnapshotEntries int
	SnapshotBytes   int

	hooks testHooks
}

// testHooks are the settings that this package's tests change. They are zero otherwise.
type testHooks struct {
	off            guard
	dial           func(ctx context.Context, network, address string) (net.Conn, error)
	beforeWrite    func() error
	beforeSnapshot func()
	patience       time.Duration
}

// A guard is a workaround for one fault of the Raft library, or a defence against
// one hazard of the design. Tests turn each guard off, to show that the fault is
// real. Search for a guard's name to find where it acts.
type guard int

const (
	guardHeartbeats guard = 1 << iota
	guardIdentity
	guardInFlight
	guardReopen
	guardVoteRetry
	guardBackoff
	guardFreshAcks
	guardTermStamp
	guardGrowth
)

func (c *Config) guarded(g guard) bool { return c.hooks.off&g == 0 }

// defaultPatience is how long a disk write, or a majority's answer to a
// leader, may take before leadership ends. It is also the library's election
// timeout, which is only a last resort: see election.go.
const defaultPatience = 5 * time.Second

func (c *Config) setDefaults() {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.SnapshotEntries = cmp.Or(c.SnapshotEntries, 8192)
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, 4<<20)
	c.hooks.patience = cmp.Or(c.hooks.patience, defaultPatience)
	if c.hooks.dial == nil {
		c.hooks.dial = dial.Dialer{Timeout: callTimeout}.DialContext
	}
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func (p Peer) check() error {
	if !namePattern.MatchString(string(p.Name)) {
		return fmt.Errorf("%q is not a coordinator name: use up to 63 letters, digits, dots, dashes and underscores", p.Name)
	}
	_, port, err := net.SplitHostPort(p.Address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("the address of %s, %q, is not HOST:PORT (an IPv6 host goes in brackets)", p.Name, p.Address)
	}
	return nil
}

func (c *Config) check() error {
	if c.Listener == nil || c.Identity == nil || c.Dir == "" {
		return errors.New("a node needs a listener, a certificate and a data folder")
	}
	for i, p := range c.Peers {
		if err := p.check(); err != nil {
			return err
		}
		host, _, _ := net.SplitHostPort(p.Address)
		if len(c.Peers) > 1 && (host == "" || net.ParseIP(host).IsUnspecified()) {
			return fmt.Errorf("the address of %s, %q, names no host: list the address at which the others reach it", p.Name, p.Address)
		}
		for _, q := range c.Peers[:i] {
			if p.Name == q.Name || p.Address == q.Address {
				return fmt.Errorf("--peers lists %s=%s and %s=%s: each needs its own name and address", q.Name, q.Address, p.Name, p.Address)
			}
		}
	}
	if !slices.Contains(c.listed(), c.Name) {
		return fmt.Errorf("--peers must list this coordinator, %q, too", c.Name)
	}
	return nil
}

// listed returns the names in Peers, sorted. The first is the founder, which forms
// the cluster.
func (c *Config) listed() []id.Node {
	var names []id.Node
	for _, p := range c.Peers {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return names
}

func (c *Config) address() string {
	return c.Peers[slices.IndexFunc(c.Peers, func(p Peer) bool { return p.Name == c.Name })].Address
}

func (c *Config) otherAddresses() []string {
	var addresses []string
	for _, p := range c.Peers {
		if p.Name != c.Name {
			addresses = append(addresses, p.Address)
		}
	}
	return addresses
}

func (c *Config) raftConfig(self raft.ServerID) *raft.Config {
	r := raft.DefaultConfig()
	r.LocalID = self
	r.HeartbeatTimeout, r.ElectionTimeout, r.LeaderLeaseTimeout = c.hooks.patience, c.hooks.patience, c.hooks.patience
	// This is how often an idle leader tells its followers what has committed. Nothing waits for
	// them to know, and waking three processes as often as the default would slow tasks beside them.
	r.CommitTimeout = 200 * time.Millisecond
	r.ShutdownOnRemove = false
	r.NoLegacyTelemetry = true
	r.TrailingLogs = c.trailingEntries(0)
	r.SnapshotThreshold = 1 << 62 // compaction.go decides when
	r.Logger = c.libraryLogger()
	return r
}

// libraryLogger shows the library's messages at debug level only: it calls
// many ordinary events errors, and this package reports the real ones.
func (c *Config) libraryLogger() hclog.Logger {
	if !c.Logger.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	out := slog.NewLogLogger(c.Logger.Handler(), slog.LevelDebug).Writer()
	return hclog.New(&hclog.LoggerOptions{Name: "raft", Output: out, DisableTime: true})
}
