package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/wire"
)

// outputLines returns the lines of a finished output's parts, in name order.
func outputLines(t *testing.T, output string) []string {
	t.Helper()
	files := ct.ReadFiles(t, output)
	if _, ok := files["_SUCCESS"]; !ok {
		t.Fatal("the output has no _SUCCESS")
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		lines = slices.AppendSeq(lines, strings.Lines(files[name]))
	}
	return lines
}

// sequentialResults works out each built-in job's lines in the plainest way.
func sequentialResults(input string, files map[string]string) map[string][]string {
	results, counts, places := map[string][]string{}, map[string]int{}, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for line := range strings.Lines(files[name]) {
			results["sort"] = append(results["sort"], line)
			if strings.Contains(line, "ab") {
				results["grep"] = append(results["grep"], line)
			}
			for word := range strings.FieldsSeq(line) {
				counts[word]++
				places[word] = slices.Compact(append(places[word], filepath.Join(input, name)))
			}
		}
	}
	for word, count := range counts {
		results["wordcount"] = append(results["wordcount"], fmt.Sprintf("%s\t%d\n", word, count))
		results["index"] = append(results["index"], fmt.Sprintf("%s\t%s\n", word, strings.Join(places[word], ",")))
	}
	return results
}

func TestBuiltInJobsMatchASequentialRunEverywhere(t *testing.T) {
	t.Parallel()
	c, input := ct.Start(t, 3, 2), zipfInput(t, 3, 300<<10)
	for job, want := range sequentialResults(input, ct.ReadFiles(t, input)) {
		args := []string{"run", job, "--input", input, "--split-size", "20KiB", "--reducers", "3"}
		if job == "grep" {
			args = append(args[:len(args)-2], "--param", "pattern=ab")
		}
		private, shared := newOutput(t), newOutput(t)
		ct.Run(t, ct.Command(t, append(args, "--output", private, "--slots", "1")...)).Expect(t, 0, "on this machine")
		ct.Run(t, c.Command(ct.Context(t), append(args, "--output", shared)...)).Expect(t, 0, "on the cluster")
		wantSameOutput(t, shared, ct.ReadFiles(t, private))

		got := outputLines(t, shared)
		if job != "grep" {
			slices.Sort(want)
		}
		if job == "wordcount" || job == "index" {
			slices.Sort(got)
		}
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s gave %d lines that differ from the %d of a sequential run", job, len(got), len(want))
		}
	}
}

func TestAGoJobIsBuiltAndShipped(t *testing.T) {
	t.Parallel()
	c, output := ct.Start(t, 1, 2), newOutput(t)
	const request = ` - - [10/Oct/2026:13:55:36 +0000] "GET /a b HTTP/1.1" 200 %s "-" "agent"` + "\n"
	input := ct.WriteFiles(t, map[string]string{"log": fmt.Sprintf("192.0.2.1"+request+"192.0.2.2"+request+"192.0.2.1"+request, "100", "-", "23")})
	ct.Run(t, c.Command(ct.Context(t), "run", "../../examples/bytes-per-client", "--input", input, "--output", output)).Expect(t, 0)
	if got := strings.Join(outputLines(t, output), ""); got != "192.0.2.1\t123\n192.0.2.2\t0\n" {
		t.Errorf("got %q", got)
	}
}

func TestASignalCancelsTheJobAndCleansUp(t *testing.T) {
	t.Parallel()
	c, input := ct.Start(t, 1, 1), zipfInput(t, 1, 1000)
	for where, command := range map[string]func(...string) *exec.Cmd{
		"embedded": func(args ...string) *exec.Cmd { return ct.Command(t, args...) },
		"cluster":  func(args ...string) *exec.Cmd { return c.Command(ct.Context(t), args...) },
	} {
		for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
			g, output := newGates(t), newOutput(t)
			run := command(g.job(input, output)...)
			wait := ct.Begin(t, run)
			g.awaitStart("map-0")
			ct.Must(t, run.Process.Signal(signal))
			if job := wait().Expect(t, 1, "cancelled").Job(t); job.State != "cancelled" || len(ct.Names(t, filepath.Dir(output))) > 0 {
				t.Errorf("%s, %s: the job is %s, and left %v", where, signal, job.State, ct.Names(t, filepath.Dir(output)))
			}
		}
	}
}

func TestALostTerminalLeavesAClustersJobRunning(t *testing.T) {
	t.Parallel()
	input, want := calmRun(t)
	c, g, output := ct.Start(t, 1, 1), newGates(t), newOutput(t)
	run := c.Command(ct.Context(t), g.job(input, output)...)
	wait := ct.Begin(t, run)
	g.awaitStart("map-0")
	ct.Must(t, run.Process.Signal(syscall.SIGHUP))
	// Under nohup the signal is ignored, and the client then sees the job out.
	g.open("map", "reduce")
	wait()
	awaitOnlyJob(t, c, "the job is done", func(s *wire.JobStatus) bool { return s.GetPhase() == wire.Phase_PHASE_DONE })
	wantSameOutput(t, output, want)
}

func TestALaterRunSweepsUpAfterAKilledOne(t *testing.T) {
	t.Parallel()
	input, want := calmRun(t)
	g, output, temp := newGates(t), newOutput(t), t.TempDir()
	command := func() *exec.Cmd {
		run := ct.Command(t, g.job(input, output)...)
		run.Env = append(run.Env, "TMPDIR="+temp)
		return run
	}
	killed := command()
	wait := ct.Begin(t, killed)
	g.open("map", "reduce-0").awaitStart("reduce-1")
	ct.Must(t, killed.Process.Kill())
	wait()
	g.open("reduce")
	ct.Run(t, command()).Expect(t, 0)
	wantSameOutput(t, output, want)
	if left := ct.Names(t, temp); len(left) > 0 {
		t.Errorf("scratch is left: %v", left)
	}
}

func TestAChainOutlivesItsClientAndItsLeader(t *testing.T) {
	t.Parallel()
	input, first := calmRun(t)
	c, g, middle, last := ct.Start(t, 3, 1), newGates(t), newOutput(t), newOutput(t)
	run := func(args ...string) ct.Result { return ct.Run(t, c.Command(ct.Context(t), args...)) }
	head := run(g.job(input, middle, "--detach")...).Expect(t, 0).Job(t)
	tail := run("run", "sort", "--input", middle, "--output", last, "--after", head.ID[:6], "--detach", "--json").Expect(t, 0).Job(t)
	if tail.State != "waiting" {
		t.Errorf("the second job is %s", tail.State)
	}
	run("run", "sort", "--input", input, "--output", last).Expect(t, 1, "job "+tail.ID+" is writing")
	ct.Leader(t, c).Kill()
	g.open("map", "reduce")
	run("job", "wait", tail.ID).Expect(t, 0)
	want := slices.Sorted(strings.Lines(first["part-00000"] + first["part-00001"]))
	if !slices.Equal(outputLines(t, last), want) {
		t.Error("the second job did not sort the first one's output")
	}
	run("run", "sort", "--input", middle, "--output", last, "--skip-if-done").Expect(t, 0, "Nothing to do")

	slow := run(newGates(t).job(input, newOutput(t), "--detach", "--timeout", "1s", "--name", "nightly")...).Expect(t, 0).Job(t)
	run("run", "sort", "--input", input, "--output", newOutput(t), "--after", slow.ID).Expect(t, 1, "waited for job "+slow.ID)
	run("job", "wait", slow.ID).Expect(t, 1, "--timeout of 1s")
	if list := run("job", "list").Expect(t, 0).Stdout; !strings.Contains(list, "nightly") {
		t.Errorf("the list lacks the job's name:\n%s", list)
	}
}
