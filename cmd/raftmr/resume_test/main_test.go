// Package resume_test checks that finished work is not done twice: through the loss of
// workers, with --resume, and with --cache.
package resume_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestMain(m *testing.M) { ct.Main(m) }

// site is a folder with the input "in". Tasks find it as $DIR, and list themselves in its file "ran".
type site struct {
	*testing.T
	dir string
	// cluster is nil for runs without one.
	cluster *cluster.Cluster
}

func newSite(t *testing.T, files int) *site {
	inputs := map[string]string{}
	for i := range files {
		inputs[fmt.Sprintf("in/%03d", i)] = fmt.Sprintf("file%03d\nall\n", i)
	}
	return &site{T: t, dir: ct.WriteFiles(t, inputs)}
}

// inBothPlaces runs a test without a cluster and on one. Either has a slot for each file.
func inBothPlaces(t *testing.T, files int, test func(*site)) {
	t.Parallel()
	t.Run("without a cluster", func(t *testing.T) {
		t.Parallel()
		test(newSite(t, files))
	})
	t.Run("on a cluster", func(t *testing.T) {
		t.Parallel()
		s := newSite(t, files)
		s.startCluster(files)
		test(s)
	})
}

func (s *site) startCluster(slots int) {
	s.cluster = ct.Start(s.T, 1, 0)
	_, err := s.cluster.AddWorker(slots)
	ct.Must(s.T, err)
	ct.Must(s.T, s.cluster.AwaitHealthy(ct.Context(s.T)))
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, content string) {
	ct.Must(s.T, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	ct.Must(s.T, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s *site) remove(name string) { ct.Must(s.T, os.RemoveAll(s.path(name))) }

// command takes a command line in pieces. A job gets the usual flags, unless it has its own.
func (s *site) command(pieces ...[]string) (cmd *exec.Cmd) {
	args := slices.Concat(pieces...)
	if args[0] == "run" || args[0] == "each" {
		usual := map[string]string{"--input": "in", "--output": "out", "--max-attempts": "1"}
		if s.cluster == nil {
			usual["--slots"] = "12"
		}
		for flag, value := range usual {
			if !slices.Contains(args, flag) {
				args = append(args, flag, value)
			}
		}
		args = append(args, "--json", "--no-backups", "--env", "DIR="+s.dir)
	}
	if s.cluster != nil {
		cmd = s.cluster.Command(ct.Context(s.T), args...)
	} else {
		cmd = ct.Command(s.T, args...)
	}
	cmd.Dir = s.dir
	return cmd
}

func (s *site) run(line []string, flags ...string) ct.Result {
	return ct.Run(s.T, s.command(line, flags))
}

// takeRan returns the tasks that have listed themselves since its last call, sorted.
func (s *site) takeRan() []string {
	ran := s.ran()
	s.remove("ran")
	return ran
}

func (s *site) ran() []string {
	text, _ := os.ReadFile(s.path("ran"))
	return slices.Sorted(slices.Values(strings.Fields(string(text))))
}

func (s *site) wantRan(tasks ...string) {
	s.Helper()
	if got := s.takeRan(); !slices.Equal(got, tasks) {
		s.Errorf("the tasks %q ran, want %q", got, tasks)
	}
}

func (s *site) kept(output string, flags ...string) (list report.KeptList) {
	s.Helper()
	ct.Must(s.T, json.Unmarshal([]byte(s.run([]string{"kept", output, "--json"}, flags...).Expect(s.T, 0).Stdout), &list))
	return list
}

func (s *site) awaitKept(tasks int) {
	ct.Eventually(s.T, fmt.Sprint(tasks, " tasks have checkpoints"), func() bool {
		runs := s.kept("out").Runs
		return len(runs) > 0 && runs[0].Tasks >= tasks
	})
}

// wantClean compares a job that has succeeded, and its output, with a clean run of the
// same command line. It also wants nothing left beside the output.
func (s *site) wantClean(result ct.Result, line []string) {
	s.Helper()
	got, want := totals(s.T, result), totals(s.T, s.run(line, "--output", "clean/out"))
	if got != want {
		s.Errorf("the job counted %s, but a clean run counts %s", got, want)
	}
	if got, want := ct.ReadFiles(s.T, s.path("out")), ct.ReadFiles(s.T, s.path("clean/out")); !maps.Equal(got, want) {
		s.Errorf("the output is %q, but that of a clean run is %q", got, want)
	}
	if hidden, _ := filepath.Glob(s.path(".raftmr*")); len(hidden) > 0 {
		s.Errorf("%s is left", hidden)
	}
	s.remove("clean")
	s.remove("ran")
}

func jobOf(t *testing.T, result ct.Result) (job report.Job) {
	t.Helper()
	ct.Must(t, json.Unmarshal([]byte(result.Stdout), &job))
	return job
}

func totals(t *testing.T, result ct.Result) string {
	t.Helper()
	job := jobOf(t, result.Expect(t, 0))
	text := fmt.Sprint(job.Counters)
	for _, stage := range job.Stages {
		text += fmt.Sprint("; ", stage.RecordsIn, stage.BytesIn, stage.RecordsOut)
	}
	return text
}

// mapper takes so many seconds over a file. It hangs on a file that has a "hang-" file.
// It reads its job's and attempt's ids, which differ in every run.
func mapper(seconds float64) []string {
	return []string{"run", "--split-size", "12", "--reducers", "2", "--mapper", fmt.Sprintf(`read -r name; echo "$name" >> "$DIR/ran"
		echo "$mapreduce_job_id $mapreduce_task_attempt_id" >&2; echo reporter:counter:files,read,1 >&2
		while [ -e "$DIR/hang-$name" ]; do sleep 0.05; done
		sleep %g; echo "$name"; cat`, seconds)}
}

// counting is a quick job whose reducers fail while the file "broken" exists.
func counting() []string {
	return append(mapper(0.1), "--reducer", `[ ! -e "$DIR/broken" ] && uniq -c`)
}

func with(line []string, flags ...string) []string { return slices.Concat(line, flags) }
