package dashboard_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wiretest"
)

func TestTheListKeepsUnfinishedJobsItsSearchAndItsPlace(t *testing.T) {
	t.Parallel()
	const rows = "[data-key=Jobs] tbody tr"
	b, f := newBrowser(t), newFixture(t)
	long := f.submit("long")
	f.submit("next", string(long))
	f.addWorker("w1", 2, wiretest.MapReduce(1, 0), func(task *wire.Assignment, result *wire.Result) {
		if task.GetJob() == string(long) {
			stuckOnFirstMap(task, result)
		}
	})
	for i := range 30 {
		f.finish(fmt.Sprintf("quick %02d", i))
	}
	b.visit(f.url)
	b.see("[data-key=Jobs]", "1 running, 1 waiting", "long", "next", "quick 29")
	b.count(rows, 17)
	b.click("[data-action=all]")
	b.count("[data-key=Jobs]:focus-within tbody tr", 32)

	b.do(chromedp.Focus(chromedp.CSS("select")))
	b.press("r")
	b.count(rows, 1)
	b.see(rows, "long")
	b.do(chromedp.Focus(chromedp.CSS("input")))
	b.press("QUICK")
	b.see("[data-key=Jobs]", "No job matches")
	b.do(chromedp.Focus(chromedp.CSS("select")))
	b.press(kb.Home)
	b.count(rows, 30)

	b.click(rows + ":last-child a")
	b.see("h1", "quick 00")
	b.eval("history.back()")
	b.count(rows, 30)
	b.await(`document.querySelector("input").value === "QUICK" && document.activeElement.innerText === "quick 00"`)
	b.await(`scrollY > 0 && document.activeElement.getBoundingClientRect().bottom <= innerHeight`)
}
