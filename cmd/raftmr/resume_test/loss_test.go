package resume_test

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/python/pythontest"
)

func TestAJobFinishesOnWorkersThatKeepBeingReplaced(t *testing.T) {
	t.Parallel()
	s := newSite(t, 48)
	s.cluster = ct.Start(t, 1, 4)
	wait, ended := ct.Begin(t, s.command(with(mapper(2), "--reducer", "uniq -c"))), make(chan ct.Result, 1)
	go func() { ended <- wait() }()
	for oldest, ticks := 0, time.Tick(3*time.Second); ; oldest++ {
		select {
		case <-ticks:
			s.cluster.Workers[oldest].Kill()
			_, err := s.cluster.AddWorker(1)
			ct.Must(t, err)
		case result := <-ended:
			job := jobOf(t, result.Expect(t, 0))
			t.Logf("48 maps took %d attempts, while %d workers were replaced", job.Stages[0].Attempts, oldest)
			if job.Stages[0].Attempts > 72 || len(s.ran()) > 72 || job.Counters["files.read"] != 48 || job.Stages[1].RecordsOut != 49 {
				t.Errorf("%d maps ran, and the job is %+v", len(s.ran()), job)
			}
			return
		}
	}
}

func loop(t *testing.T) []string {
	pythontest.Need(t)
	script, err := filepath.Abs("testdata/loop.py")
	ct.Must(t, err)
	return []string{"run", script}
}

func (s *site) wantLoopResult(result ct.Result) {
	s.Helper()
	var lines string
	for _, part := range ct.ReadFiles(s.T, s.path("out")) {
		lines += part
	}
	if job := jobOf(s.T, result.Expect(s.T, 0)); job.Counters["loop.steps"] != 50*8 || len(lines) != 8*len("0\t50\n") {
		s.Errorf("the loop wrote %q, and counted %v", lines, job.Counters)
	}
}

func TestALoopThatLosesEveryWorkerRedoesFewRounds(t *testing.T) {
	t.Parallel()
	s, line := newSite(t, 1), loop(t)
	s.cluster = ct.Start(t, 1, 2)
	s.write("hang-40", "")
	wait := ct.Begin(t, s.command(line))
	ct.Eventually(t, "round 40 has begun", func() bool { return slices.Contains(s.ran(), "round40") })
	for _, worker := range s.cluster.Workers {
		worker.Kill()
	}
	s.remove("hang-40")
	s.takeRan()
	ct.AddWorker(t, s.cluster)
	s.wantLoopResult(wait())
	first := s.ran()[0]
	if t.Logf("the loop went on from %s", first); first < "round33" {
		t.Errorf("the loop went back to %s", first)
	}
}

func TestALoopResumesNearTheRoundThatFailed(t *testing.T) {
	t.Parallel()
	s, line := newSite(t, 1), with(loop(t), "--resume", "--slots", "2")
	s.write("broken-40", "")
	s.run(line).Expect(t, 1, "broken")
	s.remove("broken-40")
	s.takeRan()
	s.wantLoopResult(s.run(line))
	if first := s.ran()[0]; first < "round38" {
		t.Errorf("the loop went back to %s", first)
	}
}

func TestAWorkerThatIsStoppedHandsOverEvenCheapOutput(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.cluster = ct.Start(t, 1, 1)
	// The first reducer holds the only slot until the worker has been told to stop.
	s.write("hang", "")
	line := with(mapper(0), "--reducer", `touch "$DIR/reducing"; while [ -e "$DIR/hang" ]; do sleep 0.05; done; uniq -c`)
	line[slices.Index(line, "--reducers")+1] = "8"
	wait := ct.Begin(t, s.command(line))
	ct.Eventually(t, "a reducer runs", func() bool { return slices.Contains(ct.Names(t, s.dir), "reducing") })
	stopped := make(chan error, 1)
	go func() { stopped <- s.cluster.Workers[0].Stop() }()
	s.awaitKept(3)
	s.remove("hang")
	ct.Must(t, <-stopped)
	s.takeRan()
	ct.AddWorker(t, s.cluster)
	result := wait()
	s.wantRan()
	s.wantClean(result, line)
}
