package main

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
)

// scene stages one fault exactly. Its jobs are commands whose tasks wait at
// gates, on workers with one slot each.
type scene struct {
	*testing.T
	*rig.Rig
	gates, input, output string
	// splitRecords is the number of records that each map reads.
	splitRecords int
}

const recordsPerMap = 50

func newScene(t *testing.T, binary string, coordinators, workers int) scene {
	r, err := rig.Start(ct.Context(t), rig.Config{Binary: binary, Dir: t.TempDir(), Coordinators: coordinators, Workers: workers, Slots: 1})
	ct.Must(t, err)
	t.Cleanup(func() {
		if err := r.Crashes(); err != nil {
			t.Error(err)
		}
		r.Close()
	})
	input := ct.WriteFiles(t, map[string]string{"a": records(0, recordsPerMap), "b": records(recordsPerMap, 2*recordsPerMap)})
	return scene{t, r, t.TempDir(), input, filepath.Join(t.TempDir(), "out"), recordsPerMap}
}

func records(from, to int) (text string) {
	for n := from; n < to; n++ {
		text += fmt.Sprintf("%03d\n", n)
	}
	return text
}

// allRecords is the output of a job that passes its input through one reducer.
var allRecords = map[string]string{"part-00000": records(0, 2*recordsPerMap), "_SUCCESS": ""}

// job has two maps. Task N of a phase notes its start, and runs its command
// once the gate PHASE or PHASE-N is open.
func (s scene) job(mapper, reducer string, reducers int, extra ...string) []string {
	gated := func(phase, command string) string {
		return fmt.Sprintf(`gate="$GATES/%s"; task="$gate-$mapreduce_task_partition"; echo >> "$task.started"
			until [ -e "$gate" ] || [ -e "$task" ]; do sleep 0.02; done
			echo reporter:counter:tasks,%[1]s,1 >&2; %s`, phase, command)
	}
	return append([]string{
		"run", "--json", "--input", s.input, "--output", s.output, "--env", "GATES=" + s.gates, "--split-size", fmt.Sprint(4 * s.splitRecords),
		"--reducers", fmt.Sprint(reducers), "--mapper", gated("map", mapper), "--reducer", gated("reduce", reducer),
	}, extra...)
}

func (s scene) client(args ...string) *exec.Cmd { return s.Command(ct.Context(s.T), args...) }

func (s scene) open(gates ...string) {
	for _, gate := range gates {
		ct.Must(s.T, os.WriteFile(filepath.Join(s.gates, gate), nil, 0o600))
	}
}

func (s scene) starts(task string) int {
	text, _ := os.ReadFile(filepath.Join(s.gates, task+".started"))
	return strings.Count(string(text), "\n")
}

func (s scene) awaitStart(task string) {
	s.Helper()
	ct.Eventually(s.T, task+" starts", func() bool { return s.starts(task) > 0 })
}

// jobs are newest first.
func (s scene) jobs() []*wire.JobStatus {
	jobs, err := s.Client.Jobs(ct.Context(s.T), 0)
	ct.Must(s.T, err)
	return jobs
}

// wantOutput waits until the workers have nothing more to do, and also wants
// nothing left beside the output.
func (s scene) wantOutput(want map[string]string) {
	s.Helper()
	ct.Must(s.T, rig.Until(ct.Context(s.T), s.Clean))
	if got := ct.ReadFiles(s.T, s.output); !maps.Equal(got, want) {
		s.Errorf("the output is %q, want %q", got, want)
	}
	if names := ct.Names(s.T, filepath.Dir(s.output)); len(names) != 1 {
		s.Errorf("the output's folder holds %v", names)
	}
}

func (s scene) wantCountedOnce(result ct.Result) {
	s.Helper()
	job := result.Expect(s.T, 0).Job(s.T)
	if job.Counters["tasks.map"] != 2 || job.Counters["tasks.reduce"] != int64(job.Reduces.Total) {
		s.Errorf("the counters are %v for 2 maps and %d reduces", job.Counters, job.Reduces.Total)
	}
}
