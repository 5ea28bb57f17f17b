package resume_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/python/pythontest"
)

// failInReduce leaves the checkpoints of all the maps of counting.
func (s *site) failInReduce(flags ...string) {
	s.Helper()
	s.write("broken", "")
	s.run(with(counting(), "--resume"), flags...).Expect(s.T, 1)
	s.remove("broken")
	s.takeRan()
}

func TestAFixedReducerStartsNoMap(t *testing.T) {
	inBothPlaces(t, 12, func(s *site) {
		s.run(mapper(1), "--reducer", "exit 3").Expect(s.T, 1, "kept the work of 12 tasks", "--resume", "raftmr kept "+s.path("out")+" --discard")
		s.takeRan()
		fixed := with(mapper(1), "--reducer", "uniq -c")
		s.run(fixed, "--resume").Expect(s.T, 1, "have changed", "--redo STAGE", `"map", "reduce"`)
		s.run(fixed, "--resume", "--redo", "redcue").Expect(s.T, 1, `no stage or step is called "redcue"`)
		result := s.run(fixed, "--resume", "--redo", "reduce").Expect(s.T, 0, `kept before the stage "reduce"`)
		if maps := jobOf(s.T, result).Stages[0]; maps.Attempts != 0 || maps.Reused != 12 {
			s.Errorf("the maps are %+v", maps)
		}
		s.wantRan()
		s.wantClean(result, fixed)
	})
}

func TestAPlaceholderLeftInAResumingCommandIsNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.failInReduce("--param", "day=1")
	s.run(counting(), "--resume", "--param", "day=…").Expect(t, 1, "day=… looks like a placeholder", "have changed")
}

func TestAQuickJobThatFailsLeavesNothing(t *testing.T) {
	inBothPlaces(t, 2, func(s *site) {
		s.run(mapper(1), "--reducer", "exit 3", "--output", "new/out").Expect(s.T, 1)
		if names := strings.Join(ct.Names(s.T, s.dir), " "); names != "in ran" {
			s.Errorf("the folder holds %s", names)
		}
	})
}

func TestARunWithNothingToDoRemovesKeptWork(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.run(counting(), "--resume").Expect(t, 0)
	s.failInReduce("--overwrite", "--param", "other=1")
	if len(s.kept("out").Runs) != 1 {
		t.Fatal("the run that failed kept nothing")
	}
	if s.run(counting(), "--resume").Expect(t, 0, "Nothing to do"); len(s.kept("out").Runs) != 0 {
		t.Error("its work is still kept")
	}
}

func TestChangedInputIsNeverReused(t *testing.T) {
	inBothPlaces(t, 4, func(s *site) {
		s.failInReduce()
		before, err := os.Stat(s.path("in/001"))
		ct.Must(s.T, err)
		s.write("in/001", "edit001\nall\n")
		// This one is replaced by a file with the same size and time.
		s.write("other", "swap002\nall\n")
		ct.Must(s.T, os.Chtimes(s.path("other"), before.ModTime(), before.ModTime()))
		ct.Must(s.T, os.Rename(s.path("other"), s.path("in/002")))
		result := s.run(counting(), "--resume")
		s.wantRan("edit001", "swap002")
		s.wantClean(result, counting())
	})
}

func TestALimitOnBadRecordsRulesOutOnlyTheTasksThatPassIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, 0)
	s.write("in/good.jsonl", "1\n2\n")
	s.write("in/one.jsonl", "3\n{\n")
	s.write("in/two.jsonl", "4\n{\n{\n")
	line := []string{"run", "--split-size", "4", "--no-split", "--mapper", `sleep 0.1; tee -a "$DIR/ran"`, "--reducer", `[ ! -e "$DIR/broken" ] && cat`}
	s.write("broken", "")
	s.run(line, "--resume", "--skip-bad-records", "2").Expect(t, 1, "reducer")
	s.remove("broken")
	s.run(line, "--resume", "--skip-bad-records", "1").Expect(t, 1, "two.jsonl")
	s.run(line, "--resume").Expect(t, 1, "not valid JSON")
	s.takeRan()
	line = with(line, "--skip-bad-records", "9")
	result := s.run(line, "--resume")
	s.wantRan()
	s.wantClean(result, line)
}

func TestWorkThatWasRedoneStaysRuledOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.failInReduce()
	// The maps of this run are cancelled, so the only checkpoints are those that it has ruled out.
	s.write("hang-file000", "")
	s.write("hang-file001", "")
	s.run(counting(), "--resume", "--redo", "map", "--timeout", "2s").Expect(t, 1)
	s.remove("hang-file000")
	s.remove("hang-file001")
	s.takeRan()
	s.run(counting(), "--resume").Expect(t, 0)
	s.wantRan("file000", "file001")
}

func TestRedoTakesAStepByItsOldLineOrItsNewOne(t *testing.T) {
	t.Parallel()
	pythontest.Need(t)
	const script = `import os, time, raftmr
def step(name, add):
    def run(pair):
        print(name, file=open(os.environ["DIR"] + "/ran", "a"), flush=True)
        time.sleep(0.1)
        assert name != "last" or not os.path.exists(os.environ["DIR"] + "/broken")
        return pair[0] + 1, pair[1] + add
    return run
def pipeline(p):
    a = p.read_text().count_by_value().map(lambda _: (0, 0)).sum_by_key().map(step("first", 1))
    b = a.sum_by_key().map(step("second", 10))
    c = b.sum_by_key().map(step("third", 100))
    c.sum_by_key().map(step("last", 1000)).write_text()
raftmr.main(pipeline)
`
	// The edit moves the second step from line 11 to line 12.
	for redo, want := range map[string]string{"map job.py:11": "first last second third", "map job.py:12": "last second third", "map at job.py:13": "last third"} {
		t.Run(redo, func(t *testing.T) {
			t.Parallel()
			s, line := newSite(t, 1), []string{"run", "job.py"}
			s.write("job.py", script)
			s.write("broken", "")
			s.run(line, "--resume").Expect(t, 1)
			edited := "\n" + script
			if strings.Contains(want, "second") {
				edited = strings.Replace(edited, `"second", 10`, `"second", 20`, 1)
			}
			s.write("job.py", edited)
			s.takeRan()
			s.run(line, "--resume", "--redo", redo).Expect(t, 1)
			s.wantRan(strings.Fields(want)...)
			s.remove("broken")
			s.wantClean(s.run(line, "--resume"), line)
		})
	}
}

func TestRepeatedFailuresDoNotPileUp(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	for range 6 {
		s.failInReduce()
	}
	if runs := s.kept("out").Runs; len(runs) > 3 {
		t.Errorf("the work of %d runs is kept", len(runs))
	}
	result := s.run(counting(), "--resume")
	s.wantRan()
	s.wantClean(result, counting())
}

func TestADamagedCheckpointIsMadeAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, 5)
	s.failInReduce()
	outputs, err := filepath.Glob(s.path(".raftmr-*/*/_stage-0/*.out"))
	if ct.Must(t, err); len(outputs) != 5 {
		t.Fatalf("the checkpoints are %q", outputs)
	}
	flip := func(path string) {
		data, err := os.ReadFile(path)
		ct.Must(t, err)
		data[len(data)/2] ^= 1
		ct.Must(t, os.WriteFile(path, data, 0o600))
	}
	flip(outputs[0])
	flip(strings.TrimSuffix(outputs[1], ".out"))
	ct.Must(t, os.Truncate(outputs[2], 3))
	ct.Must(t, os.Remove(outputs[3]))
	result := s.run(counting(), "--resume")
	if ran := s.takeRan(); len(ran) != 4 {
		t.Errorf("the maps %q ran, want four", ran)
	}
	s.wantClean(result, counting())
}

func TestAJobResumesAfterASignal(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, 4)
			s.write("hang-file003", "")
			cmd := s.command(with(counting(), "--resume"))
			wait := ct.Begin(t, cmd)
			s.awaitKept(3)
			ct.Must(t, cmd.Process.Signal(signal))
			wait()
			s.remove("hang-file003")
			s.takeRan()
			result := s.run(counting(), "--resume")
			s.wantRan("file003")
			s.wantClean(result, counting())
		})
	}
}

func TestAJobResumesElsewhereAfterItsClusterIsLost(t *testing.T) {
	inBothPlaces(t, 4, func(s *site) {
		next := s.cluster
		s.startCluster(4)
		s.write("hang-file003", "")
		s.run(counting(), "--resume", "--detach").Expect(s.T, 0)
		s.awaitKept(3)
		s.cluster.Close()
		s.cluster = next
		s.remove("hang-file003")
		s.takeRan()
		result := s.run(counting(), "--resume")
		s.wantRan("file003")
		s.wantClean(result, counting())
	})
}

func TestResumeMakesACommandSafeToRepeat(t *testing.T) {
	inBothPlaces(t, 2, func(s *site) {
		s.write("hang-file001", "")
		first := ct.Begin(s.T, s.command(counting()))
		ct.Eventually(s.T, "both maps run", func() bool { return len(s.ran()) == 2 })
		if s.cluster != nil {
			s.run(counting(), "--resume", "--param", "other=1").Expect(s.T, 1, "is writing", "raftmr job cancel")
		} else {
			s.awaitKept(0)
		}
		second := s.command(with(counting(), "--resume"))
		second.Args = append([]string{"sh", "-c", `exec "$@" 2> said`, "sh"}, second.Args...)
		second.Path = "/bin/sh"
		wait := ct.Begin(s.T, second)
		ct.Eventually(s.T, "the second command has found the first", func() bool {
			said, _ := os.ReadFile(s.path("said"))
			return strings.Contains(string(said), " writing ")
		})
		s.remove("hang-file001")
		first().Expect(s.T, 0)
		wait().Expect(s.T, 0)
		s.run(counting(), "--resume").Expect(s.T, 0, "Nothing to do")
		s.run(counting(), "--resume", "--overwrite").Expect(s.T, 0, "Nothing to do")
		s.wantRan("file000", "file001")

		s.write("in/new", "new\n")
		s.run(counting(), "--resume").Expect(s.T, 1, "other code, settings or input", "--overwrite")
		s.wantClean(s.run(counting(), "--resume", "--overwrite"), counting())
	})
}

func TestStandardInputIsKnownByItsContent(t *testing.T) {
	t.Parallel()
	s := newSite(t, 0)
	run := func(stdin string) ct.Result {
		cmd := s.command(with(counting(), "--resume", "--input", "-"))
		cmd.Stdin = strings.NewReader(stdin)
		return ct.Run(t, cmd)
	}
	s.write("broken", "")
	run("a\n").Expect(t, 1)
	run("a\n").Expect(t, 1)
	s.remove("broken")
	run("b\n").Expect(t, 0)
	s.wantRan("a", "b")
	run("c\n").Expect(t, 1, "can't be compared")
}

func TestKeptWorkIsPrivateListedAndDiscarded(t *testing.T) {
	t.Parallel()
	s := newSite(t, 3)
	s.failInReduce()
	s.failInReduce("--output", "second")
	list := s.kept("out")
	if len(list.Runs) != 1 || list.Runs[0].Tasks != 3 || list.Runs[0].Bytes == 0 || len(list.Others) != 1 {
		t.Fatalf("the list is %+v", list)
	}
	ct.Must(t, filepath.WalkDir(list.Runs[0].Folder, func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}))
	if text := s.run([]string{"kept", "out"}).Expect(t, 0).Stdout; !strings.Contains(text, list.Runs[0].Job) || !strings.Contains(text, "SIZE") {
		t.Errorf("the list is %q", text)
	}
	s.kept("out", "--discard")
	if _, err := os.Stat(list.Runs[0].Folder); err == nil || len(s.kept("second").Runs) != 1 {
		t.Error("--discard must remove the work of one output, and no other's")
	}
	s.run(counting(), "--resume").Expect(t, 0)
	s.wantRan("file000", "file001", "file002")
}

func TestFlagsThatCannotResumeAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.run(counting(), "--redo", "map").Expect(t, 2, "needs --resume")
	s.run(counting(), "--cache", "out/cache").Expect(t, 2, "can't be within it")
	s.run(counting(), "--cache", "in/000").Expect(t, 1, "can't write in the --cache")
}

func TestAHadoopJobResumes(t *testing.T) {
	t.Parallel()
	s := newSite(t, 2)
	s.write("map.sh", "#!/bin/sh\necho $mapreduce_task_attempt_id >> "+s.path("ran")+"; sleep 0.1; cat")
	line := []string{"streaming", "--resume", "-input", "in", "-output", "out", "-files", "map.sh", "-mapper", "sh map.sh", "-D", "mapreduce.reduce.maxattempts=1"}
	s.run(line, "-reducer", "false").Expect(t, 1)
	s.takeRan()
	s.run(line, "-reducer", "uniq", "--redo", "reduce").Expect(t, 0)
	s.wantRan()
	if got := ct.ReadFiles(t, s.path("out"))["part-00000"]; got != "all\t\nfile000\t\nfile001\t\n" {
		t.Errorf("the output is %q", got)
	}
}
