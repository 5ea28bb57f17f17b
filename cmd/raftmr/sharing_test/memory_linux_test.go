package sharing_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/python/pythontest"
)

// runAlone runs a job on one line of input, without a cluster and in a folder that has the files.
func runAlone(t *testing.T, files map[string]string, args ...string) ct.Result {
	t.Helper()
	cmd := ct.Command(t, append(args, "--input", ct.WriteFiles(t, map[string]string{"in.txt": "x\n"}), "--output", "-", "--max-attempts", "1")...)
	cmd.Dir = ct.WriteFiles(t, files)
	return ct.Run(t, cmd)
}

func TestATaskIsStoppedWhenAllItsProcessesTogetherPassItsMemory(t *testing.T) {
	t.Parallel()
	pythontest.Need(t)
	// hold.py fills 60 MiB, shares that with some children, and waits.
	files := map[string]string{"hold.py": `import os, sys, time
data = b"x" * (60 << 20)
for _ in range(int(sys.argv[1])):
    if os.fork() == 0:
        break
time.sleep(float(sys.argv[2]))
`}
	run := func(mapper string) ct.Result {
		return runAlone(t, files, "run", "--file", "hold.py", "--task-memory", "150MiB", "--reducers", "0", "--mapper", mapper)
	}
	// One of the three has left its parent and its process group.
	run("(setsid python3 hold.py 0 600 &); python3 hold.py 0 600 | python3 hold.py 0 600").Expect(t, 1, "more than its --task-memory of 150 MiB", "in.txt")
	run("python3 hold.py 4 1").Expect(t, 0)
}

func TestAnEngineWithinASmallTaskMemorySpills(t *testing.T) {
	t.Parallel()
	if ct.Race {
		t.Skip("the race detector multiplies a process's memory")
	}
	runAlone(t, nil, "run", "--task-memory", "64MiB", "--reducers", "1", "--mapper", "seq -f %0100.0f 1000000", "--reducer", "sleep 0.3; wc -l").Expect(t, 0)
}

func TestAGoJobCollectsItsGarbageWithinItsMemory(t *testing.T) {
	t.Parallel()
	files := map[string]string{"job.go": `package main

import ("runtime/debug"; "github.com/raftmr/raftmr/flow")

func main() {
	flow.Main(func(p *flow.Pipeline) error {
		flow.WriteText(flow.Map(flow.ReadText(p, ""), func(string) int64 { return debug.SetMemoryLimit(-1) >> 20 }), "")
		return nil
	})
}`}
	if got := runAlone(t, files, "run", "job.go", "--task-memory", "1000MiB", "--memory", "100MiB").Expect(t, 0).Stdout; got != "900\n" {
		t.Errorf("the heap's limit is %q MiB, want 900", got)
	}
}

func TestTheKernelIsToldToKillATaskBeforeItsWorker(t *testing.T) {
	t.Parallel()
	own, err := os.ReadFile("/proc/self/oom_score_adj")
	ct.Must(t, err)
	// This prints the setting of the command and of each process above it, up to the worker.
	script := `pid=$$
		until grep -qa raftmr-supervisor /proc/$pid/cmdline; do cat /proc/$pid/oom_score_adj; pid=$(cut -d' ' -f4 /proc/$pid/stat); done
		echo supervisor $(cat /proc/$pid/oom_score_adj) worker $(cat /proc/$(cut -d' ' -f4 /proc/$pid/stat)/oom_score_adj)`
	got := runAlone(t, map[string]string{"scores.sh": script}, "run", "--file", "scores.sh", "--reducers", "0", "--mapper", "sh scores.sh").Expect(t, 0).Stdout
	want := "supervisor " + strings.TrimSpace(string(own)) + " worker " + string(own)
	if task, found := strings.CutSuffix(got, want); !found || task == "" || strings.ReplaceAll(task, "1000\n", "") != "" {
		t.Errorf("the settings are %q, want 1000 for each of the task's processes and then %q", got, want)
	}
}

func TestOnlyAKilledTaskIsSaidToHaveRunOutOfMemory(t *testing.T) {
	t.Parallel()
	pythontest.Need(t)
	const hint = "ran out of memory"
	for _, mapper := range []string{"kill -9 $$", "sh -c 'kill -9 $$' | cat"} {
		runAlone(t, nil, "run", "--mapper", mapper).Expect(t, 1, hint, "--task-memory")
	}
	files := map[string]string{"job.py": "import os, raftmr\nraftmr.main(lambda p: p.read_text().map(lambda line: os.kill(os.getpid(), 9)).write_text())\n"}
	runAlone(t, files, "run", "job.py").Expect(t, 1, hint)
	in := ct.WriteFiles(t, files)
	ct.Run(t, ct.Command(t, "each", "kill -9 $$", "--input", in, "--output", filepath.Join(t.TempDir(), "out"))).Expect(t, 1, hint)
	for _, mapper := range []string{"exit 9", "kill -TERM $$"} {
		if said := runAlone(t, nil, "run", "--mapper", mapper).Expect(t, 1).Stderr; strings.Contains(said, hint) {
			t.Errorf("%q was blamed on memory: %s", mapper, said)
		}
	}
}
