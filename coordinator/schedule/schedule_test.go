package schedule_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/coordinator/schedule"
	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wiretest"
)

// rig plays the leader's loop, with a clock that the test moves.
type rig struct {
	*testing.T
	state      *fsm.State
	scheduler  *schedule.Scheduler
	nowMS      int64
	workers    []id.Worker
	conditions map[id.Worker]*schedule.Condition
	recalls    []fsm.Change
}

func newRig(t *testing.T, slots uint32, workers ...id.Worker) *rig {
	r := &rig{T: t, state: fsm.New(), scheduler: schedule.New(), nowMS: 1, workers: workers, conditions: map[id.Worker]*schedule.Condition{}}
	for _, worker := range workers {
		r.apply(&wire.Command{Kind: &wire.Command_Join{Join: &wire.WorkerInfo{Id: string(worker), Slots: slots, Platform: "linux/amd64"}}})
	}
	return r
}

func (r *rig) apply(commands ...*wire.Command) {
	entry := &wire.Entry{Format: fsm.Format, NowMs: r.nowMS, Commands: commands}
	effects, err := r.state.Apply(r.state.Index()+1, entry)
	if err != nil {
		r.Fatal(err)
	}
	r.scheduler.Observe(entry, effects)
}

func (r *rig) condition(worker id.Worker) *schedule.Condition {
	if r.conditions[worker] == nil {
		r.conditions[worker] = &schedule.Condition{Worker: worker, Progress: map[fsm.Ref]*wire.Progress{}}
	}
	return r.conditions[worker]
}

func (r *rig) situation() schedule.Situation {
	situation := schedule.Situation{NowMS: r.nowMS}
	for _, worker := range r.workers {
		situation.Connected = append(situation.Connected, r.condition(worker))
	}
	return situation
}

// decide logs the results, if any, in one entry with what the scheduler makes of them.
func (r *rig) decide(finishing ...*wire.Result) {
	situation := r.situation()
	situation.Finishing = finishing
	decision := r.scheduler.Decide(r.state, situation)
	r.recalls = decision.Recalls
	var commands []*wire.Command
	for _, result := range finishing {
		commands = append(commands, &wire.Command{Kind: &wire.Command_Finish{Finish: result}})
	}
	r.apply(append(commands, decision.Commands...)...)
}

func (r *rig) wantWaiting(job *fsm.Job, want string) {
	r.Helper()
	if got := r.scheduler.Explain(r.state, r.situation(), job); !strings.Contains(got, want) || (got == "") != (want == "") {
		r.Errorf("job %s says %q, want %q", job.ID(), got, want)
	}
}

func (r *rig) submit(spec *wire.JobSpec) *fsm.Job {
	spec.Output = spec.GetId()
	r.apply(&wire.Command{Kind: &wire.Command_Submit{Submit: spec}})
	return r.state.Job(id.Job(spec.GetId()))
}

// planned adds a job whose maps are ready to be assigned.
func (r *rig) planned(name string, maps uint32) *fsm.Job { return r.plannedWith(name, maps, 2) }

func (r *rig) plannedWith(name string, maps, reduces uint32) *fsm.Job {
	job := r.submit(&wire.JobSpec{Id: name, MaxMapAttempts: 4})
	r.apply(&wire.Command{Kind: &wire.Command_Assign{Assign: &wire.Assign{Job: name, Stage: wiretest.PlanStage, Worker: string(r.workers[0])}}})
	r.finish(fsm.Change{Job: job, Attempt: job.Attempt(1)}, &wire.Result{Outcome: wire.Outcome_OUTCOME_SUCCEEDED, Plan: wiretest.MapReduce(maps, reduces)})
	return job
}

func (r *rig) finish(live fsm.Change, result *wire.Result) {
	r.nowMS += result.GetRanMs()
	result.Job, result.Attempt = string(live.Job.ID()), live.Attempt.GetId()
	r.apply(&wire.Command{Kind: &wire.Command_Finish{Finish: result}})
}

// step ends a worker's oldest attempt, and lets the scheduler answer.
func (r *rig) step(worker id.Worker, outcome wire.Outcome, ranMS int64) {
	r.finish(r.on(worker)[0], &wire.Result{Outcome: outcome, RanMs: ranMS, Digest: []byte("digest")})
	r.decide()
}

func (r *rig) on(worker id.Worker) []fsm.Change { return r.state.Worker(worker).Attempts() }

const (
	success = wire.Outcome_OUTCOME_SUCCEEDED
	failure = wire.Outcome_OUTCOME_USER_ERROR
	longMS  = 2000
)

func TestJobsShareSlotsEvenly(t *testing.T) {
	r := newRig(t, 3, "a", "b")
	early := r.planned("early", 100)
	r.decide()
	late := r.planned("late", 100)
	for range 3 {
		r.step("a", success, longMS)
	}
	if early.LiveCount() != 3 || late.LiveCount() != 3 {
		t.Errorf("the jobs run %d and %d tasks, want 3 each", early.LiveCount(), late.LiveCount())
	}
}

func TestMoreJobsThanSlotsTakeTurns(t *testing.T) {
	r := newRig(t, 1, "a")
	jobs := []*fsm.Job{r.planned("x", 9), r.planned("y", 9), r.planned("z", 9)}
	r.nowMS++
	r.decide()
	for range 6 {
		r.step("a", success, longMS)
	}
	for _, job := range jobs {
		if done := job.Stages[wiretest.MapStage].GetDone(); done != 2 {
			t.Errorf("job %s did %d tasks, want 2", job.ID(), done)
		}
	}
}

func TestATurnSpansManyShortTasks(t *testing.T) {
	r := newRig(t, 1, "a")
	r.planned("x", 99)
	r.planned("y", 99)
	r.nowMS++
	r.decide()
	var order string
	for range 49 {
		order += string(r.on("a")[0].Job.ID())
		r.step("a", success, 100)
	}
	if want := strings.Repeat("x", 20) + strings.Repeat("y", 20) + "xxxyyyxxx"; order != want {
		t.Errorf("the slot went to %s, want %s", order, want)
	}
}

func TestOnlyShortTasksAreQueuedAhead(t *testing.T) {
	for ranMS, live := range map[int64]bool{1: true, longMS: false} {
		r := newRig(t, 1, "a")
		r.planned("j", 100)
		r.decide()
		r.step("a", success, ranMS)
		if load := len(r.on("a")); (load > 1) != live {
			t.Errorf("after a task of %d ms the worker has %d", ranMS, load)
		}
	}
}

func TestQueuedTasksAreRecalledForAnIdleSlot(t *testing.T) {
	r := newRig(t, 1, "a", "b")
	r.planned("j", 5)
	r.decide()
	for len(r.on("b")) > 0 {
		if len(r.recalls) > 0 {
			t.Fatal("a task was recalled with no slot idle")
		}
		r.step("b", success, 1)
	}
	if len(r.recalls) != 1 || r.recalls[0] != r.on("a")[1] {
		t.Errorf("recalls are %v, want the second task of a", r.recalls)
	}
}

func TestAnIdleSlotTakesHalfOfALongQueue(t *testing.T) {
	r := newRig(t, 1, "a", "b")
	r.planned("j", 200)
	r.decide()
	for len(r.on("b")) > 0 {
		finishing := r.on("b")[0]
		r.decide(&wire.Result{Job: "j", Attempt: finishing.Attempt.GetId(), Outcome: success, RanMs: 1})
	}
	r.decide()
	if queued := len(r.on("a")) - 1; queued < 20 || len(r.recalls) != queued/2 {
		t.Errorf("%d of %d queued attempts were recalled, want half of a long queue", len(r.recalls), queued)
	}
}

func TestQueuedTasksMakeWayForAnotherJob(t *testing.T) {
	r := newRig(t, 1, "a")
	r.planned("short", 100)
	r.decide()
	r.step("a", success, 1)
	r.planned("new", 1)
	r.decide()
	if len(r.recalls) != len(r.on("a"))-1 || len(r.recalls) == 0 {
		t.Errorf("%d of %d attempts were recalled, want all but the running one", len(r.recalls), len(r.on("a")))
	}
}

func TestAFailedTaskMovesAndItsWorkerIsAvoided(t *testing.T) {
	r := newRig(t, 1, "broken", "good")
	job := r.planned("j", 100)
	r.decide()
	for range 20 {
		if len(r.on("broken")) > 0 {
			r.step("broken", failure, 1)
		}
		r.step("good", success, longMS/2+1)
	}
	failures := 0
	for _, task := range job.Stages[wiretest.MapStage].GetTasks() {
		if failures += int(task.GetUserErrors()); task.GetUserErrors() > 1 {
			t.Error("a task went back to the worker that failed it")
		}
	}
	if failures > 5 {
		t.Errorf("the broken worker failed %d tasks before it was avoided", failures)
	}
	r.nowMS += 60_000
	if r.decide(); len(r.on("broken")) == 0 {
		t.Error("the worker is avoided for ever")
	}
}

func TestOnlyTheLastAttemptWaitsLongForAnotherWorker(t *testing.T) {
	r := newRig(t, 1, "flaky", "busy")
	job := r.planned("j", 2)
	r.decide()
	for failures := 1; failures <= 3; failures++ {
		if r.step("flaky", failure, 1); len(r.on("flaky")) > 0 {
			t.Fatal("the task went straight back")
		}
		r.nowMS += 6_000
		if r.decide(); (len(r.on("flaky")) > 0) != (failures < 3) {
			t.Fatalf("after %d failures the worker has %d attempts", failures, len(r.on("flaky")))
		}
	}
	if r.step("busy", success, longMS); len(r.on("busy")) != 1 || job.GetState().Ended() {
		t.Error("the last attempt did not go to the other worker")
	}
}

func TestFaultsAreRetriedWithAGrowingPause(t *testing.T) {
	r := newRig(t, 1, "a")
	job := r.planned("j", 1)
	for r.decide(); !job.GetState().Ended(); r.decide() {
		if r.nowMS += 100; len(r.on("a")) > 0 {
			r.step("a", wire.Outcome_OUTCOME_SYSTEM_ERROR, 0)
		}
	}
	if r.nowMS < 120_000 {
		t.Errorf("the job gave up on its storage after %d ms", r.nowMS)
	}
}

func TestAStragglerGetsOneBackupElsewhere(t *testing.T) {
	r := newRig(t, 2, "a", "b")
	job := r.planned("j", 2)
	r.decide()
	slow := r.on("a")[0]
	r.apply(&wire.Command{Kind: &wire.Command_Start{Start: &wire.Start{Job: "j", Attempt: slow.Attempt.GetId()}}})
	r.step("b", success, longMS)
	r.nowMS = 9_000
	if r.decide(); job.LiveCount() != 1 {
		t.Fatal("a backup started before 10 s")
	}
	r.nowMS = 11_000
	r.decide()
	r.decide()
	if job.LiveCount() != 2 || len(r.on("b")) != 1 || r.on("b")[0].Task() != slow.Task() {
		t.Errorf("%d attempts are live, want the straggler and one backup on b", job.LiveCount())
	}
}

func TestAJobFailsWhenNoWorkerFitsOrTimeIsUp(t *testing.T) {
	for want, spec := range map[string]*wire.JobSpec{
		"built for plan9/arm": {Id: "j", Platform: "plan9/arm"},
		"task protocol":       {Id: "j", Protocol: 99},
		"older release":       {Id: "j", ManifestFormat: 1},
		"--timeout of 1s":     {Id: "j", TimeoutMs: 1000},
	} {
		r := newRig(t, 1, "a")
		job := r.submit(spec)
		if r.decide(); job.GetState().Ended() {
			t.Errorf("%s: failed at once", want)
		}
		r.nowMS += 3000
		if r.decide(); !strings.Contains(job.GetFailure(), want) {
			t.Errorf("failure is %q, want %q", job.GetFailure(), want)
		}
	}
}

func TestAJobWaitsForTheFirstWorker(t *testing.T) {
	r := newRig(t, 1)
	job := r.submit(&wire.JobSpec{Id: "j"})
	r.decide()
	r.nowMS += 3_600_000
	if r.decide(); job.GetState().Ended() {
		t.Errorf("the job ended: %s", job.GetFailure())
	}
	r.wantWaiting(job, "No worker is connected")
	r.wantWaiting(r.submit(&wire.JobSpec{Id: "next", After: []string{"j"}}), "Waiting for job j to succeed")
}

func TestASmallJobWaitsForOneSlotAtMost(t *testing.T) {
	for _, slots := range []uint32{1, 4} {
		r := newRig(t, slots, "a")
		long := r.planned("long", 100)
		r.decide()
		r.nowMS += 5000
		small := r.submit(&wire.JobSpec{Id: "small"})
		// end reports as a worker does, so that the result shares an entry with the next assignment.
		end := func(job *fsm.Job, ranMS int64) {
			t.Helper()
			at := slices.IndexFunc(r.on("a"), func(live fsm.Change) bool { return live.Job == job })
			if at < 0 {
				t.Fatalf("with %d slots, job %s waits in %s", slots, job.ID(), job.GetPhase())
			}
			r.nowMS += ranMS
			r.decide(&wire.Result{Job: string(job.ID()), Attempt: r.on("a")[at].Attempt.GetId(), Outcome: success, RanMs: ranMS, Plan: wiretest.MapReduce(2, 1)})
			r.decide()
		}
		r.decide()
		end(small, 10)
		r.wantWaiting(small, "Waiting for a slot")
		r.wantWaiting(long, "")
		for end(long, 20_000); small.GetPhase() != wire.Phase_PHASE_DONE; {
			end(small, 300)
		}
	}
}

func TestALargerTaskIsNoStraggler(t *testing.T) {
	r := newRig(t, 1, "a", "b")
	job := r.planned("j", 2)
	r.decide()
	large := r.on("a")[0]
	r.apply(&wire.Command{Kind: &wire.Command_Start{Start: &wire.Start{Job: "j", Attempt: large.Attempt.GetId()}}})
	r.condition("a").Progress[large.Ref()] = &wire.Progress{SizeBytes: 2000}
	r.finish(r.on("b")[0], &wire.Result{Outcome: success, RanMs: 1000, Stats: &wire.Stats{SizeBytes: 100}})
	for nowMS, want := range map[int64]int{59_000: 1, 61_000: 2} {
		r.nowMS = nowMS
		if got := 1 + len(r.scheduler.Decide(r.state, r.situation()).Commands); got != want || job.LiveCount() != 1 {
			t.Errorf("a task of 20 times its peer's size has %d attempts after %d times its peer's time", got, nowMS/1000)
		}
	}
}

func TestATimeoutHoldsInEveryState(t *testing.T) {
	for name, reach := range map[string]func(*rig){
		"with map output lost during reduce": func(r *rig) {
			r.apply(&wire.Command{Kind: &wire.Command_LoseWorker{LoseWorker: "b"}})
		},
		"in commit": func(r *rig) { r.step("a", success, 1) },
	} {
		r := newRig(t, 1, "a", "b")
		job := r.plannedWith("j", 2, 1)
		job.Spec.TimeoutMs = 6000
		r.decide()
		r.step("a", success, 1)
		r.step("b", success, 1)
		reach(r)
		r.nowMS = 6002
		if r.decide(); !strings.Contains(job.GetFailure(), "--timeout") {
			t.Errorf("%s: the job outlived its timeout", name)
		}
	}
}

func TestATimeoutSaysWhatTheJobWasWaitingFor(t *testing.T) {
	r := newRig(t, 1)
	job := r.submit(&wire.JobSpec{Id: "j", TimeoutMs: 1000})
	r.nowMS += 2000
	if r.decide(); !strings.Contains(job.GetFailure(), "No worker is connected") {
		t.Errorf("the failure is %q", job.GetFailure())
	}
}

func TestEnoughReducersAreQueuedToFetchAhead(t *testing.T) {
	r := newRig(t, 1, "a")
	r.plannedWith("j", 1, 100)
	r.decide()
	r.step("a", success, 1)
	r.step("a", success, 400)
	if load := len(r.on("a")); load != 4 {
		t.Errorf("the worker has %d reducers, want one running and three queued", load)
	}
}
