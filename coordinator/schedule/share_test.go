package schedule_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wiretest"
)

const gib = 1 << 30

// newSizedRig has workers with four slots, four cores and 16 GiB each.
func newSizedRig(t *testing.T, workers ...id.Worker) *rig {
	r := newRig(t, 4, workers...)
	for _, worker := range workers {
		r.resize(worker, 4, 4, 16*gib)
	}
	return r
}

func (r *rig) resize(worker id.Worker, slots, cpus uint32, memoryBytes int64) {
	r.apply(&wire.Command{Kind: &wire.Command_Join{Join: &wire.WorkerInfo{Id: string(worker), Slots: slots, Cpus: cpus, MemoryBytes: memoryBytes}}})
}

// add plans a job of maps, and lets the scheduler answer. Its name should be one letter.
func (r *rig) add(name string, maps uint32, priority int32, needs *wire.Needs) *fsm.Job {
	r.nowMS++
	job := r.graph(&wire.JobSpec{Id: name, Priority: priority, MapNeeds: needs}, wiretest.MapReduce(maps, 1))
	r.decide()
	return job
}

// tasks shows the job of each attempt in the workers' slots and queues, as in "ssL|ss".
func (r *rig) tasks() string {
	var workers []string
	for _, worker := range r.workers {
		var jobs string
		for _, live := range r.on(worker) {
			jobs += string(live.Job.ID())
		}
		workers = append(workers, jobs)
	}
	return strings.Join(workers, "|")
}

func (r *rig) wantTasks(want string) {
	r.Helper()
	if got := r.tasks(); got != want {
		r.Fatalf("the workers have %q, want %q", got, want)
	}
}

// transcript ends the worker's oldest attempt once for each word, and wants the workers to have that word's tasks.
func (r *rig) transcript(worker id.Worker, words string) {
	r.Helper()
	for want := range strings.FieldsSeq(words) {
		r.step(worker, success, longMS)
		r.wantTasks(want)
	}
}

func (r *rig) returnRecalled() {
	for _, queued := range r.recalls {
		r.finish(queued, &wire.Result{Outcome: wire.Outcome_OUTCOME_RETURNED})
	}
	r.decide()
}

func TestAWorkerGetsOnlyWhatFits(t *testing.T) {
	for name, test := range map[string]struct {
		slots, cpus uint32
		needs       *wire.Needs
		want        string
	}{
		"ordinary tasks":                        {4, 4, &wire.Needs{MemoryBytes: gib}, "jjjj"},
		"ordinary tasks, more slots than cores": {7, 3, nil, "jjjjjjj"},
		"one core each, more slots than cores":  {7, 3, &wire.Needs{Cpus: 1}, "jjj"},
		"two cores each":                        {5, 5, &wire.Needs{Cpus: 2}, "jj"},
		"four cores each, few slots":            {3, 16, &wire.Needs{Cpus: 4}, "jjj"},
		"much memory":                           {4, 4, &wire.Needs{MemoryBytes: 5 * gib}, "jjj"},
		"a reservation beyond the worker":       {4, 4, &wire.Needs{Cpus: 64, MemoryBytes: 99 * gib}, "j"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, "a")
			r.resize("a", test.slots, test.cpus, 16*gib)
			r.add("j", 99, 0, test.needs)
			r.wantTasks(test.want)
			r.transcript("a", test.want)
		})
	}
}

func TestATaskGoesToAWorkerThatIsLargeEnough(t *testing.T) {
	needs := &wire.Needs{MemoryBytes: 20 * gib}
	for _, required := range []*wire.Needs{needs, nil} {
		r := newSizedRig(t, "a", "b")
		r.resize("b", 4, 4, 64*gib)
		r.graph(&wire.JobSpec{Id: "j", MapNeeds: needs, Required: required}, wiretest.MapReduce(9, 1))
		r.decide()
		r.wantTasks("|jjj")
	}
}

func TestMapsAndReducesHaveTheirOwnNeeds(t *testing.T) {
	r := newSizedRig(t, "a")
	job := r.graph(&wire.JobSpec{Id: "j", ReduceNeeds: &wire.Needs{Cpus: 2}}, wiretest.MapReduce(4, 4))
	r.decide()
	r.wantTasks("jjjj")
	r.finishAll(job)
	r.decide()
	r.wantTasks("jj")
}

func TestAJobThatIsTooLargeForEveryWorkerFails(t *testing.T) {
	for want, required := range map[string]*wire.Needs{
		"a has 4 cores, and the job's --task-cpus is 5":                           {Cpus: 5},
		"a has 16 GiB of memory for tasks, and the job's --task-memory is 17 GiB": {MemoryBytes: 17 * gib},
	} {
		r := newSizedRig(t, "a")
		job := r.submit(&wire.JobSpec{Id: "j", Required: required})
		r.decide()
		r.wantWaiting(job, want)
		r.nowMS += 2000
		if r.decide(); !strings.Contains(job.GetFailure(), want) {
			t.Errorf("the failure is %q, want %q", job.GetFailure(), want)
		}
	}
}

func TestHigherPriorityGetsEveryFreeSlot(t *testing.T) {
	r := newSizedRig(t, "a")
	low := r.add("l", 99, -1, nil)
	r.add("n", 99, 0, nil)
	r.add("h", 5, 1, nil)
	r.transcript("a", "lllh llhh lhhh hhhh hhhh")
	r.wantWaiting(low, "Waiting for a slot behind job h, which has a higher priority.")
	r.transcript("a", "hhhn hhnn")
}

func TestQueuedTasksMakeWayUnlessTheirPriorityIsHigher(t *testing.T) {
	for priority, want := range map[int32]string{1: "n", 0: "n", -1: "q"} {
		r := newRig(t, 1, "a")
		// All of this job's tasks are assigned, so it wants no more slots.
		r.add("q", 3, 0, nil)
		r.step("a", success, 1)
		r.wantTasks("qq")
		r.nowMS += 5000
		r.add("n", 1, priority, nil)
		r.returnRecalled()
		r.transcript("a", want)
	}
}

func TestAFreeSlotWaitsForAQueuedTaskOfHigherPriority(t *testing.T) {
	r := newRig(t, 1, "a", "b")
	r.add("h", 4, 1, nil)
	r.add("l", 9, 0, nil)
	r.step("a", success, 1)
	r.wantTasks("hh|h")
	r.step("b", success, 1)
	r.wantTasks("hh|")
	r.returnRecalled()
	r.wantTasks("h|h")
}

func TestALargeTaskIsNotStarvedBySmallOnes(t *testing.T) {
	for name, needs := range map[string]*wire.Needs{"cores": {Cpus: 4}, "memory": {MemoryBytes: 16 * gib}} {
		t.Run(name, func(t *testing.T) {
			r := newSizedRig(t, "a")
			r.add("s", 99, 0, &wire.Needs{MemoryBytes: gib})
			r.add("L", 99, 0, needs)
			// The two jobs take turns at the whole worker.
			r.transcript("a", "sss ss s L ssss sss ss s L")
		})
	}
}

func TestOnlyAsManyWorkersMakeRoomAsHaveTasksToTake(t *testing.T) {
	r := newSizedRig(t, "a", "b")
	r.add("s", 99, 0, nil)
	r.add("L", 1, 0, &wire.Needs{Cpus: 3})
	r.transcript("a", "sss|ssss ss|ssss")
	r.transcript("b", "ss|ssss ss|ssss")
	r.transcript("a", "sL|ssss Ls|ssss")
}

func TestALargeTaskOfHigherPriorityEmptiesEveryWorker(t *testing.T) {
	r := newSizedRig(t, "a", "b")
	r.add("s", 99, 0, nil)
	r.add("H", 99, 1, &wire.Needs{Cpus: 3})
	r.transcript("a", "sss|ssss")
	r.transcript("b", "sss|sss sss|ss sss|sH")
	// The core that the large tasks can't use is not wasted.
	r.transcript("b", "sss|Hs")
}

func TestALargeTaskOfLowerPriorityHoldsUpNobody(t *testing.T) {
	r := newSizedRig(t, "a")
	r.add("s", 99, 0, nil)
	r.add("L", 99, -1, &wire.Needs{Cpus: 3})
	r.transcript("a", "ssss ssss")
}

func TestEqualJobsGetEqualSharesWhateverTheSizeOfTheirTasks(t *testing.T) {
	r := newSizedRig(t, "a", "b", "c", "d")
	small, large := r.add("s", 999, 0, nil), r.add("L", 999, 0, &wire.Needs{Cpus: 2})
	for i := range 80 {
		r.step(r.workers[i%4], success, longMS)
		if i >= 16 && (small.LiveCount() < 6 || large.LiveCount() < 3) {
			t.Fatalf("after %d tasks the workers have %s, want about 8 cores for each job", i, r.tasks())
		}
	}
}

func TestARetryOfALargeTaskGetsRoomOnAnotherWorker(t *testing.T) {
	r := newSizedRig(t, "a", "b")
	r.workers = r.workers[:1]
	r.graph(&wire.JobSpec{Id: "L", MaxMapAttempts: 2, MapNeeds: &wire.Needs{Cpus: 4}}, wiretest.MapReduce(1, 1))
	r.decide()
	r.workers = append(r.workers, "b")
	r.add("s", 99, 0, nil)
	r.step("a", failure, 1)
	r.wantTasks("ssss|ssss")
	r.transcript("b", "ssss|sss ssss|ss ssss|s ssss|L")
}

func TestAWaitingJobNamesItsCauseAndNoOther(t *testing.T) {
	reasons := []string{"a slot", "core", "memory", "--max-running", "job o", "higher priority", "larger task", "storage", "failed task"}
	limited := func(r *rig, maps uint32) *fsm.Job {
		return r.graph(&wire.JobSpec{Id: "j", MaxRunningMaps: 2}, wiretest.MapReduce(maps, 1))
	}
	failing := func(outcome wire.Outcome) func(*rig) *fsm.Job {
		return func(r *rig) *fsm.Job {
			job := r.add("j", 1, 0, nil)
			for len(r.on("a")) > 0 {
				r.finish(r.on("a")[0], &wire.Result{Outcome: outcome, Message: "no route to host\nmore"})
				r.decide()
			}
			return job
		}
	}
	behind := func(priority int32, theirs, own *wire.Needs) func(*rig) *fsm.Job {
		return func(r *rig) *fsm.Job {
			r.add("o", 9, priority, theirs)
			return r.add("j", 9, 0, own)
		}
	}
	yielding := func(priority int32) func(*rig) *fsm.Job {
		return func(r *rig) *fsm.Job {
			r.add("s", 1, 0, nil)
			r.nowMS += 5000
			r.add("o", 1, priority, &wire.Needs{Cpus: 4})
			return r.add("j", 1, 0, nil)
		}
	}
	for name, test := range map[string]struct {
		reach func(*rig) *fsm.Job
		want  []string
	}{
		"slots are taken":           {behind(0, nil, nil), []string{"a slot", "job o"}},
		"by a lower priority":       {behind(-1, nil, nil), []string{"a slot", "job o"}},
		"by a higher priority":      {behind(1, nil, nil), []string{"a slot", "job o", "higher priority"}},
		"cores are taken":           {behind(0, &wire.Needs{Cpus: 2}, nil), []string{"1 core,", "core", "job o"}},
		"memory is taken":           {behind(0, &wire.Needs{MemoryBytes: 8 * gib}, &wire.Needs{MemoryBytes: gib}), []string{"1.0 GiB", "memory", "job o"}},
		"room is held for an equal": {yielding(0), []string{"larger task", "job o"}},
		"room is held for a higher": {yielding(1), []string{"higher priority", "job o"}},
		"room is held for a lower":  {yielding(-1), nil},
		"it fills the slots itself": {func(r *rig) *fsm.Job { return r.add("j", 9, 0, &wire.Needs{MemoryBytes: 4 * gib}) }, nil},
		"it fills the cores itself": {func(r *rig) *fsm.Job { return r.add("j", 9, 0, &wire.Needs{Cpus: 2}) }, nil},
		"its memory idles slots":    {func(r *rig) *fsm.Job { return r.add("j", 9, 0, &wire.Needs{MemoryBytes: 8 * gib}) }, []string{"8.0 GiB", "memory"}},
		"at its limit":              {func(r *rig) *fsm.Job { return limited(r, 3) }, []string{"--max-running", "only 2"}},
		"at its limit, all started": {func(r *rig) *fsm.Job { return limited(r, 2) }, nil},
		"at its limit, no slot free": {func(r *rig) *fsm.Job {
			r.add("o", 2, 0, nil)
			return limited(r, 3)
		}, nil},
		"queued behind another job": {func(r *rig) *fsm.Job {
			r.resize("a", 1, 1, gib)
			job := r.add("j", 2, 0, nil)
			r.add("o", 1, 1, nil)
			r.step("a", success, 1)
			r.wantTasks("jo")
			r.apply(&wire.Command{Kind: &wire.Command_Start{Start: &wire.Start{Job: "o", Attempt: 2}}})
			r.nowMS += 2000
			return job
		}, []string{"a slot", "job o", "higher priority"}},
		"after another job": {func(r *rig) *fsm.Job {
			r.submit(&wire.JobSpec{Id: "o", Name: "nightly"})
			return r.submit(&wire.JobSpec{Id: "j", After: []string{"o"}})
		}, []string{"job o", "(nightly) to succeed"}},
		"its storage fails": {failing(wire.Outcome_OUTCOME_SYSTEM_ERROR), []string{"storage", "map 0", "no route to host"}},
		"its code fails":    {failing(failure), []string{"failed task"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSizedRig(t, "a")
			job := test.reach(r)
			r.decide()
			said := r.scheduler.Explain(r.state, r.situation(), job)
			for _, reason := range slices.Concat(reasons, test.want) {
				if strings.Contains(said, reason) != slices.Contains(test.want, reason) || (said == "") != (test.want == nil) {
					t.Fatalf("the job says %q, want only %q", said, test.want)
				}
			}
		})
	}
}
