// Package rig is a cluster of real raftmr processes that faults can be done to.
// Each node sits behind a proxy, and the rig watches every coordinator past it.
//
// Its methods are safe to call at once.
package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/cluster"
	"github.com/raftmr/raftmr/jepsen-tests/host"
	"github.com/raftmr/raftmr/jepsen-tests/network"
	"github.com/raftmr/raftmr/jepsen-tests/power"
	"github.com/raftmr/raftmr/jepsen-tests/probe"
)

// Config describes a rig.
type Config struct {
	// Binary is the path of raftmr, and Dir is where the rig keeps everything.
	Binary, Dir                  string
	Coordinators, Workers, Slots int
	// SmallDisks puts every other node's data on a tmpfs, and SmallScratch puts
	// every worker's there. Both take root, and do nothing without it.
	SmallDisks, SmallScratch bool
}

// Rig is a running cluster.
type Rig struct {
	Coordinators, Workers []*Node
	Network               *network.Network
	S3                    *S3
	// Storage records what the workers have synced.
	Storage power.Disk
	// Client follows the leader through the proxies, as any client does.
	Client *client.Client

	config   Config
	identity *certs.Identity

	// mu guards the cluster, and with it the nodes' addresses.
	mu      sync.Mutex
	cluster *cluster.Cluster
}

// Start returns once the cluster has formed and every worker has joined.
func Start(ctx context.Context, config Config) (*Rig, error) {
	s3 := startS3()
	c, err := cluster.New(cluster.Config{Binary: config.Binary, Dir: config.Dir, Coordinators: config.Coordinators, Env: s3.env()})
	if err != nil {
		s3.front.Close()
		return nil, err
	}
	r := &Rig{S3: s3, config: config, cluster: c}
	r.Network = network.New(r.identify)
	if err := r.start(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Rig) start(ctx context.Context) (err error) {
	if r.identity, err = client.LoadIdentity(r.cluster.Certs); err != nil {
		return err
	}
	for i, p := range r.cluster.Coordinators {
		node, err := r.newNode(p, true, r.config.SmallDisks && i%2 == 1)
		if err != nil {
			return err
		}
		r.Coordinators = append(r.Coordinators, node)
	}
	for i := range r.config.Workers {
		node, err := r.newNode(r.cluster.NewProcess(fmt.Sprintf("w%d", i+1)), false, r.config.SmallScratch || r.config.SmallDisks && i%2 == 1)
		if err != nil {
			return err
		}
		r.Workers = append(r.Workers, node)
	}
	for _, node := range r.Nodes() {
		if err := node.Start(); err != nil {
			return err
		}
	}
	if r.Client, err = client.New(client.Config{Addresses: r.cluster.Addresses(), Identity: r.identity}); err != nil {
		return err
	}
	return r.AwaitWhole(ctx)
}

// Nodes are the coordinators, then the workers.
func (r *Rig) Nodes() []*Node { return slices.Concat(r.Coordinators, r.Workers) }

func (r *Rig) identify(conn net.Conn) network.Name {
	// It fails for a caller that has already hung up, whose name no longer matters.
	if socket, err := host.FarEnd(conn); err == nil {
		for _, node := range r.Nodes() {
			if host.Holds(node.PID(), socket) {
				return node.Name
			}
		}
	}
	return network.Client
}

// arguments is a node's command line, with the addresses as they are now.
func (r *Rig) arguments(n *Node) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !n.coordinator {
		return []string{
			"worker", "--cluster", strings.Join(r.cluster.Addresses(), ","), "--data", n.Dir,
			"--slots", fmt.Sprint(r.config.Slots), "--listen", n.back, "--advertise", n.process.Address,
		}
	}
	var peers []string
	for _, p := range r.cluster.Coordinators {
		peers = append(peers, p.Name+"="+p.Address)
	}
	return []string{"coordinator", "--id", string(n.Name), "--peers", strings.Join(peers, ","), "--data", n.Dir, "--listen", n.back}
}

// Command prepares a client of this cluster.
func (r *Rig) Command(ctx context.Context, args ...string) *exec.Cmd {
	r.mu.Lock()
	defer r.mu.Unlock()
	cmd := r.cluster.Command(ctx, args...)
	host.Tether(cmd)
	return cmd
}

// LocalCommand prepares a run without a cluster. What it leaves if it is killed goes with the rig's folder.
func (r *Rig) LocalCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := r.Command(ctx, append(args, "--slots", fmt.Sprint(r.config.Slots))...)
	// The probes' folder doesn't exist, so they do nothing.
	cmd.Env = append(cmd.Env, "RAFTMR_CLUSTER=", "TMPDIR="+r.config.Dir, probe.Variable+"="+filepath.Join(r.config.Dir, "none"))
	return cmd
}

// Crashes describes each time that a node ended unasked, or panicked.
func (r *Rig) Crashes() (err error) {
	for _, node := range r.Nodes() {
		err = errors.Join(err, node.crashes())
	}
	return err
}

// Close kills every node, and whatever their tasks left running. The logs stay.
func (r *Rig) Close() {
	if r.Client != nil {
		r.Client.Close()
	}
	for _, node := range r.Nodes() {
		node.close()
	}
	for _, stray := range r.marked() {
		_ = syscall.Kill(stray.PID, syscall.SIGKILL) // It may have ended.
	}
	r.S3.front.Close()
	r.cluster.Close()
}
