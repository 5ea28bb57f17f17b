package wire

import (
	"net/http"
	"strconv"
)

// Format is the version of the log's entries and snapshots, and of the calls
// between processes. It rises with any change that an earlier release would misread.
const Format = 2

// Every call to a leader carries the cluster's id and the caller's Format.
const (
	ClusterHeader = "Raftmr-Cluster"
	FormatHeader  = "Raftmr-Format"
)

// SetCallHeaders adds the headers of a call to a cluster's leader.
func SetCallHeaders(header http.Header, cluster string) {
	header.Set(ClusterHeader, cluster)
	header.Set(FormatHeader, strconv.Itoa(Format))
}

// Draining is the pause of a worker that is about to leave.
const Draining = "draining"

// Accepts reports whether a worker takes tasks of a kind, given why it is
// paused, if it is. One with a full disk can still commit and clean up, which
// needs no scratch and may be what frees that disk.
func Accepts(paused string, kind StageKind) bool {
	return paused == "" || (paused != Draining && !kind.RunsJobCode())
}

// ScratchAdvice ends the message of a job that has run out of scratch space.
const ScratchAdvice = "Give the workers larger disks for --data (without a cluster, set TMPDIR), add workers, or shuffle less: drop unneeded records and fields early, or merge values with a combiner or ReduceByKey."

// Limits that both ends of a call know.
const (
	// MaxSpecBytes bounds an encoded JobSpec.
	MaxSpecBytes = 32 << 10
	// MaxReportBytes bounds an encoded Report.
	MaxReportBytes = 4 << 20
	// MaxMaps bounds the tasks of one stage, and MaxReduces the partitions that
	// one task writes. Their sum bounds the tasks of one job.
	MaxMaps    = 1_000_000
	MaxReduces = 100_000
	// MaxCPUs and MaxMemoryBytes bound a worker and a task, so that their sums can't overflow.
	MaxCPUs        = 1 << 16
	MaxMemoryBytes = 1 << 50
	// MaxStages bounds the stages of one job, its planning stages included.
	MaxStages = 10_000
	// MaxStageNameBytes bounds a stage's name, which each of its attempts repeats, and a loop's.
	MaxStageNameBytes = 100
)
