package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// escapingScript starts programs that leave the task's process group in
// different ways, waits until each has noted its id in $NOTES/ids, and then runs $THEN.
const escapingScript = `
stay='echo $$ >> "$NOTES/ids"; exec sleep 100'
exec > /dev/null 2>&1
: > "$NOTES/ids"
timeout 1h sh -c "$stay" &
setsid sh -c "$stay" &
(setsid env -i NOTES="$NOTES" sh -c "trap '' TERM HUP; ($(command -v sh) -c '$stay' &)" &)
setsid sh -c "setsid sh -c '$stay' & wait" &
until [ "$(wc -l < "$NOTES/ids")" = 4 ]; do sleep 0.01; done
mv "$NOTES/ids" "$NOTES/ready"
eval "$THEN"
`

const escapingGoJob = `package main

import (
	"os/exec"

	"github.com/raftmr/raftmr/mr"
)

func main() {
	mr.Main(mr.Stream{Map: func(t *mr.Task, _ *mr.Input, _ *mr.Sink) error {
		return exec.Command("sh", "-c", t.Param("script")).Run()
	}})
}
`

// escapes is one run of escapingScript.
type escapes struct {
	t   *testing.T
	dir string
}

func newEscapes(t *testing.T) escapes {
	return escapes{t, ct.WriteFiles(t, texts{"in": "line\n", "job.go": escapingGoJob})}
}

func (e escapes) path(name string) string { return filepath.Join(e.dir, name) }

// job returns the arguments of a job with one task, of the kind "command" or "Go".
func (e escapes) job(kind, then string, extra ...string) []string {
	args := []string{"run", "--mapper", escapingScript}
	if kind == "Go" {
		args = []string{"run", e.path("job.go"), "--param", "script=" + escapingScript}
	}
	args = append(args, "--input", e.path("in"), "--output", e.path("out"), "--reducers", "0", "--max-attempts", "1")
	return append(append(args, "--env", "NOTES="+e.dir, "--env", "THEN="+then), extra...)
}

// ids waits for the script to start its programs, and returns their process ids.
func (e escapes) ids() (pids []int) {
	e.t.Helper()
	var text []byte
	ct.Eventually(e.t, "the task starts its programs", func() bool {
		text, _ = os.ReadFile(e.path("ready"))
		return len(text) > 0
	})
	for field := range strings.FieldsSeq(string(text)) {
		pid, err := strconv.Atoi(field)
		ct.Must(e.t, err)
		pids = append(pids, pid)
	}
	return pids
}

// running counts the script's programs that still exist.
func (e escapes) running() (count int) {
	for _, pid := range e.ids() {
		if syscall.Kill(pid, 0) == nil {
			count++
		}
	}
	return count
}

func (e escapes) wantRunning(want int) {
	e.t.Helper()
	if got := e.running(); got != want {
		e.t.Fatalf("%d of the task's programs are running, want %d", got, want)
	}
}

func (e escapes) awaitEnd() {
	e.t.Helper()
	ct.Eventually(e.t, "the task's programs end", func() bool { return e.running() == 0 })
}

func TestNothingOutlivesATaskOnACluster(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"command", "Go"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := ct.Start(t, 1, 1)
			command := func(args ...string) *exec.Cmd { return c.Command(ct.Context(t), args...) }
			detach := func(e escapes) string {
				id := ct.Run(t, command(e.job(kind, "sleep 100", "--detach")...)).Expect(t, 0).Stdout
				e.wantRunning(4)
				return strings.TrimSpace(id)
			}

			e := newEscapes(t)
			ct.Run(t, command(e.job(kind, "exit 3")...)).Expect(t, 1, "exit status 3")
			e.wantRunning(0)

			e = newEscapes(t)
			ct.Run(t, command(e.job(kind, "sleep 100", "--task-timeout", "3s")...)).Expect(t, 1, "no progress")
			e.wantRunning(0)

			e = newEscapes(t)
			ct.Run(t, command(e.job(kind, "kill -9 $PPID")...)).Expect(t, 1, "SIGKILL")
			e.wantRunning(0)

			e = newEscapes(t)
			ct.Run(t, command("job", "cancel", detach(e))).Expect(t, 0)
			e.awaitEnd()

			// SIGTERM lets the running task finish.
			e = newEscapes(t)
			wait := ct.Begin(t, command(e.job(kind, `until [ -e "$NOTES/go" ]; do sleep 0.01; done`)...))
			e.wantRunning(4)
			ct.Must(t, c.Workers[0].Signal(syscall.SIGTERM))
			ct.Must(t, os.WriteFile(e.path("go"), nil, 0o600))
			ct.Must(t, c.Workers[0].Stop())
			e.wantRunning(0)
			ct.Must(t, c.Workers[0].Start())
			wait().Expect(t, 0)

			e = newEscapes(t)
			detach(e)
			killGroup(t, c.Workers[0])
			e.awaitEnd()
		})
	}
}

func killGroup(t *testing.T, p *cluster.Process) {
	ct.Must(t, syscall.Kill(-p.PID(), syscall.SIGKILL))
	p.Kill()
}

func TestNothingOutlivesAnEmbeddedRun(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		e := newEscapes(t)
		run := ct.Command(t, e.job("command", "sleep 100")...)
		run.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		wait := ct.Begin(t, run)
		e.wantRunning(4)
		ct.Must(t, syscall.Kill(-run.Process.Pid, signal)) // A terminal sends Ctrl-C to the whole group.
		if wait(); signal == syscall.SIGKILL {
			e.awaitEnd()
		}
		e.wantRunning(0)
	}
}

func TestATaskThatSucceedsTakesOnlyItsOwnProgramsWithIt(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, 1, 0)
	_, err := c.AddWorker(3)
	ct.Must(t, err)
	neighbour := newEscapes(t)
	ct.Run(t, c.Command(ct.Context(t), neighbour.job("command", "sleep 100", "--detach")...)).Expect(t, 0)
	neighbour.wantRunning(4)
	for _, kind := range []string{"command", "Go"} {
		e := newEscapes(t)
		ct.Run(t, c.Command(ct.Context(t), e.job(kind, "true")...)).Expect(t, 0)
		e.wantRunning(0)
	}
	neighbour.wantRunning(4)
}
