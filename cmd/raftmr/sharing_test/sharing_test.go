package sharing_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/raftmr/raftmr/internal/blob/s3mock"
	"github.com/raftmr/raftmr/internal/blob/s3test"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestAWorkerRunsOnlyWhatFitsAndTheJobSaysWhy(t *testing.T) {
	for flags, reason := range map[string]string{
		"--task-memory 2GiB":                                   "Waiting for memory",
		"--memory 1500MiB":                                     "Waiting for memory",
		"-D mapreduce.map.memory.mb=2048":                      "Waiting for memory",
		"--max-running 2 -D mapreduce.job.running.map.limit=3": "--max-running allows only 2",
	} {
		t.Run(flags, func(t *testing.T) {
			s := newSite(t)
			job := s.submit("j", 4, strings.Fields(flags)...)
			s.awaitJob(job, 0, reason)
			s.wantStarted("j0 j1")
			s.end("j0")
			s.awaitJob(job, 1, reason)
			s.wantStarted("j0 j1 j2")
			s.finish(job)
		})
	}
}

func TestStatusShowsWhatAWorkerHas(t *testing.T) {
	s := newSite(t)
	for args, want := range map[string]string{"status": `0/4 +\S+ +4 +4.0 GiB`, "status --json": `"cpus": ?4,\s*"memory_bytes": ?4294967296,`} {
		if got := s.run(strings.Fields(args)...).Expect(t, 0).Stdout; !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s doesn't match %s:\n%s", args, want, got)
		}
	}
}

func TestHigherPriorityGetsFreeSlotsFirst(t *testing.T) {
	s := newSite(t)
	first := s.submit("first", 2, "--task-cpus", "2")
	s.wantStarted("first0 first1")
	low := s.submit("low", 1, "-D", "mapreduce.job.priority=LOW")
	s.awaitJob(low, 0, "behind job "+first+" (first), which has a higher priority")
	high := s.submit("high", 3, "--priority", "5")
	s.awaitJob(high, 0, "Waiting for 1 core, as the workers are busy with other jobs, such as job "+first)
	s.end("first0")
	s.wantStarted("first0 first1 high0 high1")
	s.end("high0")
	s.awaitJob(low, 0, "behind job "+high+" (high)")
	s.wantStarted("first0 first1 high0 high1 high2")
	s.finish(first, low, high)
}

func TestALargeTaskIsNotStarvedBySmallOnes(t *testing.T) {
	s := newSite(t)
	small := s.submit("s", 8)
	s.wantStarted("s0 s1 s2 s3")
	large := s.submit("large", 1, "-D", "mapreduce.map.cpu.vcores=3")
	s.awaitJob(large, 0, "Waiting for 3 cores")
	for done, task := range []string{"s0", "s1", "s2"} {
		s.end(task)
		s.awaitJob(small, done+1, "")
	}
	s.wantStarted("s0 s1 s2 s3 large0")
	s.finish(small, large)
}

func TestAJobThatFitsNoWorkerIsRefusedBeforeItIsStaged(t *testing.T) {
	s := newSite(t)
	alone := func(args ...string) ct.Result { return ct.Run(t, ct.Command(t, args...)) }
	dir := ct.WriteFiles(t, map[string]string{"in": "x\n"})
	paths := []string{"--input", filepath.Join(dir, "in"), "--output", filepath.Join(dir, "out")}
	for _, command := range [][]string{{"run", "wordcount"}, {"each", "cat"}} {
		with := func(flags string) []string { return slices.Concat(command, paths, strings.Fields(flags)) }
		s.run(with("--task-cpus 5 --detach")...).Expect(t, 1, "fits no worker", "has 4 cores, and the job's --task-cpus is 5")
		s.run(with("--task-memory 5GiB")...).Expect(t, 1, "fits no worker", "has 4.0 GiB of memory for tasks")
		alone(with("--task-cpus 60000")...).Expect(t, 1, "does not fit this machine", "--task-cpus is 60000")
		alone(with("--task-memory 900TiB")...).Expect(t, 1, "does not fit this machine", "--task-memory is 900 TiB")
		alone(with("--task-cpus -1")...).Expect(t, 2, "--task-cpus must be")
		alone(with("--task-memory 512")...).Expect(t, 2, "--task-memory must be at least")
	}
	alone(append([]string{"run", "sort", "--memory", "1GiB", "--task-memory", "512MiB"}, paths...)...).Expect(t, 2, "can't be larger")
	if names := ct.Names(t, dir); len(names) != 1 {
		t.Errorf("the refused jobs left %v", names)
	}
	// These ask for more than the worker has too, but only as a reservation.
	s.finish(s.submit("hadoop", 2, "-D", "mapreduce.map.memory.mb=99999", "-D", "mapreduce.map.cpu.vcores=64"), s.submit("engine", 2, "--memory", "5GiB"))
}

func TestTheTerminalSaysThatAJobWaitsForFailingStorage(t *testing.T) {
	bucket := s3test.NewMock(t)
	var recovered atomic.Bool
	bucket.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/part-00000") && !recovered.Load() {
			server = s3mock.ErrSlowDown
		}
		server.ServeHTTP(w, r)
	})
	terminal, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	ct.Must(t, err)
	defer terminal.Close()
	cmd := ct.Command(t, "run", "wordcount", "--input", ct.WriteFiles(t, map[string]string{"a": "a\n"}), "--output", bucket.URL+"/out", "--reducers", "1")
	cmd.Stderr, cmd.Env = terminal, append(cmd.Env, "AWS_MAX_ATTEMPTS=1")
	ct.Must(t, cmd.Start())
	ct.Eventually(t, "the job says that it waits for storage", func() bool {
		said, _ := os.ReadFile(terminal.Name())
		return regexp.MustCompile(`Waiting for failing storage.*reduce 0.*Too many requests`).Match(said)
	})
	recovered.Store(true)
	ct.Must(t, cmd.Wait())
}
