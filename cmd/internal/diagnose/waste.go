package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// spilling finds a stage whose tasks sorted most of their input on disk.
func (h stageHistory) spilling() []Finding {
	if !h.stage.GetReadsStages() || h.stage.GetStats().GetSpilledBytes() < notableBytes {
		return nil
	}
	spilled := sum(h.winners, func(winner *wire.Attempt) int64 { return winner.GetStats().GetSpilledBytes() })
	if spilled < notableBytes || 2*spilled < sum(h.winners, bytesIn) {
		return nil
	}
	if !h.job.IsSimple() {
		return found(Spilling, fmt.Sprintf("The tasks of %s spilled %s to disk, as their data doesn't fit in memory.", h.stageName(), words.Bytes(spilled)), "Raise --memory.")
	}
	top, _ := largest(h.winners)
	problem := fmt.Sprintf("Reducers spilled %s to disk, as their partitions don't fit in memory. The largest holds %s.", words.Bytes(spilled), words.Bytes(bytesIn(top)))
	if len(h.skew()) > 0 {
		return found(Spilling, problem, "Raise --memory, or mend the skew.")
	}
	return found(Spilling, problem, "Raise --memory, or raise "+h.flags().reducers+" to make partitions smaller.")
}

// retries finds attempts that ended in a user error. It reports none for a failed
// job, whose error already describes them.
func (h history) retries() []Finding {
	failed := h.ended(wire.Outcome_OUTCOME_USER_ERROR)
	if len(failed) == 0 || h.job.GetState() == wire.JobState_JOB_STATE_FAILED {
		return nil
	}
	return []Finding{{
		Kind: Retries, Problem: wasted(failed, "failed"), Attempt: id.Attempt(failed[0].GetId()),
		Advice: "Mend the cause, or raise " + h.flags().maxAttempts + ": a task that fails that often fails the job.",
	}}
}

func (h history) systemErrors() []Finding {
	systemErrors := h.ended(wire.Outcome_OUTCOME_SYSTEM_ERROR)
	if len(systemErrors) == 0 {
		return nil
	}
	return found(Faults, wasted(systemErrors, "met a system error"),
		fmt.Sprintf("If that error names the job's input or output, check that storage and worker %s's access to it. Otherwise check the disk under the worker's --data.", systemErrors[0].GetWorker()))
}

func wasted(attempts []*wire.Attempt, verb string) string {
	first := attempts[0]
	return fmt.Sprintf("%s %s, wasting %s. The first was %s: %s", words.Count(len(attempts), "attempt"), verb,
		words.Millis(sum(attempts, ranMS)), first.TaskName(), words.Gist(first.GetMessage()))
}

// lostWork finds what had to be done again because a worker or its stage output was lost.
func (h history) lostWork() []Finding {
	lost := slices.DeleteFunc(h.ended(wire.Outcome_OUTCOME_WORKER_LOST), (*wire.Attempt).GetBackup)
	remade, remadeMS, succeeded := 0, int64(0), map[[2]uint32]bool{}
	for _, attempt := range slices.Backward(h.ended(wire.Outcome_OUTCOME_SUCCEEDED)) {
		if restored(attempt) {
			continue
		}
		// Only stage output can be lost with a worker.
		if succeeded[taskOf(attempt)] && len(attempt.GetDigest()) > 0 {
			remade, remadeMS = remade+1, remadeMS+ranMS(attempt)
		}
		succeeded[taskOf(attempt)] = true
	}
	if len(lost)+remade == 0 {
		return nil
	}
	output := "Map output"
	if !h.job.IsSimple() {
		output = "Stage output"
	}
	cause, advice := output+" was damaged or out of reach", "Check the workers' disks, and that they can reach each other's --advertise addresses."
	if n := h.job.GetWorkersLost(); n > 0 {
		cause, advice = "The job lost "+words.Count(n, "worker"), "The result is the same. The leader's log says how each was lost; restart workers between jobs if you can, as their "+strings.ToLower(output)+" goes with them."
	}
	return found(LostWork, fmt.Sprintf("%s, so %s of work on %s had to be done again.", cause, words.Millis(sum(lost, ranMS)+remadeMS), words.Count(len(lost)+remade, "task")),
		advice)
}

func (h history) inconsistent() []Finding {
	if h.job.GetEpoch() == 0 {
		return nil
	}
	return found(Inconsistent, "A task that ran again gave other output than before, so the tasks that had read it started over.",
		"Make the job deterministic: what it emits must not depend on the clock, on unseeded randomness or on hash order.")
}

// ended returns the attempts that started and had this outcome.
func (h history) ended(outcome wire.Outcome) []*wire.Attempt {
	return slices.DeleteFunc(slices.Clone(h.attempts), func(attempt *wire.Attempt) bool {
		return attempt.GetOutcome() != outcome || attempt.GetStartedMs() == 0
	})
}
