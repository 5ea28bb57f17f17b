package store

import (
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/raftmr/raftmr/internal/id"
)

// newServerID draws the id under which one data folder takes part in Raft.
func newServerID(name id.Node) raft.ServerID {
	return raft.ServerID(string(name) + "+" + id.Random(8))
}

func nameOf(server raft.ServerID) id.Node {
	name, _, _ := strings.Cut(string(server), "+")
	return id.Node(name)
}

func newClusterID() id.Cluster { return id.Cluster(id.Random(8)) }

// seat is one server's place in the cluster.
type seat struct {
	ID      raft.ServerID
	Address string
	Voter   bool
}

// target is the seat's address as the library sees it. It includes the id
// because the library dials, pools connections and records votes by address.
func (s seat) target() raft.ServerAddress {
	return raft.ServerAddress(string(s.ID) + "@" + s.Address)
}

func seatAt(target raft.ServerAddress) seat {
	server, address, _ := strings.Cut(string(target), "@")
	return seat{ID: raft.ServerID(server), Address: address}
}

// roster is a Raft configuration, oldest seat first. While a node replaces its
// old self, two seats have its name.
type roster []seat

// loggedRoster is a roster and the index of the entry that holds it.
type loggedRoster struct {
	Index uint64
	Seats roster
}

func rosterOf(c raft.Configuration) roster {
	var r roster
	for _, server := range c.Servers {
		s := seatAt(server.Address)
		s.Voter = server.Suffrage == raft.Voter
		r = append(r, s)
	}
	return r
}

func (r roster) configuration() raft.Configuration {
	var c raft.Configuration
	for _, s := range r {
		server := raft.Server{ID: s.ID, Address: s.target(), Suffrage: raft.Nonvoter}
		if s.Voter {
			server.Suffrage = raft.Voter
		}
		c.Servers = append(c.Servers, server)
	}
	return c
}

func (r roster) where(keep func(seat) bool) roster {
	return slices.DeleteFunc(slices.Clone(r), func(s seat) bool { return !keep(s) })
}

func (r roster) has(server raft.ServerID) bool {
	return slices.ContainsFunc(r, func(s seat) bool { return s.ID == server })
}

func (r roster) named(name id.Node) roster {
	return r.where(func(s seat) bool { return nameOf(s.ID) == name })
}

func (r roster) voters() roster { return r.where(func(s seat) bool { return s.Voter }) }

func (r roster) quorum() int { return len(r.voters())/2 + 1 }

// current leaves out the seats whose names a later seat has taken.
func (r roster) current() roster {
	return r.where(func(s seat) bool {
		same := r.named(nameOf(s.ID))
		return same[len(same)-1].ID == s.ID
	})
}
