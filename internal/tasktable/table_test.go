package tasktable_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/tasktable"
	"github.com/raftmr/raftmr/internal/wire"
)

const jobID = "00000000000000aa"

// rig is a host with one slot and one job, whose attempts do only what the test says.
type rig struct {
	*testing.T
	*tasktable.Table
	started   map[uint32]*execution
	discarded []id.Attempt
	closed    int
	notified  int
	results   map[uint32]*wire.Result
	last      *wire.Report
	diskHung  bool
}

type execution struct {
	attempt  *tasktable.Attempt
	activity tasktable.Activity
	stopped  bool
}

func (e *execution) Stop()                        { e.stopped = true }
func (e *execution) Age() time.Duration           { return 0 }
func (e *execution) Activity() tasktable.Activity { return e.activity }
func (e *execution) Progress(*wire.Progress)      {}

func (r *rig) OpenJob(*wire.JobSpec) tasktable.Job { return r }
func (r *rig) Notify()                             { r.notified++ }
func (r *rig) Discard(attempt id.Attempt)          { r.discarded = append(r.discarded, attempt) }
func (r *rig) Close()                              { r.closed++ }

func (r *rig) Start(attempt *tasktable.Attempt) tasktable.Execution {
	r.started[attempt.GetAttempt()] = &execution{attempt: attempt}
	return r.started[attempt.GetAttempt()]
}

func newRig(t *testing.T, assignments ...*wire.Assignment) *rig {
	r := &rig{T: t, started: map[uint32]*execution{}, results: map[uint32]*wire.Result{}}
	r.Table = tasktable.New(r, &wire.WorkerInfo{Slots: 1})
	r.assign(assignments...)
	return r
}

func (r *rig) assign(assignments ...*wire.Assignment) {
	r.Apply(&wire.Orders{Jobs: []*wire.JobSpec{{Id: jobID}}, Assign: assignments})
}

func attempt(number uint32, kind wire.StageKind) *wire.Assignment {
	return &wire.Assignment{Job: jobID, Attempt: number, Kind: kind}
}

func maps(numbers ...uint32) (assignments []*wire.Assignment) {
	for _, number := range numbers {
		assignments = append(assignments, attempt(number, wire.StageKind_STAGE_KIND_COMPUTE))
	}
	return assignments
}

// wait lets time pass, and then takes a report.
func (r *rig) wait(duration time.Duration) {
	for range duration / time.Second {
		if r.Tick(time.Second); !r.diskHung {
			r.SetDisk(tasktable.Disk{})
		}
	}
	r.last, _ = r.Report(true)
	for _, result := range r.last.GetResults() {
		r.results[result.GetAttempt()] = result
	}
}

func (r *rig) wantResult(number uint32, outcome wire.Outcome, message string) {
	r.Helper()
	if got := r.results[number]; got.GetOutcome() != outcome || !strings.Contains(got.GetMessage(), message) {
		r.Fatalf("attempt %d has the result %v, want %s with %q", number, got, outcome.Word(), message)
	}
}

func TestASuccessWaitsForATickUnlessTheQueueIsLow(t *testing.T) {
	for fetches, want := range map[bool]uint32{false: 12, true: 9} {
		queue := maps(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
		for _, a := range queue {
			if fetches {
				a.Reads = []*wire.StageRead{{}}
			}
		}
		r, finished := newRig(t, queue...), uint32(0)
		for r.notified = 0; r.notified == 0; {
			finished++
			r.Finish(r.started[finished].attempt, &wire.Result{Attempt: finished, Outcome: wire.Outcome_OUTCOME_SUCCEEDED})
		}
		if finished != want {
			t.Errorf("with fetches %v, a report was due after %d of 16 tasks, want %d", fetches, finished, want)
		}
	}
}

func TestAStalledStepGivesUpItsSlotAndThenItsAttempt(t *testing.T) {
	r := newRig(t, maps(1, 2)...)
	r.started[1].activity = tasktable.Activity{Step: "syncing", Timeout: time.Second}
	if r.wait(9 * time.Second); r.last.GetStuck() || r.started[2] != nil {
		t.Fatal("a step of 9 s counts as stalled")
	}
	if r.wait(time.Second); !r.last.GetStuck() || r.last.GetProgress()[0].GetStalled() != "syncing" || r.started[2] == nil || r.started[1].stopped {
		t.Fatalf("after 10 s the report is %v, and the next attempt %v", r.last, r.started[2])
	}
	if r.wait(20 * time.Second); !r.started[1].stopped {
		t.Fatal("the attempt was not stopped after 30 s")
	}
	r.wait(3 * time.Second)
	r.wantResult(1, wire.Outcome_OUTCOME_SYSTEM_ERROR, "no progress for 30s while syncing")

	// What it has made when it does wake is of no use to anybody.
	r.Finish(r.started[1].attempt, &wire.Result{Job: jobID, Attempt: 1, Outcome: wire.Outcome_OUTCOME_SUCCEEDED, Digest: []byte("x")})
	if r.wait(0); r.last.GetStuck() || len(r.last.GetResults()) > 0 || !slices.Equal(r.discarded, []id.Attempt{1}) {
		t.Errorf("once it has woken the report is %v, and %v are discarded", r.last, r.discarded)
	}
}

func TestAStepThatIsOnlySlowGetsLongerEachTime(t *testing.T) {
	again := attempt(1, wire.StageKind_STAGE_KIND_COMMIT)
	again.Timeouts = 2
	r := newRig(t, again)
	r.started[1].activity = tasktable.Activity{Step: "publishing"}
	if r.wait(39 * time.Minute); r.started[1].stopped {
		t.Fatal("the third try was stopped before 40 minutes")
	}
	r.wait(2 * time.Minute)
	if r.wantResult(1, wire.Outcome_OUTCOME_SYSTEM_ERROR, "40m"); !r.results[1].GetTimedOut() {
		t.Error("the result does not say that it timed out")
	}
}

func TestTheJobIsBlamedForItsSilenceOnlyIfItsProcessCanBeKilled(t *testing.T) {
	r := newRig(t, maps(1, 2)...)
	r.started[1].activity.Timeout = 5 * time.Second
	r.wait(5 * time.Second)
	r.Finish(r.started[1].attempt, &wire.Result{Outcome: wire.Outcome_OUTCOME_STOPPED, Message: "\ninput: a.txt"})
	r.started[2].activity.Timeout = 5 * time.Second
	r.wait(8 * time.Second)
	r.wantResult(1, wire.Outcome_OUTCOME_USER_ERROR, "raise --task-timeout\ninput: a.txt")
	r.wantResult(2, wire.Outcome_OUTCOME_SYSTEM_ERROR, "could not be killed")
}

func TestADroppedAttemptThatIsHungKeepsNeitherItsSlotNorItsJob(t *testing.T) {
	r := newRig(t, maps(1)...)
	r.Apply(&wire.Orders{Forget: []string{jobID}})
	r.assign(maps(2)...)
	if r.started[2] != nil || r.closed > 0 {
		t.Fatal("the slot or the job's files were taken from an attempt that had no time to stop")
	}
	if r.wait(3 * time.Second); r.started[2] == nil || r.closed != 1 || r.Running() != 1 {
		t.Errorf("after 3 s the next attempt is %v, and the job was closed %d times", r.started[2], r.closed)
	}
}

func TestOnlyMapsAndReducesWaitForASlotOrForRoom(t *testing.T) {
	r := newRig(t, append(maps(1, 2), attempt(3, wire.StageKind_STAGE_KIND_PLAN))...)
	r.SetDisk(tasktable.Disk{Full: "full"})
	r.assign(attempt(4, wire.StageKind_STAGE_KIND_COMMIT), attempt(5, wire.StageKind_STAGE_KIND_PLAN))
	r.Drain()
	r.assign(attempt(6, wire.StageKind_STAGE_KIND_CLEANUP))
	r.wait(0)
	if r.started[3] == nil || r.started[4] == nil {
		t.Errorf("the plan is %v and the commit %v", r.started[3], r.started[4])
	}
	for _, returned := range []uint32{2, 5, 6} {
		r.wantResult(returned, wire.Outcome_OUTCOME_RETURNED, "")
	}
}

func TestSilentCodeOnAHungDiskIsStalledAndNotBlamed(t *testing.T) {
	r := newRig(t, maps(1)...)
	r.started[1].activity.Timeout, r.diskHung = 5*time.Second, true
	if r.wait(10 * time.Second); r.started[1].stopped || !strings.Contains(r.last.GetProgress()[0].GetStalled(), "data folder") {
		t.Errorf("the report is %v", r.last)
	}
}

func TestAttemptsStartInOrderAsTheirMemoryComesFree(t *testing.T) {
	r, tasks := newRig(t), maps(1, 2, 3, 4)
	r.Table = tasktable.New(r, &wire.WorkerInfo{Slots: 4, MemoryBytes: 4})
	for i, bytes := range []int64{2, 3, 1, 1} {
		tasks[i].Needs = &wire.Needs{MemoryBytes: bytes}
	}
	if r.assign(tasks...); len(r.started) != 1 {
		t.Fatalf("%d attempts started, although the second does not fit beside the first", len(r.started))
	}
	if r.OnlyStoring(r.started[1].attempt); len(r.started) != 3 {
		t.Fatalf("%d attempts have started, want all but the last", len(r.started))
	}
	if r.Finish(r.started[3].attempt, &wire.Result{}); r.started[4] == nil {
		t.Error("the last attempt did not start in the memory that came free")
	}
}
