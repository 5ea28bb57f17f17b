package wire

// ClusterHeader carries the cluster id in every call to a leader.
const ClusterHeader = "Raftmr-Cluster"

// Draining is the pause of a worker that is about to leave.
const Draining = "draining"

// Accepts reports whether a worker takes tasks of a phase, given why it is
// paused, if it is. One with a full disk can still commit and clean up, which
// needs no scratch and may be what frees that disk.
func Accepts(paused string, phase Phase) bool {
	return paused == "" || (paused != Draining && phase >= Phase_PHASE_COMMIT)
}

// ScratchAdvice ends the message of a job that has run out of scratch space.
const ScratchAdvice = "Give the workers larger disks for --data (without a cluster, set TMPDIR), add workers, or shrink the map output with a combiner."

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
