// Package store is a coordinator's durable Raft node: hashicorp/raft on bbolt,
// with its transport, snapshots and membership. It replicates opaque entries
// into a [StateMachine], and knows nothing of jobs.
//
// # Invariants
//
//   - [Term.Apply] returns a result only when the entry is synced on a majority.
//   - An entry takes effect in the term of the [Term] that made it, or not at all.
//   - A Raft id belongs to one data folder. Each connection names the id and the
//     cluster that it expects, and a node answers only to its own.
//   - A cluster is founded by the first name in Peers, once every listed peer
//     has answered that it is in none. It grows only while each member
//     lists a majority, so a second founding takes the loss of a majority's disks.
//   - A node starts only on a snapshot and a log that are whole and pass their
//     checksums. If there is evidence that data is lost, it takes a new id and
//     is sent the state again. For any other failure it refuses to start.
//   - A node whose disk fails stops. A leader gives way if its disk stalls for
//     five seconds, or if it hears no majority for one.
//
// # Failover
//
// Members send each other pulses, which never wait for a disk. When a majority
// hears no leader, because it refuses connections or has been silent for half a
// second, the voter with the longest log campaigns at once. The library's own
// timers are long, and only a last resort. Pulses also measure the round trip
// between members, and an election's waits grow with it.
//
// # Procedures
//
// Start, restart, or start after losing the disk: the same command line. A
// node on an empty folder asks the leader for a seat, replaces the member of
// its name if there is one, and votes once it has caught up.
//
// Add a coordinator: start it on an empty folder, with the old and new members
// in --peers. It is refused, and [Term.Add] and [Node.Ready] say why, while a
// member's --peers lists no majority of the grown cluster. So going from three
// to five needs no restart; going from one to three begins with restarting the
// first with all three listed.
//
// Replace a machine: stop the old one, and start the new one under the same
// name on an empty folder. Move a coordinator: restart it with its new address
// in --peers. Remove one: [Term.Remove].
//
// Back up: [Term.Backup], on the live cluster.
//
// Restore: stop every coordinator of the old cluster. Run [Restore] for one
// coordinator, on an empty folder, and leave the others' folders empty. Start
// them all with the usual command line; the others join the restored one.
//
// Recover from the loss of a majority: stop the survivors. Run [Recover] on the
// folder of the one with the longest log ([Stats]), and empty the others'.
// Start them all with the usual command line.
//
// Both draw a new cluster id, so a coordinator of the old cluster that comes
// back takes no part.
//
// # The data folder
//
//	node.json         format, Raft id and cluster id
//	raft-ID/log.db    the log, term and vote
//	raft-ID/log.mark  the number of the last transaction in log.db
//	raft-ID/snapshot  the latest snapshot, in the format of a backup
//
// Three checks show that log.db is whole, before bbolt opens it. Package
// boltfile checks the structure of its pages. The seal (seal.go) shows that it
// holds exactly what its last transaction left. The mark (mark.go) shows that
// this transaction is the last one that was written.
package store
