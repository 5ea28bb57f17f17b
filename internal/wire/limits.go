package wire

// ClusterHeader carries the cluster id in every call to a leader.
const ClusterHeader = "Raftmr-Cluster"

// Draining is the pause of a worker that is about to leave.
const Draining = "draining"

// Limits that both ends of a call know.
const (
	// MaxSpecBytes bounds an encoded JobSpec.
	MaxSpecBytes = 32 << 10
	// MaxReportBytes bounds an encoded Report.
	MaxReportBytes = 4 << 20
	// MaxMaps and MaxReduces bound the tasks of one job.
	MaxMaps    = 1_000_000
	MaxReduces = 100_000
)
