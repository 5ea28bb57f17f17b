package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/cmd/internal/corpus"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestMain(m *testing.M) {
	if crash := crashes[os.Getenv(crashVariable)]; crash != nil {
		mainUntilCrash(crash)
	}
	ct.Main(m)
}

// zipfInput makes a folder of text files.
func zipfInput(t *testing.T, files int, totalBytes int64) string {
	dir := t.TempDir()
	ct.Must(t, corpus.Write(dir, files, totalBytes, 1, corpus.ZipfText(corpus.Latin, 2000, 1)))
	return dir
}

// newOutput names a folder that doesn't exist, alone in its parent.
func newOutput(t *testing.T) string { return filepath.Join(t.TempDir(), "out") }

func clientOf(t *testing.T, c *cluster.Cluster) *client.Client {
	api, err := client.Open(c.Certs, c.Addresses()...)
	ct.Must(t, err)
	t.Cleanup(api.Close)
	return api
}

// wantSameOutput also checks that nothing is left beside the output.
func wantSameOutput(t *testing.T, output string, want map[string]string) {
	t.Helper()
	if got := ct.ReadFiles(t, output); !maps.Equal(got, want) {
		t.Errorf("the output differs: it has %v", ct.Names(t, output))
	}
	if names := ct.Names(t, filepath.Dir(output)); len(names) != 1 {
		t.Errorf("the output's folder holds %v", names)
	}
}

// gates hold a command job's tasks until the test opens them.
type gates struct {
	t   *testing.T
	dir string
}

func newGates(t *testing.T) gates { return gates{t, t.TempDir()} }

// job is a word count whose task N of a phase waits for the gate PHASE-N or
// PHASE, and notes each start in a file.
func (g gates) job(input, output string, extra ...string) []string {
	wait := func(phase string) string {
		return fmt.Sprintf(`gate="$GATES/%s"; echo >> "$gate-$mapreduce_task_partition.started"
			until [ -e "$gate" ] || [ -e "$gate-$mapreduce_task_partition" ]; do sleep 0.01; done
			echo reporter:counter:tasks,%[1]s,1 >&2; `, phase)
	}
	return append([]string{
		"run", "--json", "--input", input, "--output", output, "--env", "GATES=" + g.dir, "--reducers", "2", "--split-size", "16KiB",
		"--mapper", wait("map") + `tr ' ' '\n'`, "--reducer", wait("reduce") + "uniq -c",
	}, extra...)
}

func (g gates) open(names ...string) gates {
	for _, name := range names {
		ct.Must(g.t, os.WriteFile(filepath.Join(g.dir, name), nil, 0o600))
	}
	return g
}

func (g gates) starts(task string) int {
	content, _ := os.ReadFile(filepath.Join(g.dir, task+".started"))
	return strings.Count(string(content), "\n")
}

func (g gates) awaitStart(tasks ...string) {
	g.t.Helper()
	for _, task := range tasks {
		ct.Eventually(g.t, task+" starts", func() bool { return g.starts(task) > 0 })
	}
}

// calmRun returns an input for the gated job, and its output with no fault.
func calmRun(t *testing.T) (input string, output map[string]string) {
	input, dir := zipfInput(t, 2, 96<<10), newOutput(t)
	ct.Run(t, ct.Command(t, newGates(t).open("map", "reduce").job(input, dir)...)).Expect(t, 0)
	return input, ct.ReadFiles(t, dir)
}

// wantNoRerun checks the log's count of attempts against what really started.
func (g gates) wantNoRerun(job ct.Job) {
	g.t.Helper()
	if job.State != "succeeded" || job.Maps.Attempts != job.Maps.Total || job.Reduces.Attempts != job.Reduces.Total {
		g.t.Errorf("want one attempt a task, got %+v", job)
	}
	for phase, total := range map[string]int{"map": job.Maps.Total, "reduce": job.Reduces.Total} {
		for task := range total {
			if starts := g.starts(fmt.Sprint(phase, "-", task)); starts != 1 {
				g.t.Errorf("%s %d started %d times", phase, task, starts)
			}
		}
	}
	wantCountedOnce(g.t, job)
}

func wantCountedOnce(t *testing.T, job ct.Job) {
	t.Helper()
	if job.Counters["tasks.map"] != int64(job.Maps.Total) || job.Counters["tasks.reduce"] != int64(job.Reduces.Total) {
		t.Errorf("counters are %v for %d maps and %d reduces", job.Counters, job.Maps.Total, job.Reduces.Total)
	}
}
