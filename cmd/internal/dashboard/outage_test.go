package dashboard_test

import (
	"io"
	"net"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/raftmr/raftmr/cmd/internal/dashboard"
	"github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// tunnel forwards connections, as ssh -L does. While it is stalled, connections stay open and
// pass nothing. Those that it stalled never recover.
type tunnel struct {
	net.Listener
	stalled atomic.Bool
}

func newTunnel(f *fixture, to string) *tunnel {
	listener, err := net.Listen("tcp", dashboard.AnyPort)
	f.must(err)
	f.Cleanup(func() { _ = listener.Close() })
	t := &tunnel{Listener: listener}
	go func() {
		for near, err := t.Accept(); err == nil; near, err = t.Accept() {
			go t.forward(near, to)
		}
	}()
	return t
}

func (t *tunnel) forward(near net.Conn, to string) {
	defer near.Close()
	far, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer far.Close()
	go func() {
		reply := make([]byte, 1<<16)
		for n, err := far.Read(reply); !t.stalled.Load(); n, err = far.Read(reply) {
			if _, _ = near.Write(reply[:n]); err != nil {
				_ = near.Close()
				return
			}
		}
	}()
	_, _ = io.Copy(far, near)
}

func TestAStalledConnectionIsNoticedAndReplaced(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	address, err := url.Parse(f.url)
	f.must(err)
	tunnel := newTunnel(f, address.Host)
	b := newBrowserResolving(t, "MAP "+address.Host+" "+tunnel.Addr().String()+", MAP * ~NOTFOUND")
	f.submit("before")
	b.visit(f.url)
	b.see("[data-key=Jobs]", "before")
	b.see("#quorum", "leader")

	tunnel.stalled.Store(true)
	f.submit("during")
	b.see("#trouble", "raftmr ui has not answered", "is not live")
	b.do(chromedp.Focus(chromedp.CSS("input")))
	b.press("dur")
	b.count("#jobs.stale, #cluster.stale, #quorum.stale", 3)
	b.count("#trouble p", 1)

	tunnel.stalled.Store(false)
	b.see("[data-key=Jobs]", "during")
	b.count("#trouble p, .stale", 0)
}

func TestWithoutAMajorityTheBannerIsCurrentAndACancellationStaysPending(t *testing.T) {
	t.Parallel()
	b, c := newBrowser(t), clustertest.Start(t, 3, 0)
	run := func(args ...string) string {
		return clustertest.Run(t, c.Command(clustertest.Context(t), append(args, "--json")...)).Expect(t, 0).Job(t).ID
	}
	submit := func(name string, flags ...string) string {
		input := clustertest.WriteFiles(t, map[string]string{"a": "a\n"})
		return run(append(flags, "run", "wordcount", "--detach", "--name", name, "--input", input, "--output", filepath.Join(t.TempDir(), "out"))...)
	}
	first := submit("first")
	submit("third", "--after="+submit("second", "--after="+first))
	submit("unrelated")
	ui := c.Command(clustertest.Context(t), "ui")
	b.visit(serve(t, ui) + "#/jobs/" + first)
	b.see("h1", "running")

	c.Coordinators[0].Kill()
	c.Coordinators[1].Kill()
	b.see("#trouble", "needs 2 of its 3 coordinators", "is not live")
	b.count("#job.stale, #quorum:not(.stale)", 2)

	b.click("[data-action=cancel]")
	b.see("#confirm", "2 other jobs", "second", "third")
	b.click("[data-action=confirm]")
	b.see("[data-key=Cancelling]", "pending", "can't be withdrawn")
	b.see(".heading:focus-within", "cancelling")
	b.count("dialog[open], [data-action=cancel]", 0)

	// A suspended dashboard no longer knows whether there is a majority.
	clustertest.Must(t, ui.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = ui.Process.Signal(syscall.SIGCONT) })
	b.see("#trouble", "may be suspended")
	b.count("#trouble p", 1)
	b.await(`!document.getElementById("trouble").innerText.includes("coordinators")`)
	clustertest.Must(t, ui.Process.Signal(syscall.SIGCONT))
	b.see("#trouble", "needs 2 of its 3 coordinators")
	b.count("#trouble p", 1)

	// The request outlives the page that made it.
	page := b.eval("location.href")
	b.visit("about:blank")
	clustertest.Must(t, c.Coordinators[0].Start())
	b.visit(page)
	b.see("h1", "cancelled")
	b.count("#trouble p, .stale", 0)
}
