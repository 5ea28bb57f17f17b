package store

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

// withAndWithout runs a scenario twice, and wants it to report its fault only
// when the guard is off. Leases are long, so that a scenario sets its own pace.
func withAndWithout(t *testing.T, g guard, scenario func(t *testing.T, tune func(*Config)) (fault bool)) {
	t.Parallel()
	for name, off := range map[string]guard{"unguarded": g, "guarded": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fault := scenario(t, func(c *Config) { c.hooks.off, c.hooks.patience = off, time.Hour })
			if fault != (off != 0) {
				t.Fatalf("saw the fault: %v", fault)
			}
		})
	}
}

// plainTransport speaks as h, past the test network and the heartbeats.
func plainTransport(t *testing.T, h *host) *transport {
	config := *h.config
	config.hooks.dial = new(net.Dialer).DialContext
	n := &node{config: &config, ctx: t.Context()}
	n.identity.Set(h.identity.Get())
	return newTransport(t.Context(), n, newPeers(t.Context(), n, nil))
}

func (h *host) member() member { return member{ID: h.identity.Get().ID, Address: h.socket.address} }

func (h *host) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(h.member().ID), Addr: []byte(h.member().target())}
}

// A partition heals so that a heartbeat is the first thing to reach the old
// leader, just as it appends (https://github.com/hashicorp/raft/issues/695).
func TestDeposedLeaderCannotAppendInItsSuccessorsTerm(t *testing.T) {
	withAndWithout(t, guardHeartbeats, func(t *testing.T, tune func(*Config)) bool {
		// Stamps would hide this form of the fault: they make the stray entry stale, and the
		// one that it displaces happens to do nothing.
		c := startCluster(t, 3, func(c *Config) { tune(c); c.hooks.off |= guardTermStamp })
		c.write(1, c.hosts...)
		c.awaitAgreement(c.hosts...)
		old, oldTerm := c.leader(c.hosts...)
		c.network.cut(old, c.except(old)...)
		c.write(1, c.except(old)...)
		successor, _ := c.leader(c.except(old)...)
		var first raft.Log
		check(t, successor.core().disk.GetLog(old.Stats().LastIndex+1, &first))

		request := &raft.AppendEntriesRequest{RPCHeader: successor.header(), Term: first.Term}
		check(t, plainTransport(t, successor).AppendEntries(old.member().ID, old.member().target(), request, new(raft.AppendEntriesResponse)))
		stray := raft.Log{Data: []byte("stray"), Extensions: stamp{kindCommand, oldTerm.number}.encode()}
		if old.core().raft.ApplyLog(stray, 0).Error() == nil {
			t.Fatal("a cut-off leader committed an entry")
		}

		c.network.heal()
		eventually(t, func() error { return unless(c.missing(old) == 0, "the old leader has not caught up") })
		differ := !slices.Equal(old.state.all(), successor.state.all())
		if differ {
			t.Logf("the replicas hold %v and %v", old.state.all(), successor.state.all())
		}
		return differ
	})
}

func TestWipedVoterCannotElectAStalePeer(t *testing.T) {
	withAndWithout(t, guardIdentity, func(t *testing.T, tune func(*Config)) bool {
		c := startCluster(t, 3, tune)
		keeper, wiped, stale := c.hosts[0], c.hosts[1], c.hosts[2]
		stale.kill()
		c.write(20, keeper, wiped)
		keeper.kill()
		wiped.wipe()
		c.start(stale, wiped)
		// The two now either elect the stale node, or find that they can't.
		eventually(t, func() error {
			stuck := wiped.core() == nil && wiped.Ready().Error() != "starting" && wiped.identity.Get().ID != raft.ServerID(wiped.name)
			return unless(stale.term.Get() != nil || stuck, "undecided")
		})
		c.start(keeper)
		before := slices.Clone(c.written)
		c.write(1, c.hosts...)
		for _, h := range c.hosts {
			eventually(t, func() error { return unless(slices.Contains(h.state.all(), c.written[20]), "%s is behind", h.name) })
		}
		c.written = before
		return c.missing(keeper)+c.missing(wiped)+c.missing(stale) > 0
	})
}

// A deposed leader comes back with uncommitted entries that reach past its
// successor's snapshot (https://github.com/hashicorp/raft/issues/697). Either
// of two guards is enough here.
func TestSnapshotInstallsDoNotLoop(t *testing.T) {
	t.Parallel()
	const both = guardInFlight | guardReopen
	for name, off := range map[string]guard{"unguarded": both, "bound alone": guardReopen, "reopening alone": guardInFlight} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, 3, func(c *Config) { noTimers(c); c.hooks.off = off })
			old, term := c.leader(c.hosts...)
			rest, tail := c.except(old), old.Stats().LastIndex+400
			if old.config.guarded(guardInFlight) {
				tail = old.Stats().LastIndex + maxInFlight
			}
			c.network.cut(old, rest...)
			for range 400 {
				go func() { _, _ = term.Apply(t.Context(), []byte("doomed")) }()
			}
			eventually(t, func() error { return unless(old.Stats().LastIndex >= tail, "the tail is short") })
			old.kill()

			// A follower is sent a snapshot only when it is at least this far behind.
			c.write(minTrailingEntries, rest...)
			c.compactFully(rest[0], rest[1])
			for _, h := range rest {
				h.kill() // with it goes a request that would have cut the tail
			}
			c.network.heal()
			c.start(rest...)
			c.write(1, rest...)
			c.start(old)
			if off == both {
				eventually(t, func() error { return unless(old.state.restored() >= 3 && c.missing(old) > 0, "installs don't loop") })
			} else {
				c.awaitAgreement(c.hosts...)
			}
		})
	}
}

// compactFully leaves two hosts with the same snapshot and next to no log, so that
// whichever leads sends that snapshot at once. A leader first steps back through its
// whole log, one round trip for each entry, which is slow on a busy machine.
func (c *cluster) compactFully(a, b *host) {
	c.t.Helper()
	c.awaitAgreement(a, b)
	snapshot := func(h *host) uint64 {
		r := h.core()
		tuning := r.raft.ReloadableConfig()
		tuning.TrailingLogs = 1
		check(c.t, r.raft.ReloadConfig(tuning))
		check(c.t, r.raft.Snapshot().Error())
		return r.disk.status().snapshot.Index
	}
	eventually(c.t, func() error { return unless(snapshot(a) == snapshot(b), "the snapshots differ") })
}

func TestVoteRequestReachesARestartedPeer(t *testing.T) {
	withAndWithout(t, guardVoteRetry, func(t *testing.T, tune func(*Config)) bool {
		c := startCluster(t, 2, tune)
		asker, voter := plainTransport(t, c.hosts[0]), c.hosts[1]
		ask := func() error {
			req := &raft.RequestVoteRequest{RPCHeader: c.hosts[0].header()}
			return asker.RequestVote(voter.member().ID, voter.member().target(), req, new(raft.RequestVoteResponse))
		}
		check(t, ask())
		voter.kill()
		c.start(voter)
		c.awaitAgreement(c.hosts...)
		return ask() != nil
	})
}

// The library lengthens its wait with each failure that it is told of.
func TestLeaderDoesNotBackOffFromAFollowerThatIsDown(t *testing.T) {
	withAndWithout(t, guardBackoff, func(t *testing.T, tune func(*Config)) bool {
		c := startCluster(t, 3, tune)
		leader, term := c.leader(c.hosts...)
		down := c.except(leader)[0]
		down.kill()
		outcome := make(chan error, 1)
		go func() {
			req := &raft.AppendEntriesRequest{RPCHeader: leader.header(), Term: term.number}
			outcome <- leader.core().transport.AppendEntries(down.member().ID, down.member().target(), req, new(raft.AppendEntriesResponse))
		}()
		if !leader.config.guarded(guardBackoff) {
			return <-outcome != nil
		}
		c.write(20, leader)
		c.start(down)
		return <-outcome != nil
	})
}

func TestCutOffLeaderCannotVerifyWithANonVoter(t *testing.T) {
	withAndWithout(t, guardFreshAcks, func(t *testing.T, tune func(*Config)) bool {
		c := startCluster(t, 4, tune)
		old, term := c.leader(c.hosts...)
		joiner := c.except(old)[0]
		voters := c.except(old, joiner)
		term.changing <- struct{}{} // keeps it from being promoted again
		check(t, old.core().raft.DemoteVoter(joiner.member().ID, 0, 0).Error())
		c.write(1, old)
		c.awaitAgreement(voters...)
		c.network.cut(old, voters...)
		c.network.cut(joiner, voters...)
		c.write(1, voters...)

		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if old.config.guarded(guardFreshAcks) {
			time.AfterFunc(200*time.Millisecond, cancel) // it can only wait
		}
		return term.Verify(ctx) == nil
	})
}

func TestEntryDecidedInAnEarlierTermIsVoid(t *testing.T) {
	withAndWithout(t, guardTermStamp, func(t *testing.T, tune func(*Config)) bool {
		c := startCluster(t, 1, tune)
		h, first := c.leader(c.hosts...)
		h.core().transport.stepDown(first.number)
		<-first.Context().Done()
		c.leader(h)

		// As for a caller that saw its term alive, and was then descheduled.
		paused := &term{replica: h.core(), number: first.number, inFlight: make(chan struct{}, 1)}
		paused.ctx, paused.end = context.WithCancelCause(t.Context())
		_, err := (&Term[int]{paused}).Apply(t.Context(), []byte("stale"))
		return !errors.Is(err, ErrNotLeader) || len(h.state.all()) > 0
	})
}

// The first node always starts with the command line that it last ran with.
func TestNodeWipedAfterGrowthFoundsNoSecondCluster(t *testing.T) {
	withAndWithout(t, guardGrowth, func(t *testing.T, tune func(*Config)) bool {
		c := newCluster(t, 3, tune)
		first, listed := c.hosts[0], c.hosts[:1]
		first.start(listed...)
		c.write(5, first)
		c.start(c.except(first)...)
		if _, term := c.leader(first); term.Add(t.Context(), c.hosts[1].peer()) != nil {
			c.hosts[1].awaitReason("n1 lists only [n1] in --peers")
			first.kill()
			listed = c.hosts
			first.start(listed...)
		}
		c.awaitMembers(c.hosts...)

		c.network.cut(first, c.except(first)...)
		first.wipe()
		first.start(listed...)
		eventually(t, func() error {
			return unless(first.term.Get() != nil || first.core() == nil && first.waitingFor.Get().Error() != "starting", "undecided")
		})
		forked := first.term.Get() != nil
		c.network.heal()
		if forked {
			wantError(t, first.failure(), nil, "counts n1 as a member of its cluster")
		} else {
			c.awaitMembers(c.hosts...)
		}
		return forked
	})
}
