package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/coordinator"
	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/store"
)

type coordinatorFlags struct {
	id, data, listen string
	peers            []string
}

func (a *app) coordinatorCommand() *cobra.Command {
	var f coordinatorFlags
	command := &cobra.Command{
		Use:   "coordinator --id NAME --peers NAME=HOST:PORT,... --data DIR",
		Short: "Run one coordinator of a cluster",
		Long: `Run one coordinator of a cluster. Three survive the loss of one, and five of two.

The same command line starts it the first time, after a restart, and after losing its disk.
Every flag can also come from a variable: --data from RAFTMR_DATA, and so on.`,
		Example:     `  raftmr coordinator --id n1 --data n1 --peers n1=127.0.0.1:7101,n2=127.0.0.1:7102,n3=127.0.0.1:7103`,
		Args:        cobra.NoArgs,
		Annotations: allFromEnvironment,
		RunE:        func(*cobra.Command, []string) error { return a.coordinate(f) },
	}
	flags := command.Flags()
	flags.StringVar(&f.id, "id", "", "this coordinator's `name` in --peers")
	flags.StringSliceVar(&f.peers, "peers", nil, "every coordinator, as `NAME=HOST:PORT,...`")
	flags.StringVar(&f.data, "data", "", "`folder` for the Raft log and snapshots")
	flags.StringVar(&f.listen, "listen", "", "`HOST:PORT` to bind, if not its address in --peers")
	require(command, "id", "peers", "data")
	return command
}

func (a *app) coordinate(f coordinatorFlags) error {
	peers, err := parsePeers(f.peers)
	if err != nil {
		return err
	}
	self := slices.IndexFunc(peers, func(p store.Peer) bool { return p.Name == id.Node(f.id) })
	if self < 0 {
		return usageError{fmt.Errorf("--id %s is not among --peers", f.id)}
	}
	var addresses []string
	for _, peer := range peers {
		addresses = append(addresses, peer.Address)
	}
	identity, err := a.identity(certs.Coordinator, addresses)
	if err != nil {
		return err
	}
	signals := stopSignals()
	listener, err := net.Listen("tcp", cmp.Or(f.listen, peers[self].Address))
	if err != nil {
		return fmt.Errorf("%w; stop whatever uses that address, or change it in --peers or with --listen", err)
	}
	log := a.logger()
	node, err := coordinator.Start(store.Config{Name: id.Node(f.id), Peers: peers, Listener: listener, Dir: f.data, Identity: identity, Logger: log})
	if err != nil {
		return err
	}
	log.Info("coordinator started", "id", f.id, "address", listener.Addr().String())
	select {
	case <-signals:
	case err = <-node.Failed():
	}
	return errors.Join(err, node.Close())
}

func parsePeers(list []string) ([]store.Peer, error) {
	var peers []store.Peer
	for _, item := range list {
		name, address, ok := strings.Cut(strings.TrimSpace(item), "=")
		if !ok || name == "" {
			return nil, usageError{fmt.Errorf("--peers has %q where NAME=HOST:PORT should be", item)}
		}
		if slices.ContainsFunc(peers, func(p store.Peer) bool { return p.Name == id.Node(name) || p.Address == address }) {
			return nil, usageError{fmt.Errorf("--peers repeats the name or address of %q", item)}
		}
		peers = append(peers, store.Peer{Name: id.Node(name), Address: address})
	}
	return peers, nil
}
