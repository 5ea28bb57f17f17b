package dashboard_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wiretest"
)

const (
	markup = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`
	// hostile would also turn the text after it around.
	hostile      = markup + "\u202e\x1b"
	hostileShown = markup + `\u202e\u001b`
)

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	f.addWorker(hostile, 1, &wire.PlanSummary{Stages: wiretest.MapReduce(1, 1).GetStages(), Notes: []string{hostile}}, func(task *wire.Assignment, result *wire.Result) {
		result.Stats = &wire.Stats{BytesIn: 1 << 30, HotKey: []byte("<b>\xff"), HotKeyBytes: 1 << 30}
		if task.GetStageName() != "map" {
			return
		}
		result.Stats.Counters = map[string]int64{hostile: math.MaxInt64, "__proto__": 1}
		result.Stats.Outputs = []*wire.OutputSize{{Bytes: 1 << 30, ExcessBytes: []int64{0}}}
		if task.GetNumber() == 0 {
			result.Outcome, result.Message = wire.Outcome_OUTCOME_USER_ERROR, hostile
		}
	})
	f.finish(hostile)
	planted := func() {
		t.Helper()
		if got := b.eval(`document.querySelectorAll("main img, dialog img, body script").length + document.title`); got[0] != '0' || got == "0run" {
			t.Fatalf("users' text became markup: %s", got)
		}
	}
	b.visit(f.url)
	b.see("[data-key=Jobs]", hostileShown)
	b.see("[data-key=Workers]", hostileShown)
	planted()
	b.click("a.name")
	for _, part := range []string{"h1", "[data-key=Notes]", "[data-key=Errors]", "[data-key=Counters]", "[data-key=Details]"} {
		b.see(part, hostileShown)
	}
	b.see("[data-key='What cost time']", hostileShown, `"<b>\xff"`)
	b.see("[data-key=Counters]", "9,223,372,036,854,775,807", "__proto__")
	b.click("[data-key=Errors] a")
	b.see("#attempt pre", hostileShown)
	planted()
	b.fits()
}

func TestAWaitingJobLinksToEveryJobBeforeIt(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	first, second := string(f.submit("first")), string(f.submit("second"))
	b.visit(f.page(f.submit("last", first, second)))
	b.see("[data-key='What holds it up']", "It starts once job "+first+" and job "+second+" have succeeded.")
	b.click("[data-key='What holds it up'] a")
	b.see("h1", "first")
}

func TestAJobSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	b.visit(f.url)
	b.see("[data-key=Jobs] code", "raftmr run --cluster c:1")
	b.see("[data-key=Workers] code", "raftmr worker --cluster c:1")
	b.visit(f.page(f.submit("hog")))
	b.see("[data-key='What holds it up'] code", "raftmr status --cluster c:1")
	b.await("!document.body.innerText.includes('`')")

	f.addWorker("w1", 1, wiretest.MapReduce(1, 0), stuckOnFirstMap)
	b.see("[data-key='Running now']", "map 0")
	b.count("[data-key='What holds it up']", 0)
	b.visit(f.page(f.submit("small")))
	b.see("[data-key='What holds it up']", "Waiting for a slot", "hog")
	// A job that has waited for a while says so as soon as its page is drawn.
	b.visit(f.url)
	b.see("[data-key=Jobs] tbody tr:first-child", "small", "waiting to run map")
	b.await(`!document.querySelector("[data-key=Jobs] tbody tr:last-child").innerText.includes("waiting")`)
	b.click("a.name")
	b.see("h1", "small")
	if b.eval(`document.querySelectorAll("[data-key='What holds it up']").length`) != "1" {
		t.Error("the page was first drawn without the reason for waiting")
	}

	b.visit(f.url + "#/jobs/fffffff")
	b.see("main code", "raftmr job list --cluster c:1")
}

func TestAFailedJobShowsHowToResumeIt(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	f.addWorker("w1", 1, wiretest.MapReduce(1, 0), func(task *wire.Assignment, result *wire.Result) {
		if task.GetStageName() == "map" {
			result.Outcome, result.Message = wire.Outcome_OUTCOME_FATAL, "the mapper failed: echo `date`"
		}
	})
	b.visit(f.page(f.submitSpec(&wire.JobSpec{Command: &wire.CommandLine{Dir: "/my jobs", Words: []string{"raftmr", "run", "--mapper", "echo `date`"}}})))
	b.see("[data-key='Why it failed']", "echo `date`")
	b.see("[data-key='To resume it'] .command", "cd '/my jobs' && raftmr run --mapper 'echo `date`' --resume")
}

func TestATaskThatHasReadItsInputIsNotShownAsDone(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	f.addWorker("w1", 10, wiretest.MapReduce(10, 0), func(task *wire.Assignment, result *wire.Result) {
		if task.GetStageName() == "map" && task.GetTask() < 2 {
			result.Outcome = wire.Outcome_OUTCOME_UNSPECIFIED
		}
	})
	b.visit(f.page(f.submit("slow end")))
	b.see(".stage", "8 of 10 tasks, 2 running", "99%")
}

func TestManyCountersCanBeSearchedAndKeepThePageShort(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	f.addWorker("w1", 1, wiretest.MapReduce(1, 0), func(_ *wire.Assignment, result *wire.Result) {
		result.Stats.Counters = map[string]int64{}
		for i := range 600 {
			result.Stats.Counters[fmt.Sprintf("group.n%03d", i)] = 1
		}
	})
	b.visit(f.page(f.finish("counting")))
	b.see("[data-key=Counters]", "of 600", "group.n000")
	b.await("document.documentElement.scrollHeight < 1500")
	b.do(chromedp.Focus(chromedp.CSS("[data-key=Counters] input")))
	b.press("N599")
	b.see("[data-key=Counters]:focus-within", "1 of 600", "group.n599")
}

// lowContrast lists the states whose badges have a contrast below 4.5:1, as WCAG defines it.
const lowContrast = `(() => {
	const pen = new OffscreenCanvas(1, 1).getContext("2d");
	const luminance = (...layers) => {
		for (pen.fillStyle of layers) pen.fillRect(0, 0, 1, 1);
		const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((c) => c / 255).map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const badge = document.querySelector(".badge");
	return ["cancelled", "running", "succeeded", "failed", "waiting", "restored"].filter((state) => {
		badge.dataset.state = state;
		const style = getComputedStyle(badge);
		return ["--page", "--card"].some((behind) => {
			const ratio = luminance(style.color) / luminance(style.getPropertyValue(behind), style.backgroundColor);
			return Math.max(ratio, 1 / ratio) < 4.5;
		});
	});
})()`

func TestBadgesCanBeReadInBothThemes(t *testing.T) {
	t.Parallel()
	b, f := newBrowser(t), newFixture(t)
	b.visit(f.url)
	b.see(".badge", "leader")
	for _, theme := range []string{"light", "dark"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}})
		f.must(err)
		b.await(`matchMedia("(prefers-color-scheme: %s)").matches`, theme)
		if states := b.eval(lowContrast); states != "" {
			t.Errorf("in the %s theme these are too faint: %s", theme, states)
		}
	}
}
