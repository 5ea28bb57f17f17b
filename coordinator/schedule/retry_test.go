package schedule_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

func TestWorkersThatCannotReachEachOtherStillFinish(t *testing.T) {
	r := newRig(t, 1, "a", "b")
	job := r.planned("j", 4)
	for r.decide(); job.GetPhase() < wire.Phase_PHASE_COMMIT; r.decide() {
		for _, held := range slices.Concat(r.on("a"), r.on("b")) {
			result := &wire.Result{Outcome: success, RanMs: longMS, Digest: []byte("digest")}
			for task := range id.Task(4) {
				if source := job.Winner(wire.Phase_PHASE_MAP, task); held.Attempt.GetPhase() == wire.Phase_PHASE_REDUCE && source.GetWorker() != held.Attempt.GetWorker() {
					result.Outcome, result.Missing = wire.Outcome_OUTCOME_STARVED, append(result.Missing, source.GetId())
				}
			}
			r.finish(held, result)
		}
	}
	if job.GetPhase() != wire.Phase_PHASE_COMMIT {
		t.Errorf("the job failed: %s", job.GetFailure())
	}
}

// The worker that is cut off is the first to complain, so the maps go to it. A
// large cluster has more workers to try the reducer on than a task has faults.
func TestAReducerFollowsItsMapsToAWorkerThatIsCutOff(t *testing.T) {
	workers := strings.Fields("a b c d e f g h i j k l")
	r := newRig(t, 1, "cut off")
	for _, worker := range workers {
		r.apply(&wire.Command{Kind: &wire.Command_Join{Join: &wire.WorkerInfo{Id: worker, Slots: 1}}})
		r.workers = slices.Insert(r.workers, len(r.workers)-1, id.Worker(worker))
	}
	job := r.planned("j", 1)
	r.decide()
	r.step("a", success, longMS)
	r.step("a", success, longMS)
	r.finish(r.on("b")[0], &wire.Result{Outcome: wire.Outcome_OUTCOME_RETURNED})
	r.apply(&wire.Command{Kind: &wire.Command_Assign{Assign: &wire.Assign{Job: "j", Phase: wire.Phase_PHASE_REDUCE, Task: 1, Worker: "cut off"}}})
	for ; job.GetPhase() < wire.Phase_PHASE_COMMIT; r.decide() {
		for _, attempt := range slices.Collect(job.Live) {
			result, source := &wire.Result{Outcome: success, RanMs: 5000, Digest: []byte("digest")}, job.Winner(wire.Phase_PHASE_MAP, 0)
			if attempt.GetPhase() == wire.Phase_PHASE_REDUCE && (attempt.GetWorker() == "cut off") != (source.GetWorker() == "cut off") {
				result.Outcome, result.Missing = wire.Outcome_OUTCOME_STARVED, []uint32{source.GetId()}
			}
			r.finish(fsm.Change{Job: job, Attempt: attempt}, result)
		}
	}
	if job.GetPhase() != wire.Phase_PHASE_COMMIT || job.GetRefuge() != "cut off" {
		t.Errorf("the job, whose refuge is %q, failed: %s", job.GetRefuge(), job.GetFailure())
	}
}

func TestMapsLeaveAWorkerThatDamagesItsOwnOutput(t *testing.T) {
	r := newRig(t, 1, "rotten", "sound")
	job := r.planned("j", 1)
	for r.decide(); job.GetPhase() < wire.Phase_PHASE_COMMIT; r.decide() {
		for _, held := range slices.Concat(r.on("rotten"), r.on("sound")) {
			result, source := &wire.Result{Outcome: success, RanMs: longMS, Digest: []byte("digest")}, job.Winner(wire.Phase_PHASE_MAP, 0)
			if held.Attempt.GetPhase() == wire.Phase_PHASE_REDUCE && source.GetWorker() == "rotten" {
				result.Outcome, result.Missing = wire.Outcome_OUTCOME_STARVED, []uint32{source.GetId()}
			}
			r.finish(held, result)
		}
	}
	if job.GetPhase() != wire.Phase_PHASE_COMMIT {
		t.Errorf("the job failed: %s", job.GetFailure())
	}
}

func TestOutputThatIsAlwaysLostIsMadeAgainWithAGrowingPause(t *testing.T) {
	r := newRig(t, 1, "rotten")
	job := r.planned("j", 1)
	for r.decide(); !job.GetState().Ended(); r.decide() {
		r.nowMS += 100
		for _, held := range r.on("rotten") {
			result := &wire.Result{Outcome: success, Digest: []byte("digest")}
			if held.Attempt.GetPhase() == wire.Phase_PHASE_REDUCE {
				result.Outcome, result.Missing = wire.Outcome_OUTCOME_STARVED, []uint32{job.Winner(wire.Phase_PHASE_MAP, 0).GetId()}
			}
			r.finish(held, result)
		}
	}
	if r.nowMS < 120_000 {
		t.Errorf("the job gave up on a better worker after %d ms", r.nowMS)
	}
}

func TestAClockSetBackKeepsNoRetryWaiting(t *testing.T) {
	r := newRig(t, 1, "a", "b")
	r.nowMS = 3_600_000
	job := r.planned("j", 2)
	r.decide()
	r.step("a", failure, 1)
	r.nowMS = 1
	if r.decide(); job.LiveCount() != 2 {
		t.Error("the retry waits for the busy worker until the clock has caught up")
	}
}

func TestAMapThatHasSinceSucceededMayGoBackToTheRefuge(t *testing.T) {
	r := newRig(t, 1, "a")
	job := r.planned("j", 1)
	job.Spec.MaxMapAttempts = 3
	r.decide()
	r.step("a", failure, 1)
	r.apply(&wire.Command{Kind: &wire.Command_Join{Join: &wire.WorkerInfo{Id: "b", Slots: 1}}})
	r.workers = append(r.workers, "b")
	// Its next attempt is its last, which would rather be anywhere but on a.
	r.step("a", failure, 1)
	r.step("b", success, longMS)
	r.step("b", success, longMS)
	r.finish(r.on("a")[0], &wire.Result{Outcome: wire.Outcome_OUTCOME_STARVED, Missing: []uint32{job.Winner(wire.Phase_PHASE_MAP, 0).GetId()}})
	if r.decide(); job.GetRefuge() != "a" || len(r.on("a")) != 1 {
		t.Errorf("the refuge is %q, and the map went to %v", job.GetRefuge(), slices.Collect(job.Live))
	}
}
