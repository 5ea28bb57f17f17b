package check

import (
	"slices"

	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// Clients can't see the edges of a job's graph. So the checkers assume that a
// stage which reads any other may read every earlier one.

// taskKey tells tasks apart, which their names don't: a loop's stages share one.
type taskKey struct{ stage, task uint32 }

func taskOf(a *wire.Attempt) taskKey { return taskKey{a.GetStage(), a.GetTask()} }

func won(a *wire.Attempt) bool { return a.GetOutcome() == wire.Outcome_OUTCOME_SUCCEEDED }

func foundNoCheckpoint(a *wire.Attempt) bool {
	return a.GetOutcome() == wire.Outcome_OUTCOME_NO_CHECKPOINT
}

// restoredOnlyDigest is true if the attempt's checkpoint had no copy of the task's output.
func restoredOnlyDigest(a *wire.Attempt) bool {
	return a.GetCheckpoint().GetRestored() && !a.GetCheckpoint().GetStored()
}

// leftStageOutput reports whether the attempt left data on its worker for later stages.
func leftStageOutput(a *wire.Attempt) bool { return len(a.GetDigest()) > 0 }

// mayReadStages is true for each planning task but the first, and for a task of
// a stage that has been voided, since the status no longer lists that.
func mayReadStages(status *wire.JobStatus, a *wire.Attempt) bool {
	readsFiles := func(s *wire.StageStatus) bool { return s.GetId() == a.GetStage() && !s.GetReadsStages() }
	return a.GetKind().RunsJobCode() && a.GetStage() > 0 && !slices.ContainsFunc(status.GetStages(), readsFiles)
}

// stagesAfter counts the later stages that have run the job's code.
func stagesAfter(final workload.Final, stage uint32) uint32 {
	later := map[uint32]bool{}
	for _, a := range final.Attempts {
		if a.GetStage() > stage && a.GetKind().RunsJobCode() {
			later[a.GetStage()] = true
		}
	}
	return uint32(len(later))
}
