package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wiretest"
)

// graph submits a job whose first plan has the given stages.
func (l *log) graph(stages ...*wire.StageSpec) job {
	j := l.submit("j", "")
	j.run(plan, 0, "a", &wire.Result{Plan: wiretest.Plan(stages...)})
	return j
}

// runAll runs a stage's tasks on workers a and b in turn. Each adds 1 to the counter of the stage's name.
func (j job) runAll(stage, digest string) {
	j.Helper()
	for task := range uint32(j.stage(stage).Total()) {
		j.run(stage, task, []string{"a", "b"}[task%2], counted(digest, stage, 1))
	}
}

// deleteUnneeded does as the leader would, and checks which stages that was for.
func (j job) deleteUnneeded(want ...string) {
	j.Helper()
	var got []string
	for _, stage := range j.Demand().Unneeded {
		effects := j.apply(&wire.Command{Kind: &wire.Command_DeleteOutput{DeleteOutput: &wire.DeleteOutput{Job: "j", Stage: uint32(stage.ID)}}})
		if len(effects.Deleted) == 1 {
			got = append(got, stage.Spec.GetName())
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		j.Fatalf("the output of %v was deleted, want %v", got, want)
	}
}

// chain has two tasks in each stage. Only the first step is a shuffle.
func chain() []*wire.StageSpec {
	return []*wire.StageSpec{
		wiretest.Stage("first", 2), wiretest.Stage("second", 2, wiretest.Shuffle(0)),
		wiretest.Stage("third", 0, wiretest.SamePartition(1)), wiretest.Stage("last", 0, wiretest.SamePartition(2)),
	}
}

func TestATaskReadsItsShareOfEachKindOfInput(t *testing.T) {
	source := wiretest.Stage("source", 3)
	source.Outputs = []uint32{1, 7, 2}
	shuffle, same := wiretest.Shuffle(0), wiretest.SamePartition(0)
	shuffle.Output, same.Output = 1, 2
	j := newLog(t).graph(source, wiretest.Stage("reader", 3, wiretest.Broadcast(0), shuffle, same))
	j.runAll("source", "x")
	var got [][4]uint32
	for _, read := range j.Reads(j.stage("reader"), 1) {
		got = append(got, [4]uint32{read.FirstTask, read.Tasks, read.FirstPartition, read.Partitions})
	}
	if want := [][4]uint32{{0, 3, 0, 1}, {0, 3, 3, 2}, {1, 1, 8, 2}}; !slices.Equal(got, want) {
		t.Errorf("task 1 reads %v, want %v", got, want)
	}
	if home := j.Home(j.stage("reader"), 1); home != "b" {
		t.Errorf("its home is %q, want b", home)
	}
}

func TestASamePartitionReaderWaitsOnlyForItsOwnSource(t *testing.T) {
	j := newLog(t).graph(chain()...)
	j.runAll("first", "x")
	j.run("second", 1, "b", counted("x", "second", 1))
	j.wantRunnable("third", 1)
	if j.assign("third", 0, "a", false) != 0 {
		t.Error("a task was assigned before its input was there")
	}
}

func TestRecoveryGoesUpTheGraphOnlyAsFarAsItMust(t *testing.T) {
	j := newLog(t).graph(chain()...)
	j.runAll("first", "x")
	j.deleteUnneeded()
	j.runAll("second", "x")
	j.deleteUnneeded("first")
	j.runAll("third", "x")
	j.deleteUnneeded("second")
	j.apply(lose("b"))
	j.run("third", 1, "a", noCheckpoint())

	// The lost task needs one task of the second stage, which needs all of the first.
	j.wantRunnable("last", 0)
	j.wantRunnable("second")
	j.wantRunnable("first", 0, 1)
	j.run("first", 0, "a", counted("x", "first", 1))
	j.deleteUnneeded()
	j.run("first", 1, "a", counted("x", "first", 1))
	for _, stage := range []string{"second", "third"} {
		j.wantRunnable(stage, 1)
		j.run(stage, 1, "a", counted("x", stage, 1))
		j.wantCounter(stage, 2)
	}
	j.deleteUnneeded("first", "second")
	j.wantRunnable("last", 0, 1)
}

func TestOtherOutputVoidsJustWhatWasComputedFromIt(t *testing.T) {
	j := newLog(t).graph(append(chain(), wiretest.Stage("other", 2, wiretest.SamePartition(1)))...)
	for _, stage := range []string{"first", "second", "third", "last"} {
		j.runAll(stage, "x")
	}
	j.run("other", 1, "a", missed(j.winner("second", 1).GetId()))
	j.run("second", 1, "a", counted("changed", "second", 1))

	j.wantRunnable("third", 1)
	j.wantCounter("third", 1)
	j.wantCounter("last", 1)
	if j.Epoch != 1 || j.winner("last", 0) == nil || j.winner("last", 1) != nil {
		t.Errorf("in epoch %d the last stage has the winners %v and %v", j.Epoch, j.winner("last", 0), j.winner("last", 1))
	}
	j.run("third", 1, "a", counted("x", "third", 1))
	j.runAll("other", "")
	// The stage that proved not to be deterministic keeps its output.
	j.deleteUnneeded("first")
}

func TestLaterPlansAppendStagesAndAreVoidedWithTheirInput(t *testing.T) {
	again := &wire.StageSpec{Kind: wire.StageKind_STAGE_KIND_PLAN, Inputs: []*wire.StageInput{wiretest.Broadcast(1)}, Keep: []uint32{0}}
	j := newLog(t).graph(wiretest.Stage("data", 1), wiretest.Stage("sizes", 1), again)
	j.runAll("data", "x")
	j.wantRunnable(plan)
	sizes := j.run("sizes", 0, "b", counted("large", "sizes", 1))
	j.deleteUnneeded()
	j.run(plan, 0, "a", &wire.Result{Plan: wiretest.Plan(wiretest.Stage("wide", 2, wiretest.Shuffle(0)), wiretest.Stage("end", 1, wiretest.Shuffle(2), wiretest.Broadcast(1)))})
	j.runAll("wide", "x")
	j.run("end", 0, "a", missed(sizes))
	j.run("sizes", 0, "a", counted("small", "sizes", 1))

	j.wantCounter("wide", 0)
	j.deleteUnneeded("wide")
	// The new plan counts stages as if the void ones had never been.
	j.run(plan, 0, "a", &wire.Result{Plan: wiretest.Plan(wiretest.Stage("narrow", 1, wiretest.Shuffle(0)), wiretest.Stage("end", 0, wiretest.SamePartition(2)))})
	j.runAll("narrow", "x")
	if read := j.Reads(j.stage("end"), 0)[0]; read.StageName != "narrow" {
		t.Errorf("the last stage reads %v", read)
	}
	j.runAll("end", "")
	j.want(running, commit)
}

func TestAPlanThatMakesNoSenseFailsItsJob(t *testing.T) {
	second := wiretest.Shuffle(0)
	second.Output = 1
	for want, stages := range map[string][]*wire.StageSpec{
		"doesn't come before it":    {wiretest.Stage("a", 1, wiretest.Shuffle(0))},
		"reads output 1":            {wiretest.Stage("a", 1), wiretest.Stage("b", 1, second)},
		"read the same partitions":  {wiretest.Stage("a", 1), wiretest.Stage("b", 2, wiretest.SamePartition(0))},
		"unknown kind":              {wiretest.Stage("a", 1), wiretest.Stage("b", 1, &wire.StageInput{})},
		"out of place":              {{Kind: wire.StageKind_STAGE_KIND_PLAN}, wiretest.Stage("a", 1)},
		"keeps stage 3":             {{Kind: wire.StageKind_STAGE_KIND_PLAN, Keep: []uint32{3}}},
		"from 1 to 100 bytes":       {wiretest.Stage("", 1)},
		"past the limits":           {wiretest.Stage("a", wire.MaxMaps+1)},
		"tasks between them":        {wiretest.Stage("a", wire.MaxMaps), wiretest.Stage("b", wire.MaxMaps)},
		"the limit of 10000 stages": slices.Repeat([]*wire.StageSpec{wiretest.Stage("a", 1)}, wire.MaxStages),
	} {
		j := newLog(t).graph(stages...)
		if j.want(failed, cleanup); !strings.Contains(j.Failure, want) {
			t.Errorf("the failure is %q, want %q", j.Failure, want)
		}
	}
}

// inRound returns a stage of a loop that has at most 9,000 rounds.
func inRound(stage *wire.StageSpec, number uint32) *wire.StageSpec {
	stage.Round = &wire.Round{Loop: "loop", Number: number, Limit: 9000}
	return stage
}

func TestOldJobsInTheHistoryKeepTheirTotalsInAFewStages(t *testing.T) {
	stages := slices.Repeat([]*wire.StageSpec{wiretest.Stage("early", 0)}, 10)
	stages = append(stages, wiretest.Stage("late", 1), inRound(wiretest.Stage("a", 1), 1), inRound(wiretest.Stage("b", 1), 2))
	for round := range uint32(8000) {
		stages = append(stages, inRound(wiretest.Stage("empty", 0), round+3))
	}
	l := newLog(t)
	for n := range 5 {
		l.applyQuickly(submit(fmt.Sprint(n), fmt.Sprint(n), ""))
		j := job{l, l.state.Job(id.Job(fmt.Sprint(n)))}
		j.runQuickly(plan, 0, &wire.Result{Plan: wiretest.Plan(stages...)})
		for _, stage := range []string{"late", "a", "b"} {
			j.runQuickly(stage, 0, &wire.Result{Stats: &wire.Stats{RecordsIn: 7}})
		}
		j.runQuickly(commit, 0, &wire.Result{})
		j.runQuickly(cleanup, 0, &wire.Result{})
	}
	restored, err := fsm.Restore(l.snapshot(l.state))
	if err != nil {
		t.Fatal(err)
	}
	if newest := len(restored.Job("4").Stages); newest < len(stages) {
		t.Errorf("the newest job keeps %d stages", newest)
	}
	want := append(slices.Repeat([]string{"early 0/0 0 0"}, 5), "loop 2/2 14 8002", "6 other stages 1/1 7 0")
	for _, state := range []*fsm.State{l.state, restored} {
		var got []string
		for _, stage := range state.Job("0").ComputeStages() {
			s := stage.Status()
			got = append(got, fmt.Sprintf("%s %d/%d %d %d", s.Name, s.Done, s.Total, s.Stats.GetRecordsIn(), s.Round.GetNumber()))
		}
		if !slices.Equal(got, want) {
			t.Errorf("the oldest job has %d stages: %.200s", len(got), strings.Join(got, ", "))
		}
	}
}

func TestARoundIsBounded(t *testing.T) {
	for _, round := range []*wire.Round{{Number: 1, Limit: 1}, {Loop: strings.Repeat("x", 101), Number: 1, Limit: 1}, {Loop: "x"}, {Loop: "x", Number: 2, Limit: 1}} {
		stage := wiretest.Stage("a", 1)
		stage.Round = round
		if j := newLog(t).graph(stage); !strings.Contains(j.Failure, "a round counts from 1") {
			t.Errorf("with the round %v the job's failure is %q", round, j.Failure)
		}
	}
}
