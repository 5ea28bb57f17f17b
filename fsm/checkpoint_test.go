package fsm_test

import (
	"slices"
	"testing"

	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wiretest"
)

func withCheckpoint(stage string, checkpoint *wire.Checkpoint) *wire.Result {
	result := counted("x", stage, 1)
	result.Checkpoint, result.RanMs = checkpoint, 1000
	return result
}

func saved(stage string) *wire.Result { return withCheckpoint(stage, &wire.Checkpoint{Stored: true}) }

func restored(stage string, stored bool) *wire.Result {
	return withCheckpoint(stage, &wire.Checkpoint{Restored: true, Stored: stored, WorkMs: 1000})
}

func noCheckpoint() *wire.Result { return ended(wire.Outcome_OUTCOME_NO_CHECKPOINT, "") }

func (j job) runBoth(stage string, result *wire.Result) {
	j.Helper()
	j.run(stage, 0, "a", result)
	j.run(stage, 1, "b", result)
}

func (j job) wantCounts(stage string, attempts, reused, checkpointed uint32) {
	j.Helper()
	if s := j.stage(stage).Status(); s.Attempts != attempts || s.Reused != reused || s.Checkpointed != checkpointed {
		j.Errorf("%s has %d attempts, %d reused and %d checkpointed; want %d, %d and %d", stage, s.Attempts, s.Reused, s.Checkpointed, attempts, reused, checkpointed)
	}
}

func TestRecoveryStopsAtACheckpointUnlessItIsDamaged(t *testing.T) {
	for _, damaged := range []bool{false, true} {
		j := newLog(t).graph(chain()...)
		j.runAll("first", "x")
		j.runBoth("second", saved("second"))
		j.runAll("third", "x")
		j.deleteUnneeded("first", "second")
		j.apply(lose("b"))
		j.run("third", 1, "a", noCheckpoint())
		j.wantRunnable("first")
		j.wantRunnable("second", 1)
		if damaged {
			j.run("second", 1, "a", noCheckpoint())
			j.wantRunnable("first", 0, 1)
		} else {
			j.run("second", 1, "a", restored("second", true))
			j.wantRunnable("first")
			j.wantRunnable("third", 1)
		}
		j.wantCounts("second", 2, 0, 2)
		j.wantCounter("second", 2)
	}
}

func TestACopyOfDamagedOutputIsRestoredOnlyOnce(t *testing.T) {
	j := newLog(t).graph(chain()...)
	j.runBoth("first", saved("first"))
	for _, wantLook := range []bool{true, false} {
		j.run("second", 0, "a", missed(j.winner("first", 1).GetId()))
		if look := j.stage("first").Task(1).GetTryCheckpoint(); look != wantLook {
			t.Fatalf("the task looks for its checkpoint: %t", look)
		}
		j.run("first", 1, "a", restored("first", true))
	}
}

func TestAResumedJobMakesOnlyTheOutputThatItNeeds(t *testing.T) {
	l := newLog(t)
	command := submit("j", "/out/j", "")
	command.GetSubmit().Reuse = wire.Reuse_REUSE_ALL
	l.apply(command)
	j := l.graph(chain()...)
	j.runBoth("first", restored("first", false))
	j.runBoth("second", restored("second", true))
	j.runBoth("third", restored("third", false))
	j.run("last", 0, "a", restored("last", true))
	j.wantRunnable("third")
	j.run("last", 1, "a", noCheckpoint())
	j.wantRunnable("first")
	j.wantRunnable("third", 1)
	j.run("third", 1, "a", counted("x", "third", 1))
	j.wantRunnable("last", 1)
	j.wantCounts("first", 0, 2, 0)
	j.wantCounts("third", 1, 1, 0)
	j.wantCounter("first", 2)
	j.wantCounter("third", 2)
}

func TestALoopsCostGrowsUntilACheckpointSupersedesTheOneBefore(t *testing.T) {
	names := []string{"one", "two", "three", "four", "five"}
	stages := []*wire.StageSpec{inRound(wiretest.Stage(names[0], 2), 1)}
	for i := uint32(1); i < 5; i++ {
		stages = append(stages, inRound(wiretest.Stage(names[i], 2, wiretest.Shuffle(i-1)), i+1))
	}
	j := newLog(t).graph(stages...)
	for i, step := range []struct {
		stored     bool
		nextCostMS int64
		superseded []uint32
	}{{true, 0, nil}, {false, 1000, nil}, {false, 2000, nil}, {true, 0, []uint32{0}}} {
		j.runBoth(names[i], withCheckpoint(names[i], &wire.Checkpoint{Stored: step.stored}))
		if cost, superseded := j.InputCostMS(j.stage(names[i+1])), j.Superseded(); cost != step.nextCostMS || !slices.Equal(superseded, step.superseded) {
			t.Errorf("after round %d the next one's input costs %d ms, and %v are superseded", i+1, cost, superseded)
		}
	}
}
