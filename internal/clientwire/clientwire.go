// Package clientwire lets raftmr's commands see behind the public package
// client, whose API has no internal types. They show more than that API does:
// the cluster's leader, every attempt, and a diagnosis. Package client sets
// these functions when it is initialized.
package clientwire

import (
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/wire"
)

var (
	// Status takes a client.Status, and returns the message that it was made from.
	Status func(status any) *wire.JobStatus
	// Connection takes an open *client.Client that has reached its cluster, and
	// returns its connection.
	Connection func(client any) *client.Client
)
