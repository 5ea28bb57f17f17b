package check

import (
	"math"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// Loss is how much work a fault can destroy at its target.
type Loss int

const (
	// RunningWork is the attempts that are in progress.
	RunningWork Loss = iota + 1
	// StoredWork is those, and also the stage output on a worker or the open
	// uploads on S3.
	StoredWork
)

// S3 is the target of a [Harm] that was done to the S3 server.
const S3 = "S3"

// Harm is a fault that may have destroyed work.
type Harm struct {
	// Target is the name of a worker's node, or S3.
	Target string
	Loss   Loss
	// From and To are measured from the start of the workload.
	From, To time.Duration
}

// aftermath is how long a harm may take to be noticed once it is over.
const aftermath = 2 * time.Second

// Losses returns the worst loss at each target while the job was unfinished.
func (e Evidence) Losses(job *workload.Job) map[string]Loss {
	began, ended := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
	for _, op := range e.History {
		if op.Concerns(job) {
			if began = min(began, op.Call); op.Seen.Phase == wire.Phase_PHASE_DONE {
				ended = min(ended, op.Return)
			}
		}
	}
	losses := map[string]Loss{}
	for _, harm := range e.Harms {
		if harm.From <= ended && began <= harm.To+aftermath && (harm.Target != S3 || job.OnS3()) {
			losses[harm.Target] = max(losses[harm.Target], harm.Loss)
		}
	}
	return losses
}

// mayBeDestroyed returns a function that reports whether the losses explain
// running an attempt's task again.
func (e Evidence) mayBeDestroyed(job *workload.Job, final workload.Final, losses map[string]Loss) func(*wire.Attempt) bool {
	lossAt := func(a *wire.Attempt) Loss { return losses[e.Nodes[id.Worker(a.GetWorker())]] }
	outputLost := func(a *wire.Attempt) bool { return leftStageOutput(a) && lossAt(a) == StoredWork }
	// lastLost is the last stage that may have lost output, or 0.
	// lastMissing is the last one in which a job that resumes needed more than its checkpoints had.
	var lastLost, lastMissing uint32
	for _, a := range final.Attempts {
		if job.Run > 0 && foundNoCheckpoint(a) {
			lastMissing = max(lastMissing, a.GetStage())
		}
		if outputLost(a) {
			lastLost = max(lastLost, a.GetStage())
		}
	}
	// Stage output is made again if it was lost, or if its checkpoint had only its digest.
	remakesOutput := lastLost > 0 || lastMissing > 0
	// A new epoch voids finished tasks, because a task gave other output the second time.
	voids, partsLost := remakesOutput && final.Status.GetEpoch() > 0, losses[S3] == StoredWork
	// A job of two stages keeps the output of the first until it commits.
	deletesOutput := stagesAfter(final, 0) > 2
	return func(a *wire.Attempt) bool {
		reads := mayReadStages(final.Status, a)
		switch {
		case foundNoCheckpoint(a), restoredOnlyDigest(a): // It left no work.
			return true
		case !won(a):
			return lossAt(a) != 0 || losses[S3] != 0 || reads && (lastLost > 0 || voids)
		case leftStageOutput(a):
			// Output that has been deleted is made again for a later stage that must run again.
			return outputLost(a) || a.GetStage() < lastLost || a.GetStage()+1 < lastMissing || deletesOutput && (voids || partsLost)
		default:
			return reads && voids || partsLost
		}
	}
}

// noRework checks that a task started again, backups aside, only once for each
// of its earlier attempts that a fault could have destroyed. Restoring a
// checkpoint counts as a start, since that too needs a reason.
func (r *report) noRework(e Evidence, job *workload.Job, final workload.Final) {
	losses := e.Losses(job)
	destroyed := e.mayBeDestroyed(job, final, losses)
	// intact counts the attempts at each task whose work no fault destroyed.
	intact := map[taskKey]int{}
	for _, a := range final.Attempts {
		if a.GetStartedMs() == 0 {
			continue
		}
		task := taskOf(a)
		if !a.GetBackup() {
			if intact[task] > 0 {
				r.add(NoRework, "%s of job %s ran again as attempt %d, though no fault destroyed its work; the job's losses were %v", a.TaskName(), job.Name, a.GetId(), losses)
				return
			}
			intact[task]++
		}
		if destroyed(a) {
			intact[task]--
		}
	}
}
