package dashboard_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// serve runs a command until the test ends, and returns the address that it prints.
func serve(t *testing.T, command *exec.Cmd) string {
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	stdout, err := command.StdoutPipe()
	clustertest.Must(t, err)
	clustertest.Must(t, command.Start())
	t.Cleanup(func() {
		if _ = command.Wait(); !command.ProcessState.Success() {
			t.Errorf("%s ended with %s", command, command.ProcessState)
		}
	})
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if at := strings.Index(lines.Text(), "http://"); at >= 0 {
			return lines.Text()[at:]
		}
	}
	t.Fatalf("%s printed no address", command)
	return ""
}

// gatedMapper fails once on the input "flaky", and otherwise waits until a file
// named after its input appears in $GATES.
const gatedMapper = `read name
if [ "$name" = flaky ] && mkdir "$GATES/failed"; then printf '<i>boom</i> \033[2J\n' >&2; exit 3; fi
until [ -e "$GATES/$name" ]; do sleep 0.02; done; echo "$name"`

func TestWatchAJobThroughALeaderKill(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	c := clustertest.Start(t, 3, 4)
	leader := clustertest.Leader(t, c)
	gates := clustertest.WriteFiles(t, map[string]string{"flaky": ""})
	input := clustertest.WriteFiles(t, map[string]string{"a": "flaky\n", "b": "second\n", "c": "never\n"})
	output := filepath.Join(t.TempDir(), "out")
	run := func(args ...string) clustertest.Result {
		return clustertest.Run(t, c.Command(clustertest.Context(t), args...)).Expect(t, 0)
	}

	// The dashboard is told only of the node that will die.
	b.visit(serve(t, c.Command(clustertest.Context(t), "ui", "--cluster", leader.Address)))
	b.see("[data-key=Coordinators]", leader.Name+" leads")
	b.see("[data-key=Workers]", "0 of 4 slots busy")
	b.see("[data-key=Jobs]", "No jobs yet")
	job := run("run", "--mapper", gatedMapper, "--env", "GATES="+gates, "--split-size", "7", "--input", input, "--output", output, "--detach", "--json").Job(t)
	b.click("a.name")
	b.see("[data-key=Stages]", "1 of 3 tasks", "running")

	leader.Kill()
	successor := clustertest.Leader(t, c)
	b.see("#quorum [data-state=unreachable]", leader.Name)
	b.see("#quorum [data-state=leader]", successor.Name)
	b.see("[data-key=Details]", fmt.Sprintf("%s took over", successor.Name))
	clustertest.Must(t, os.WriteFile(filepath.Join(gates, "second"), nil, 0o600))
	b.see("[data-key=Stages]", "2 of 3 tasks")

	b.click("[data-key=Errors] a")
	b.see("#attempt h2", "Map 0", "failed")
	b.see("#attempt .log", `<i>boom</i> \x1b[2J`)
	b.click("[data-action=close]")

	b.click("[data-action=cancel]")
	b.click("[data-action=keep]")
	if state := run("job", "show", job.ID, "--json").Job(t).State; state != "running" {
		t.Fatalf("after a change of mind the job is %s", state)
	}
	b.click("[data-action=cancel]")
	b.click("[data-action=confirm]")
	b.see("h1", "cancelled")
	if state := run("job", "show", job.ID, "--json").Job(t).State; state != "cancelled" {
		t.Errorf("the job is %s", state)
	}
}

func TestTheEndOfALongLogIsShownFirst(t *testing.T) {
	t.Parallel()
	b, c := newBrowser(t), clustertest.Start(t, 1, 1)
	job := clustertest.Run(t, c.Command(clustertest.Context(t), "run", "--mapper", `seq 100000 >&2; echo "Key""Error: price" >&2; exit 1`, "--max-attempts", "1", "--json",
		"--input", clustertest.WriteFiles(t, map[string]string{"a": "a\n"}), "--output", filepath.Join(t.TempDir(), "out"))).Expect(t, 1).Job(t)
	b.do(chromedp.EmulateViewport(800, 500))
	b.visit(serve(t, c.Command(clustertest.Context(t), "ui")) + "#/jobs/" + job.ID)
	b.see(".cause", "KeyError: price")
	b.see("[data-key=Errors]", "KeyError: price")
	b.see("[data-key='To resume it'] .command", "--resume")
	b.click("[data-key='Why it failed'] a")
	b.see("#attempt .log", "100000\nKeyError: price")
	// The log's last line is what one sees at that line's place in the window.
	b.await(`((log) => document.elementFromPoint(400, log.getBoundingClientRect().bottom - 5) === log)(document.querySelector("#attempt .log"))`)
}

func TestTheDemoShowsItsLeaderKill(t *testing.T) {
	if testing.Short() {
		t.Skip("the demo is paced for people")
	}
	t.Parallel()
	b := newBrowser(t)
	b.visit(serve(t, clustertest.Command(t, "demo", "--ui")))
	b.click("a.name")
	b.see("[data-key=Details]", "took over")
	b.see("h1", "succeeded")
}
