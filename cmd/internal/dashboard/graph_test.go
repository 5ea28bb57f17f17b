package dashboard_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wiretest"
)

// crossings counts the points at which a drawn edge is inside a stage's box.
const crossings = `(() => {
	const origin = document.querySelector(".edges").getBoundingClientRect();
	const boxes = [...document.querySelectorAll(".stage")].map((stage) => stage.getBoundingClientRect());
	const inside = ({ x, y }) => boxes.some((box) =>
		x + origin.x > box.left + 1 && x + origin.x < box.right - 1 && y + origin.y > box.top + 1 && y + origin.y < box.bottom - 1);
	return [...document.querySelectorAll(".edges .line")].flatMap((line) =>
		Array.from({ length: line.getTotalLength() }, (_, at) => line.getPointAtLength(at))).filter(inside).length;
})()`

func TestAJoinIsDrawnWithItsEdgesAndAStageCanBeChosen(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	orders, join := wiretest.Stage("Read orders", 3), wiretest.Stage("Join them", 2, wiretest.Shuffle(0), wiretest.Broadcast(1))
	orders.Outputs = []uint32{2}
	plan := wiretest.Plan(orders, wiretest.Stage("Read customers", 1), join, wiretest.Stage("Write all", 1, wiretest.Shuffle(2), wiretest.SamePartition(1)))
	f.addWorker("w1", 1, plan, func(task *wire.Assignment, result *wire.Result) {
		switch name := task.GetStageName(); {
		case task.GetKind().TakesSlot() && name != "Write all" && task.GetTask() == 0 && task.GetNumber() == 0:
			result.Outcome, result.Message = wire.Outcome_OUTCOME_USER_ERROR, "boom in "+name
		case name == "Read orders":
			result.Stats.Outputs = []*wire.OutputSize{{Records: 1000, Bytes: 3 << 10, ExcessBytes: []int64{1 << 10, 2 << 10}}}
		case name == "Read customers":
			result.Stats.Outputs = []*wire.OutputSize{{Records: 7, Bytes: 70}}
		}
	})
	b.visit(f.page(f.finish("join")))
	b.count(".stage", 4)
	b.count(".edges .line", 4)
	b.see(".edge", "shuffle\n3,000 records\n9.0 KiB", "broadcast\n7 records\n70 B", "same partition")
	b.count("[data-key=Errors] tbody tr", 3)
	b.await("document.querySelector('.graph.across') && %s === 0", crossings)

	b.do(chromedp.Focus(chromedp.CSS("[data-key='node 3'] button")))
	b.press(kb.Enter)
	b.see("[aria-pressed=true]:focus", "Join them")
	b.count("[data-key=Errors] tbody tr", 1)
	b.see("[data-key=Errors]", "boom in Join them")
	b.see("[data-key=Tasks]", "2 attempts of Join them", "task 1")
	b.see("[data-key=Partitions]", "partition 1, holds 6.0 KiB")
	b.click("[data-key='node 1']")
	b.see("[data-key=Tasks]", "3 attempts of Read orders")
	b.count("[data-key=Partitions][hidden]", 1)
	b.click("[data-action=all-stages]")
	b.count("[data-key=Errors] tbody tr", 3)

	b.fits()
	b.await("document.querySelector('.graph.down') && %s === 0", crossings)
}

func TestALoopIsDrawnOnceWithAChartOfItsRounds(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	stages := []*wire.StageSpec{wiretest.Stage("ReadCSV main.go:21 > Map:22 > Join:25 > SumByKey:31", 1)}
	for round := range uint32(50) {
		stage := wiretest.Stage("Join main.go:41", 1, wiretest.Shuffle(round), wiretest.Broadcast(0))
		stage.Round = &wire.Round{Loop: "Iterate main.go:40", Number: round + 1, Limit: 50}
		stages = append(stages, stage)
	}
	f.addWorker("w1", 1, wiretest.Plan(stages...), func(task *wire.Assignment, result *wire.Result) {
		result.Stats.Outputs = []*wire.OutputSize{{Records: 10, Bytes: 10}}
		if task.GetPosition() == 30 {
			result.Outcome = wire.Outcome_OUTCOME_UNSPECIFIED
		} else if task.GetPosition() == 7 && task.GetNumber() == 0 {
			result.Outcome = wire.Outcome_OUTCOME_USER_ERROR
		}
	})
	f.submit("pipeline")
	b.visit(f.url)
	b.see("[data-key=Jobs]", "30 done", "round 30 of 50")
	b.click("a.name")
	b.see("[data-key=Stages]", "SumByKey:31", "Iterate main.go:40", "round 30 of 50", "29 tasks done", "290 records (290 B) passed within the loop", "The longest, round 30")
	// Every round reads the same broadcast, which was written once.
	b.see(".edge", "broadcast\n10 records")
	b.see("[data-key='Running now']", "task 0 in round 30", "Join main.go:41")
	b.count(".stage", 2)
	b.count(".rounds g", 50)
	b.await(`!/reduce/i.test(document.querySelector("main").innerText)`)

	b.click(".rounds g:has(.bad) .reach")
	b.see("[data-key=Errors]", "1 attempt of Iterate main.go:40 in round 7")
	b.do(chromedp.Focus(chromedp.CSS("select")))
	b.press(kb.ArrowDown)
	b.see("[data-key=Tasks]", "task 0 in round 8")
	b.count("[data-key=Errors]", 0)
	b.fits()
}

func TestReusedAndCheckpointedWorkIsMarked(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	f.addWorker("w1", 1, wiretest.MapReduce(3, 0), func(task *wire.Assignment, result *wire.Result) {
		if task.GetStageName() == "map" {
			result.Checkpoint = &wire.Checkpoint{Stored: true, Restored: task.GetTask() < 2}
		}
	})
	b.visit(f.page(f.submitSpec(&wire.JobSpec{Reuse: wire.Reuse_REUSE_ALL})))
	b.see(".stage .badge", "2 reused", "1 checkpointed")
	b.see(".legend", "from a checkpoint")
	b.click(".stage")
	b.count("[data-key=Tasks] [data-state=restored]", 2)
}

func TestAHotPartitionIsShownWhateverItsReducerDoes(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	// The reducer that succeeds has stopped reading early.
	for _, outcome := range []wire.Outcome{wire.Outcome_OUTCOME_UNSPECIFIED, wire.Outcome_OUTCOME_FATAL, wire.Outcome_OUTCOME_SUCCEEDED} {
		f := newFixture(t)
		f.addWorker("w1", 4, wiretest.MapReduce(1, 4), func(task *wire.Assignment, result *wire.Result) {
			result.Stats.BytesIn = 1 << 20
			if task.GetStageName() == "map" {
				result.Stats.Outputs = []*wire.OutputSize{{Bytes: 104 << 20, ExcessBytes: []int64{0, 0, 100 << 20, 0}}}
			} else if task.GetStageName() == "reduce" && task.GetTask() == 2 {
				result.Outcome, result.Stats.BytesIn = outcome, 10
			}
		})
		b.visit(f.page(f.submit("skewed")))
		b.see("[data-key='What cost time']", "Partition 2 is skewed")
		b.see("[data-key=Partitions]", "The largest, partition 2, holds 101 MiB;")
		clustertest.Eventually(t, "the hot partition is marked", func() bool { return b.painted("Partitions", "warn") })
	}
}
