package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/raftmr/raftmr/internal/notify"
)

// These are the errors that callers may want to tell apart. They are returned
// wrapped in a message that says what to do.
var (
	// ErrNotLeader means that the term is over. An entry that was being
	// applied may still commit.
	ErrNotLeader    = errors.New("this coordinator no longer leads")
	ErrClosed       = errors.New("this coordinator has stopped")
	ErrTooLarge     = errors.New("the entry is too large")
	ErrRefused      = errors.New("refused") // a change of membership that isn't safe now
	ErrInUse        = errors.New("in use by another process")
	ErrDamaged      = errors.New("damaged")
	ErrOtherCluster = errors.New("another cluster")
	ErrRemoved      = errors.New("removed from the cluster")
)

// Node is one coordinator's share of the replicated log. R is what its state
// machine returns for an entry.
type Node[R any] struct{ *node }

// node is the part of a Node that exists before it has joined a cluster.
type node struct {
	config  *Config
	dataDir *dataDir
	api     *queue

	ctx    context.Context // ends when the node fails or closes
	stop   context.CancelCauseFunc
	tasks  sync.WaitGroup
	done   chan struct{} // closed once tasks have ended and the folder is unlocked
	failed chan error

	identity   notify.Value[identity]
	joining    sync.Mutex                  // orders saveMembership with the calls of a founder
	founder    notify.Value[raft.ServerID] // the last caller that was about to form the cluster
	waitingFor notify.Value[error]         // why there is no replica yet

	replica notify.Value[*replica]
	view    notify.Value[View]
	term    notify.Value[*term]
}

// Open starts a node and returns at once. Forming or joining a cluster goes on
// in the background. If Open fails, it closes the listener.
func Open[R any](config Config, state StateMachine[R]) (_ *Node[R], err error) {
	n := &node{config: &config, done: make(chan struct{}), failed: make(chan error, 1)}
	defer func() {
		if err != nil && config.Listener != nil {
			_ = config.Listener.Close()
		}
	}()
	config.setDefaults()
	if err := config.check(); err != nil {
		return nil, err
	}
	if n.dataDir, err = lockDataDir(config.Dir); err != nil {
		return nil, err
	}
	members, joined, err := n.load(erased[R]{state})
	if err != nil {
		n.dataDir.unlock()
		return nil, err
	}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.api = newQueue(n.ctx, config.Listener.Addr())
	n.waitingFor.Set(errors.New("starting"))
	n.tasks.Go(n.listen)
	n.tasks.Go(func() { n.fail(n.run(members, joined, erased[R]{state})) })
	go func() {
		<-n.ctx.Done()
		_ = config.Listener.Close()
		n.tasks.Wait()
		n.dataDir.unlock()
		close(n.done)
	}()
	return &Node[R]{n}, nil
}

// load checks the data folder and loads its snapshot. It reports whether the node
// has joined a cluster and, if so, returns that cluster's members.
func (n *node) load(state StateMachine[any]) (members configuration, joined bool, err error) {
	// A node that lost its folder has forgotten what it acknowledged. Under
	// its old id it would help to elect a peer that lacks those entries too.
	fresh := newServerID(n.config.Name)
	if !n.config.guarded(guardIdentity) {
		fresh = raft.ServerID(n.config.Name)
	}
	me, err := n.dataDir.loadOrCreateIdentity(fresh)
	if err != nil {
		return nil, false, err
	}
	if n.identity.Set(me); me.Cluster == "" {
		return nil, false, nil
	}
	alone := len(n.config.Peers) == 1
	stored, err := readState(n.dataDir.stateDir(me.ID))
	if err == nil && me.Replaced {
		err = fmt.Errorf("an earlier start found the state in %s %w", n.config.Dir, ErrDamaged)
	}
	switch {
	case errors.Is(err, ErrDamaged) && alone:
		return nil, false, fmt.Errorf("%w: restore a backup into an empty folder", err)
	case errors.Is(err, ErrDamaged):
		// The damaged folder is kept until a leader has admitted the new id. The existence
		// of a leader proves that a majority needs nothing from this folder.
		n.config.Logger.Error("will fetch a new copy of the state from the other coordinators", "reason", err)
		n.identity.Set(identity{ID: fresh, Cluster: me.Cluster})
		return nil, false, nil
	case err != nil:
		return nil, false, err
	case alone && len(stored.configuration().current()) > 1 && n.config.guarded(guardGrowth):
		return nil, false, fmt.Errorf("the cluster has %d coordinators, but --peers lists only %s, which would found a second cluster if it lost its disk: list them all",
			len(stored.configuration().current()), n.config.Name)
	}
	if err := stored.loadInto(state); err != nil {
		return nil, false, fmt.Errorf("can't read the state in %s: %w", n.config.Dir, err)
	}
	return stored.configuration(), true, nil
}

// run joins a cluster if need be, and runs Raft. It returns the reason why it stopped.
func (n *node) run(members configuration, joined bool, state StateMachine[any]) error {
	me := n.identity.Get()
	var known []nodeInfo
	var err error
	if joined {
		// Ask before the first write, to leave another cluster's folder untouched.
		known, err = n.checkPeers(members, func(info nodeInfo) bool { return info.Cluster == me.Cluster })
		if err == nil && me.Format < dataDirFormat {
			// From now on, an earlier release must refuse the folder.
			err = n.dataDir.save(me)
		}
	} else {
		n.formOrJoin()
	}
	for err == nil && n.ctx.Err() == nil {
		err = n.runReplica(state, known)
	}
	return err
}

// fail stops the node, and has Failed report err. It does nothing if the node has
// already stopped.
func (n *node) fail(err error) {
	if n.ctx.Err() != nil {
		return
	}
	select {
	case n.failed <- err:
	default:
	}
	n.stop(err)
}

// API returns the port's connections that are not from the peer protocol, as
// *tls.Conn after the handshake. Closing it leaves the port open.
func (n *Node[R]) API() net.Listener { return n.api }

// Failed delivers the reason why the node can't go on. By then it is stopping,
// and no longer leads or votes.
func (n *Node[R]) Failed() <-chan error { return n.failed }

// AwaitLeadership blocks until this node leads and its state machine holds
// every entry of earlier terms.
func (n *Node[R]) AwaitLeadership(ctx context.Context) (*Term[R], error) {
	ctx, cancel := either(ctx, n.ctx)
	defer cancel()
	t, err := n.term.Wait(ctx, func(t *term) bool { return t != nil && t.ctx.Err() == nil })
	if err != nil {
		return nil, err
	}
	return &Term[R]{t}, nil
}

// Close hands leadership over, if this node has it, and stops the node.
func (n *Node[R]) Close() error {
	if r := n.replica.Get(); r != nil {
		r.handOver()
	}
	n.stop(ErrClosed)
	select {
	case <-n.done:
		return nil
	case <-time.After(handshakeTimeout):
		return fmt.Errorf("a write to %s has not returned: the disk may have stalled", n.config.Dir)
	}
}
