// Package sharing_test runs jobs that compete for workers' slots, cores and memory.
package sharing_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestMain(m *testing.M) { ct.Main(m) }

// site is a cluster with one worker, whose tasks run until the test lets them end.
type site struct {
	*testing.T
	cluster *cluster.Cluster
	// dir has the file "started", which lists tasks as they start, and a file for each task that may end.
	dir string
}

// newSite's worker has four cores, and so four slots, and 4 GiB.
func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, cluster: ct.Start(t, 1, 0, "RAFTMR_CPUS=4", "RAFTMR_MEMORY=4GiB"), dir: t.TempDir()}
	_, err := s.cluster.AddWorker(0)
	ct.Must(t, err)
	ct.Must(t, s.cluster.AwaitHealthy(ct.Context(t)))
	return s
}

func (s *site) run(args ...string) ct.Result {
	return ct.Run(s.T, s.cluster.Command(ct.Context(s.T), args...))
}

// job returns the command line of a job whose tasks are called name0, name1 and so on.
// It is a Hadoop job, because those take both flags and properties.
func (s *site) job(name string, tasks int, flags ...string) []string {
	inputs := map[string]string{"task.sh": `read task; echo $task >> "$DIR/started"
		until [ -e "$DIR/$task" ] || [ -e "$DIR/all" ]; do sleep 0.02; done`}
	for task := range tasks {
		inputs[fmt.Sprint("in/", task)] = fmt.Sprint(name, task, "\n")
	}
	dir := ct.WriteFiles(s.T, inputs)
	return slices.Concat([]string{"streaming"}, flags, []string{"-D", "mapreduce.job.name=" + name, "-D", "mapreduce.job.maps=1", "-D", "mapreduce.map.speculative=false",
		"-input", dir + "/in", "-output", dir + "/out", "-mapper", "sh " + dir + "/task.sh", "-reducer", "NONE", "-cmdenv", "DIR=" + s.dir})
}

func (s *site) submit(name string, tasks int, flags ...string) (id string) {
	s.Helper()
	return s.run(append(s.job(name, tasks, flags...), "-background", "--json")...).Expect(s.T, 0).Job(s.T).ID
}

func (s *site) end(tasks ...string) {
	for _, task := range tasks {
		ct.Must(s.T, os.WriteFile(filepath.Join(s.dir, task), nil, 0o600))
	}
}

// wantStarted waits for as many tasks to have started as are named, and wants them to be those.
func (s *site) wantStarted(tasks string) {
	s.Helper()
	var got []string
	want := strings.Fields(tasks)
	ct.Eventually(s.T, tasks+" have started", func() bool {
		started, _ := os.ReadFile(filepath.Join(s.dir, "started"))
		got = strings.Fields(string(started))
		return len(got) >= len(want)
	})
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.Fatalf("%v have started, want %v", got, want)
	}
}

// awaitJob waits until the job's JSON has so many tasks done, and its reason for waiting has the phrase.
func (s *site) awaitJob(id string, done int, phrase string) {
	s.Helper()
	ct.Eventually(s.T, fmt.Sprintf("job %s has done %d tasks and says %q", id, done, phrase), func() bool {
		var job struct {
			ct.Job
			Waiting string
		}
		ct.Must(s.T, json.Unmarshal([]byte(s.run("job", "show", id, "--json").Stdout), &job))
		return job.Maps.Done == done && strings.Contains(job.Waiting, phrase)
	})
}

// finish lets every task end, and wants the jobs to succeed.
func (s *site) finish(jobs ...string) {
	s.Helper()
	s.end("all")
	for _, id := range jobs {
		s.run("job", "wait", id).Expect(s.T, 0)
	}
}
