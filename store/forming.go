package store

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/raftmr/raftmr/internal/id"
)

// formOrJoin forms a new cluster or joins an existing one, and records that in the
// data folder. It returns when it has done so, or when the node stops.
func (n *node) formOrJoin() {
	began, logged := time.Now(), ""
	for {
		err := n.tryToFormOrJoin()
		if err == nil {
			return
		}
		n.waitingFor.Set(err)
		if time.Since(began) > callTimeout && err.Error() != logged && n.ctx.Err() == nil {
			logged = err.Error()
			n.config.Logger.Warn("not in a cluster yet", "reason", err)
		}
		if !pause(n.ctx, min(10*time.Millisecond+time.Since(began)/10, 500*time.Millisecond), nil) {
			return
		}
	}
}

func (n *node) tryToFormOrJoin() error {
	me, founder := n.identity.Get(), n.founder.Get()
	useful := func(info nodeInfo) bool {
		return info.Founders.has(me.ID) || info.Leader != "" && (me.Cluster == "" || me.Cluster == info.Cluster)
	}
	infos, unanswered := n.survey(n.ctx, n.config.otherAddresses(), useful)
	if i := slices.IndexFunc(infos, useful); i >= 0 {
		info := infos[i]
		if info.Founders.has(me.ID) {
			return n.saveMembership(founder, identity{ID: me.ID, Cluster: info.Cluster, JoinedIndex: 1, Founders: info.Founders})
		}
		if me.Cluster != "" {
			if err := n.dataDir.markReplaced(); err != nil {
				return err
			}
		}
		info, err := n.ask(n.ctx, info.Leader, purposeJoin)
		if err != nil {
			return fmt.Errorf("asking the leader to add this coordinator: %w", err)
		}
		if !info.Configuration.Members.has(me.ID) {
			return errors.New("the leader has not yet committed the addition of this coordinator")
		}
		return n.saveMembership(founder, identity{ID: me.ID, Cluster: info.Cluster, JoinedIndex: info.Configuration.Index})
	}
	if me.Cluster != "" || slices.ContainsFunc(infos, func(info nodeInfo) bool { return info.Cluster != "" }) {
		return errors.New("the cluster has no leader to admit this coordinator: start a majority of its members or, if their data is lost, recover from a survivor")
	}
	if unanswered != nil {
		return fmt.Errorf("a new cluster needs every coordinator in --peers: %w", unanswered)
	}
	founders, err := n.founders(infos)
	if err != nil {
		return err
	}
	return n.saveMembership(founder, identity{ID: me.ID, Cluster: newClusterID(), JoinedIndex: 1, Founders: founders})
}

// founders returns a new cluster's first configuration, or an error if this node is
// not the one to write it. Every listed peer has answered that it is in no cluster.
func (n *node) founders(infos []nodeInfo) (configuration, error) {
	listed := n.config.listed()
	founders := configuration{{n.identity.Get().ID, n.config.address(), true}}
	for _, info := range infos {
		if !slices.Equal(info.Listed, listed) {
			return nil, fmt.Errorf("%s lists the peers %v, and %s lists %v: give them all the same --peers", nameOf(info.ID), info.Listed, n.config.Name, listed)
		}
		if len(founders.named(nameOf(info.ID))) > 0 {
			return nil, fmt.Errorf("two addresses in --peers answer as %s: check each coordinator's --id", nameOf(info.ID))
		}
		founders = append(founders, member{info.ID, info.Address, true})
	}
	if listed[0] != n.config.Name {
		return nil, fmt.Errorf("waiting for %s to found the cluster", listed[0])
	}
	return founders, nil
}

// saveMembership records in the data folder that the node has joined a cluster. It
// fails if a new founder has called since the survey began. That founder was told
// that this node is in no cluster, and the cluster that the survey found may have
// been formed by the same coordinator before it lost its disk.
func (n *node) saveMembership(founder raft.ServerID, joined identity) error {
	n.joining.Lock()
	defer n.joining.Unlock()
	if n.founder.Get() != founder {
		return errors.New("the cluster is forming")
	}
	if err := n.dataDir.switchTo(joined, nil); err != nil {
		n.fail(err)
		return err
	}
	n.identity.Set(joined)
	n.config.Logger.Info("joined the cluster", "cluster", joined.Cluster)
	return nil
}

// noteCaller records a call from a node that may be about to form the cluster. It
// also stops this node if the call shows that it has formed a second cluster by
// mistake.
func (n *node) noteCaller(h hello) {
	if h.Cluster == "" && nameOf(h.From) == n.config.listed()[0] {
		n.joining.Lock()
		n.founder.Set(h.From)
		n.joining.Unlock()
	}
	// checkGrowth keeps this from happening unless --peers was cut back by hand.
	me := n.identity.Get()
	if len(n.config.Peers) == 1 && len(me.Founders) == 1 && h.Cluster != me.Cluster && nameOf(h.To) == n.config.Name {
		n.fail(fmt.Errorf("%s at %s counts %s as a member of its cluster, but %[3]s started alone on an empty data folder: empty %s again and list every coordinator in --peers",
			nameOf(h.From), h.Address, n.config.Name, n.config.Dir))
	}
}

// checkPeers asks the coordinators in --peers whether this node's data folder still
// belongs to their cluster. It returns the answers of those that are in this node's
// cluster.
func (n *node) checkPeers(members configuration, enough func(nodeInfo) bool) ([]nodeInfo, error) {
	me := n.identity.Get()
	infos, _ := n.survey(n.ctx, n.config.otherAddresses(), enough) // Peers that don't answer are ignored.
	count := map[id.Cluster]int{}
	for _, info := range infos {
		if info.Cluster == me.Cluster {
			if err := n.checkStillMember(info.Configuration); err != nil {
				return nil, err
			}
		} else if count[info.Cluster]++; info.Cluster != "" && count[info.Cluster] > len(n.config.Peers)/2 {
			return nil, fmt.Errorf("the data folder %s belongs to %w (%s) than most of --peers (%s): check --data, or empty the folder to join them",
				n.config.Dir, ErrOtherCluster, me.Cluster, info.Cluster)
		}
	}
	if err := n.checkRivals(members, infos); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(infos, func(info nodeInfo) bool { return info.Cluster != me.Cluster }), nil
}

// checkRivals stops a cluster's only member if a peer that lists it follows
// another cluster's leader. Restore and Recover make such members, and each
// would lead a cluster of its own behind the same addresses.
func (n *node) checkRivals(members configuration, infos []nodeInfo) error {
	own := n.identity.Get().Cluster
	for _, info := range infos {
		if len(members) == 1 && info.Leader != "" && info.Cluster != own && slices.Contains(info.Listed, n.config.Name) {
			return fmt.Errorf("%s is running in %w (%s) than the data folder %s (%s): keep one restored or recovered folder, and start the other coordinators on empty ones",
				nameOf(info.ID), ErrOtherCluster, info.Cluster, n.config.Dir, own)
		}
	}
	return nil
}

// checkStillMember fails if this node is missing from a configuration that committed
// after it joined.
func (n *node) checkStillMember(committed loggedConfiguration) error {
	if me := n.identity.Get(); committed.Index > me.JoinedIndex && !committed.Members.has(me.ID) {
		return fmt.Errorf("%s was %w: to add it again, empty %s and start it", n.config.Name, ErrRemoved, n.config.Dir)
	}
	return nil
}
