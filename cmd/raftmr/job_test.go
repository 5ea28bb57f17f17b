package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// asker runs commands against a cluster, expecting an exit status.
func asker(t *testing.T, c *cluster.Cluster) func(status int, args ...string) ct.Result {
	return func(status int, args ...string) ct.Result {
		t.Helper()
		return ct.Run(t, c.Command(ct.Context(t), args...)).Expect(t, status)
	}
}

func wantMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
}

func TestAFailedJobSaysWhyAndGivesTheFailingLogFirst(t *testing.T) {
	t.Parallel()
	raftmr := asker(t, ct.Start(t, 1, 1))
	input := ct.WriteFiles(t, map[string]string{"a": "good\n", "b": "evil\n"})
	failed := raftmr(1, "run", "--json", "--name", "x\x1b[2J", "--input", input, "--output", newOutput(t), "--split-size", "5", "--max-attempts", "2",
		"--mapper", `read word; printf 'saw %s \033[2J\n' $word >&2; [ $word = good ]`)
	job := failed.Job(t).ID
	short := job[:5]
	wantMatch(t, failed.Stderr, "saw evil", "raftmr job logs "+job)

	list, show, logs := raftmr(0, "job", "list").Stdout, raftmr(0, "job", "show", short, "--attempts").Stdout, raftmr(0, "job", "logs", short).Stdout
	wantMatch(t, list, job+` +failed +1/3 `)
	wantMatch(t, show, `Why it failed\n.*/b failed`, `\n2 +map 0 +\S+ +succeeded`, `\n4 +map 1 +\S+ +failed`)
	wantMatch(t, logs, `(?s)^==> attempt 4: map 1 .*saw evil.*==> attempt 3: .*saw evil.*==> attempt 2: map 0 .*saw good`)
	if all := failed.Stderr + list + show + logs; strings.Contains(all, "\x1b") || strings.Count(logs, "saw evil") != 2 {
		t.Errorf("a control sequence got through, or a log came twice: %q", all)
	}
	for _, choice := range [][]string{{"--task", "map-0"}, {"--attempt", "2"}} {
		wantMatch(t, raftmr(0, append([]string{"job", "logs", short}, choice...)...).Stdout, `^==> attempt 2: .*\nsaw good.*\n$`)
	}
	var first struct{ Logs []struct{ Stderr string } }
	ct.Must(t, json.Unmarshal([]byte(raftmr(0, "job", "logs", short, "--limit", "1", "--json").Expect(t, 0, "more logs").Stdout), &first))
	if len(first.Logs) != 1 || first.Logs[0].Stderr != "saw evil \x1b[2J\n" {
		t.Errorf("the first log is %q", first.Logs)
	}

	raftmr(1, "job", "logs", short, "--attempt", "99").Expect(t, 1, "no such attempt")
	raftmr(1, "job", "wait", short).Expect(t, 1, "saw evil")
	raftmr(1, "job", "cancel", short)
	raftmr(1, "job", "show", "zz").Expect(t, 1, "there is no job")
	raftmr(2, "job", "show")
	raftmr(2, "job", "frobnicate")
}

// overhear starts a command, and returns what reads its stderr so far.
func overhear(t *testing.T, command *exec.Cmd) (said func() string) {
	t.Helper()
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	ct.Must(t, err)
	defer stderr.Close()
	command.Stderr = stderr
	ct.Must(t, command.Start())
	return func() string { text, _ := os.ReadFile(stderr.Name()); return string(text) }
}

func TestAnInterruptedRunCancelsItsJobOnceALeaderIsBack(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, 3, 0)
	run := c.Command(ct.Context(t), "run", "wordcount", "--input", zipfInput(t, 1, 1000), "--output", newOutput(t))
	said := overhear(t, run)
	ct.Eventually(t, "the job is submitted", func() bool { return strings.Contains(said(), "runs on the cluster") })
	c.Coordinators[0].Kill()
	c.Coordinators[1].Kill()
	ct.Eventually(t, "the cause is told", func() bool { return strings.Contains(said(), "needs 2 of its 3") })
	ct.Must(t, run.Process.Signal(syscall.SIGINT))
	asker(t, c)(1, "job", "list") // outlasts the first try at cancelling
	ct.Must(t, c.Coordinators[0].Start())
	if run.Wait() == nil {
		t.Error("an interrupted run passed for a success")
	}
	wantMatch(t, said(), "was cancelled")
}

func TestStatusPointsToRecoveryWhenMostDisksAreLost(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, 3, 0)
	for _, p := range c.Coordinators[1:] {
		p.Kill()
		ct.Must(t, os.RemoveAll(p.Dir))
	}
	for _, p := range c.Coordinators[1:] {
		ct.Must(t, p.Start())
	}
	ct.Eventually(t, "status names the remedy", func() bool {
		return strings.Contains(ct.Run(t, c.Command(ct.Context(t), "status")).Stderr, "admin recover")
	})
}

func TestWaitingIsInterruptedWithoutHarmToTheJob(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, 1, 0)
	raftmr := asker(t, c)
	job := raftmr(0, "run", "wordcount", "--input", zipfInput(t, 1, 1000), "--output", newOutput(t), "--detach", "--json").Job(t).ID
	wait := c.Command(ct.Context(t), "job", "wait", job)
	said := overhear(t, wait)
	ct.Eventually(t, "the lack of workers is told", func() bool { return strings.Contains(said(), "No worker is connected") })
	ct.Must(t, wait.Process.Signal(syscall.SIGINT))
	if wait.Wait() == nil {
		t.Error("an interrupted wait passed for a success")
	}
	wantMatch(t, said(), "job cancel "+job)
	wantMatch(t, raftmr(0, "job", "show", job).Stdout, "has run for", "No worker is connected")
	if state := raftmr(0, "job", "cancel", job[:4], "--json").Job(t).State; state != "cancelled" {
		t.Errorf("the job is %s", state)
	}
}

func TestTheSummaryShowsAHotKey(t *testing.T) {
	t.Parallel()
	var lines strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&lines, "hot\t%0100d\n%d\t1\n", i, i%50)
	}
	input := ct.WriteFiles(t, map[string]string{"pairs": lines.String()})
	summary := ct.Run(t, ct.Command(t, "run", "--mapper", "cat", "--reducer", "wc -l", "--reducers", "4", "--input", input, "--output", newOutput(t))).Expect(t, 0)
	wantMatch(t, summary.Stdout, `succeeded in`, `200,000 records`, `Partition \d is skewed.*"hot", is 9\d%`, `--combiner`)
}

func TestStatusWithoutALeaderShowsWhatItKnows(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, 3, 1)
	raftmr, leader := asker(t, c), ct.Leader(t, c)
	wantMatch(t, raftmr(0, "status").Stdout, leader.Name+" +"+leader.Address+" +leader", "1 worker, 0 of 1 slot busy")
	follower(c, leader).Kill()
	leader.Kill()
	wantMatch(t, raftmr(1, "status").Expect(t, 1, "needs 2 of its 3").Stdout, leader.Address+" +unreachable", "follower")
	var status cluster.Status
	ct.Must(t, json.Unmarshal([]byte(raftmr(1, "status", "--json").Stdout), &status))
	if status.Leader != "" || len(status.Coordinators) != 3 || status.Workers == nil {
		t.Errorf("got %+v", status)
	}
	raftmr(2, "ui", "--listen", "0.0.0.0:0").Expect(t, 2, "only on loopback")
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	for commands := []*cobra.Command{new(app).rootCommand()}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		if command := commands[0]; !command.Hidden && !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has no example", command.CommandPath())
		}
	}
}
