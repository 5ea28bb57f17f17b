package dashboard_test

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wiretest"
)

func TestLogsOpenByKeyboardAndAddNoHistory(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	f.addWorker("w1", 1, wiretest.MapReduce(1, 0), stuckOnFirstMap)
	b.visit(f.page(f.submit("stuck")))
	b.see("[data-key='Running now']", "map 0")
	b.see(".readout", "arrows")
	entries := b.eval("history.length")
	b.do(chromedp.Focus(chromedp.CSS("[data-key=Timeline] canvas")))
	b.press(kb.ArrowRight)
	b.see(".readout", "plan · succeeded")
	b.press(kb.ArrowRight)
	b.see(".readout", "map 0 · running")
	b.press(kb.Enter)
	b.see("#attempt[open]", "Map 0", "running")
	b.press(kb.Escape)
	b.see("body:not(:has(dialog[open])) canvas:focus + .readout", "map 0")
	b.await(`!location.hash.includes("attempts")`)
	b.click("[data-key='Running now'] a")
	b.see("#attempt[open]", "Map 0")
	if now := b.eval("history.length"); now != entries {
		t.Errorf("the history grew from %s entries to %s", entries, now)
	}
}

func TestOneFailureAmongManyTasksIsEasyToReach(t *testing.T) {
	t.Parallel()
	const maps = 20_000
	b, f := newBrowser(t), newFixture(t)
	f.addWorker("w1", 128, wiretest.MapReduce(maps, 0), func(task *wire.Assignment, result *wire.Result) {
		if task.GetTask() == maps/2 && task.GetNumber() == 0 {
			result.Outcome = wire.Outcome_OUTCOME_USER_ERROR
		}
	})
	b.visit(f.page(f.finish("large")))
	b.see(".chart header", "20,004 attempts")
	if !b.painted("Timeline", "map") || b.painted("Timeline", "warn") {
		t.Error("the timeline doesn't show maps, or shows a lost worker")
	}
	b.await(`document.querySelectorAll("*").length < 500`)

	x, y, found := b.pixel("Timeline", "bad")
	if !found {
		t.Fatal("the failure has no mark")
	}
	for _, corner := range [][2]float64{{0, 0}, {2, 5}} {
		b.do(chromedp.MouseClickXY(x+corner[0], y+corner[1]))
		b.see("#attempt[open] h2", "Map 10000", "failed")
		b.press(kb.Escape)
		b.await(`!location.hash.includes("attempts")`)
	}

	b.do(chromedp.MouseClickXY(1, 1), chromedp.Focus(chromedp.CSS("[data-key=Timeline] canvas")))
	for _, step := range [][2]string{{kb.Home, "plan ·"}, {"n", "map 10000 · failed"}, {kb.End, "cleanup ·"}, {"p", "map 10000 · failed"}} {
		b.press(step[0])
		b.see(".readout", step[1])
	}

	const view = `parseFloat(document.querySelector("[data-key=Timeline] header span").lastChild.data)`
	b.press(kb.Home + "+++")
	b.see(".chart header", "Show the whole job")
	for _, pan := range []chromedp.Action[chromedp.Void]{
		chromedp.KeyEvent(kb.ArrowRight, chromedp.KeyModifiers(chromedp.ModifierShift)), chromedp.Click(chromedp.CSS("[data-action=later]")),
	} {
		from := b.eval(view)
		b.do(pan)
		b.await("%s > %s", view, from)
	}
	b.click("[data-action=whole]")
	b.see("[data-key=Timeline]:focus-within header", "20,004 attempts")
	x, y, _ = b.pixel("Timeline", "bad")
	b.do(chromedp.DragAndDropXY(x-100, y, x+100, y))
	b.see("body:not(:has(dialog[open])) .chart header", "Show the whole job")
}

func TestAWorkerHasNoMoreLanesThanSlots(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	// Reports come late and in batches, so the tasks of one slot seem to overlap.
	f.addWorker("w1", 2, wiretest.MapReduce(12, 0), func(task *wire.Assignment, result *wire.Result) {
		if task.GetStageName() == "map" {
			time.Sleep(25 * time.Millisecond)
			result.RanMs = 100
		}
	})
	b.visit(f.page(f.finish("late reports")))
	b.see(".chart header", "15 attempts")
	// Two lanes of 18 pixels, the margins and the axis.
	if height := b.eval(`document.querySelector("canvas").style.height`); height != "66px" {
		t.Errorf("the timeline's height is %s", height)
	}
}
