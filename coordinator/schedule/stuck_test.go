package schedule_test

import (
	"strings"
	"testing"

	"github.com/raftmr/raftmr/coordinator/schedule"
	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wiretest"
)

// stall has a worker report that its oldest attempt is stalled.
func (r *rig) stall(worker id.Worker) {
	r.condition(worker).Stuck = true
	r.condition(worker).Progress[r.on(worker)[0].Ref()] = &wire.Progress{Stalled: "syncing"}
}

func TestAStalledStepOfAnyKindGetsABackupElsewhere(t *testing.T) {
	r := newRig(t, 1, "a", "b", "c")
	job := r.submit(&wire.JobSpec{Id: "j"})
	for r.decide(); job.GetPhase() != wire.Phase_PHASE_DONE; r.decide() {
		stage := job.Demand().Work[0]
		for backups := range 2 {
			r.stall(id.Worker(stage.LiveAttempts(0)[backups].GetWorker()))
			r.wantWaiting(job, "while syncing")
			if r.decide(); job.LiveCount() != backups+2 {
				t.Fatalf("with %d stalled %s attempts, %d are live", backups+1, stage.Spec.GetName(), job.LiveCount())
			}
		}
		r.finish(fsm.Change{Job: job, Attempt: stage.LiveAttempts(0)[2]}, &wire.Result{Outcome: success, Plan: wiretest.MapReduce(1, 1)})
		clear(r.conditions)
	}
}

func TestAJobThatStallsEverywhereLeavesTheSlotsToOthers(t *testing.T) {
	r := newRig(t, 1, "a")
	hung := r.planned("hung", 100)
	r.decide()
	r.stall("a")
	other := r.planned("other", 100)
	for range 3 {
		if r.decide(); hung.LiveCount() != 1 || other.LiveCount() != 1 {
			t.Fatalf("the jobs have %d and %d attempts, want one each", hung.LiveCount(), other.LiveCount())
		}
		r.finish(r.on("a")[1], &wire.Result{Outcome: success, RanMs: longMS})
	}
}

func TestEveryJobAvoidsAStuckWorkerOnceAnotherHasDoneItsTask(t *testing.T) {
	r := newRig(t, 1, "stuck", "good")
	r.planned("first", 1)
	r.decide()
	r.stall("stuck")
	r.decide()
	r.step("good", success, longMS)
	r.planned("second", 100)
	if r.decide(); len(r.on("stuck")) > 0 {
		t.Error("the stuck worker was given more")
	}
	r.condition("stuck").Stuck = false
	if r.decide(); len(r.on("stuck")) == 0 {
		t.Error("the worker is avoided although it has recovered")
	}
}

func TestAStalledReducerMovesAlthoughMapOutputIsLost(t *testing.T) {
	r := newRig(t, 1, "a", "b", "c")
	job := r.plannedWith("j", 2, 1)
	r.decide()
	r.step("a", success, longMS)
	r.step("b", success, longMS)
	r.apply(&wire.Command{Kind: &wire.Command_LoseWorker{LoseWorker: "b"}})
	r.stall("a")
	r.decide()
	if r.decide(); len(job.Stages[wiretest.MapStage].LiveAttempts(1)) != 1 {
		t.Error("the lost map is not being made again")
	}
}

func TestTheJobThatFillsEveryDiskFailsAndSaysWhatItNeeds(t *testing.T) {
	r := newRig(t, 1, "a", "b")
	large := r.planned("large", 10)
	r.decide()
	for _, worker := range r.workers {
		r.finish(r.on(worker)[0], &wire.Result{Outcome: success, RanMs: longMS})
		r.condition(worker).Paused = "its disk is full"
	}
	small := r.planned("small", 1)
	wait := func() {
		for range 3 {
			r.decide()
			r.nowMS += 10_000
		}
	}
	if wait(); large.GetState().Ended() {
		t.Fatal("a job failed although something else filled the disks")
	}
	r.wantWaiting(small, "paused, because its disk is full")
	for _, worker := range r.workers {
		r.condition(worker).Scratch = []*wire.ScratchUse{{Job: "large", Bytes: 30 << 20}, {Job: "small", Bytes: 1}}
	}
	if wait(); !strings.Contains(large.GetFailure(), "needs about 300 MiB") || small.GetState().Ended() {
		t.Errorf("the large job's failure is %q, and the small job's %q", large.GetFailure(), small.GetFailure())
	}
	if len(large.LastStage(wire.StageKind_STAGE_KIND_CLEANUP).LiveAttempts(0)) != 1 {
		t.Error("no full worker was asked to clean up")
	}
}

func TestAJobThatFillsTheOnlyWorkerLargeEnoughForItFails(t *testing.T) {
	r := newSizedRig(t, "small", "large")
	r.resize("large", 1, 4, 64*gib)
	needs := &wire.Needs{MemoryBytes: 20 * gib}
	job := r.graph(&wire.JobSpec{Id: "j", MapNeeds: needs, Required: needs}, wiretest.MapReduce(9, 1))
	r.decide()
	r.finish(r.on("large")[0], &wire.Result{Outcome: success, RanMs: longMS})
	r.condition("large").Paused, r.condition("large").Scratch = "its disk is full", []*wire.ScratchUse{{Job: "j", Bytes: 30 << 20}}
	for range 3 {
		r.decide()
		r.nowMS += 10_000
	}
	if !strings.Contains(job.GetFailure(), "ran out of scratch space") {
		t.Errorf("the job's failure is %q", job.GetFailure())
	}
}

func TestTheLargestJobFailsWhenTheStateOutgrowsItsLimit(t *testing.T) {
	r := newRig(t, 200, "a")
	share := strings.Repeat("x", schedule.MaxLiveBytes/16)
	var jobs []*fsm.Job
	for n := range 16 {
		jobs = append(jobs, r.planned(strings.Repeat("j", n+1), 2+uint32(n)))
		if r.decide(); jobs[n].GetState().Ended() {
			t.Fatalf("job %d failed below the limit", n)
		}
		r.finish(fsm.Change{Job: jobs[n], Attempt: jobs[n].Attempt(2)}, &wire.Result{Outcome: success, RanMs: longMS, Stats: &wire.Stats{Notes: []string{share}}})
	}
	r.decide()
	r.decide()
	for n, job := range jobs {
		if strings.Contains(job.GetFailure(), "limit of 1.0 GiB") != (n == 15) {
			t.Errorf("job %d has the failure %q", n, job.GetFailure())
		}
	}
}
