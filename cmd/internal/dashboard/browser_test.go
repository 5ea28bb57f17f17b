package dashboard_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// browser is a tab in headless Chromium. A script's error, or a breach of the
// content security policy, fails the test.
type browser struct {
	*testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	return newBrowserResolving(t, "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
}

func newBrowserResolving(t *testing.T, rules string) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("RAFTMR_TEST_ALL") == "1" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	// With the defaults, these keep Chromium off the network.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", rules), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Source != "network" && (message.IsException() || message.Type == chromedp.ConsoleError) {
				t.Errorf("in the browser: %s", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		quit()
		<-drained
	})
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	clustertest.Must(b.T, chromedp.Do(ctx, steps...))
}

func (b *browser) visit(url string) {
	b.Helper()
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

func (b *browser) click(selector string) {
	b.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) press(keys string) {
	b.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// eval returns an expression's value as a string.
func (b *browser) eval(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	clustertest.Must(b.T, err)
	return value
}

// await waits until an expression is true.
func (b *browser) await(format string, args ...any) {
	b.Helper()
	expression := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(time.Minute); b.eval("Boolean("+expression+")") != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s. The page:\n%s", expression, b.eval("document.body.innerText"))
		}
	}
}

// see waits until what the selector matches shows all the phrases.
func (b *browser) see(selector string, phrases ...string) {
	b.Helper()
	for _, phrase := range phrases {
		b.await("[...document.querySelectorAll(%q)].some((e) => e.innerText.includes(%q))", selector, phrase)
	}
}

// count waits until the selector matches exactly n elements.
func (b *browser) count(selector string, n int) {
	b.Helper()
	b.await("document.querySelectorAll(%q).length === %d", selector, n)
}

// fits checks that the page needs no sideways scrolling on a phone.
func (b *browser) fits() {
	b.Helper()
	b.do(chromedp.EmulateViewport(360, 700))
	b.await("document.documentElement.scrollWidth <= 360")
}

// pixel finds a pixel of the theme's named colour in a chart, and returns its place in the window.
func (b *browser) pixel(chart, colour string) (x, y float64, found bool) {
	_, err := fmt.Sscan(b.eval(fmt.Sprintf(`(() => {
		const canvas = document.querySelector("[data-key=%s] canvas");
		canvas.scrollIntoView({ block: "nearest" });
		const want = getComputedStyle(canvas).getPropertyValue("--%s");
		const [r, g, b] = [1, 3, 5].map((i) => parseInt(want.slice(i, i + 2), 16));
		const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
		const at = data.findIndex((value, i) => i %% 4 === 0 && value === r && data[i + 1] === g && data[i + 2] === b) / 4;
		const box = canvas.getBoundingClientRect();
		return at >= 0 && [box.x + at %% canvas.width + 1, box.y + Math.floor(at / canvas.width) + 1].join(" ");
	})()`, chart, colour)), &x, &y)
	return x, y, err == nil
}

func (b *browser) painted(chart, colour string) bool {
	_, _, found := b.pixel(chart, colour)
	return found
}
