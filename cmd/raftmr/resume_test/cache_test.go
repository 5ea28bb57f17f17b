package resume_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func nightly() []string {
	return []string{"run", "--mapper", `read -r name; echo "$name" >> "$DIR/ran"; echo reporter:counter:files,read,1 >&2; echo "$name"; cat`, "--reducer", "uniq -c", "--reducers", "3"}
}

// wantCleanCached compares with a run that has an empty cache, since that too gives each file a task.
func (s *site) wantCleanCached(result ct.Result, line []string) {
	s.Helper()
	s.wantClean(result, with(line, "--cache", "clean/cache"))
}

// snapshot reads the output through one handle on its folder. It returns nil if the folder was removed meanwhile.
func snapshot(dir string) map[string]string {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return map[string]string{"error": err.Error()}
	}
	defer root.Close()
	files := map[string]string{}
	for _, name := range []string{"_SUCCESS", "part-00000", "part-00001", "part-00002"} {
		data, err := root.ReadFile(name)
		if err != nil {
			return nil
		}
		files[name] = string(data)
	}
	return files
}

func TestTheThirtyFirstNightStartsOneMap(t *testing.T) {
	inBothPlaces(t, 30, func(s *site) {
		tonight := with(nightly(), "--cache", "cache", "--overwrite")
		s.run(tonight).Expect(s.T, 0)
		s.takeRan()
		seen := []map[string]string{snapshot(s.path("out"))}
		var reader sync.WaitGroup
		var ended atomic.Bool
		reader.Go(func() {
			for last := false; !last; time.Sleep(time.Millisecond) {
				last = ended.Load()
				if now := snapshot(s.path("out")); now != nil && !maps.Equal(now, seen[len(seen)-1]) {
					seen = append(seen, now)
				}
			}
		})
		s.write("in/030", "file030\nall\n")
		result := s.run(tonight)
		ended.Store(true)
		if reader.Wait(); len(seen) != 2 || !maps.Equal(seen[1], ct.ReadFiles(s.T, s.path("out"))) {
			s.Errorf("a reader saw the outputs %q", seen)
		}
		if maps := jobOf(s.T, result).Stages[0]; maps.Attempts != 1 || maps.Reused != 30 {
			s.Errorf("the maps are %+v", maps)
		}
		s.wantRan("file030")
		s.wantCleanCached(result, nightly())

		// The oldest file goes, which changes the number of every task.
		s.remove("in/000")
		s.write("in/007", "changed\n")
		result = s.run(tonight)
		s.wantRan("changed")
		s.wantCleanCached(result, nightly())
	})
}

func TestACachedPartGetsItsNewTasksName(t *testing.T) {
	t.Parallel()
	s, line := newSite(t, 3), []string{"run", "--reducers", "0", "--mapper", `tee -a "$DIR/ran"`}
	s.run(line, "--cache", "cache").Expect(t, 0)
	s.takeRan()
	s.remove("in/000")
	result := s.run(line, "--cache", "cache", "--overwrite")
	s.wantRan()
	s.wantCleanCached(result, line)
}

func TestJobsShareACacheButNotEachOthersResults(t *testing.T) {
	t.Parallel()
	s := newSite(t, 8)
	line := func(job int) []string {
		return []string{"run", "--cache", "cache", "--overwrite", "--output", fmt.Sprint("out", job), "--reducers", "1", "--slots", "2",
			"--mapper", fmt.Sprintf(`echo >> "$DIR/ran" ran; sed s/^/%d/`, job%2)}
	}
	for range 2 {
		s.takeRan()
		var waits []func() ct.Result
		for job := range 4 {
			waits = append(waits, ct.Begin(t, s.command(line(job))))
		}
		for job, wait := range waits {
			wait().Expect(t, 0)
			want := fmt.Sprintf("%dall\n", job%2)
			want = strings.Repeat(want, 8)
			for i := range 8 {
				want += fmt.Sprintf("%dfile%03d\n", job%2, i)
			}
			if got := ct.ReadFiles(t, s.path(fmt.Sprint("out", job)))["part-00000"]; got != want {
				t.Errorf("job %d wrote %q", job, got)
			}
		}
	}
	s.wantRan()
}

func TestACacheForgetsWhatNoRunHasUsedForThirtyDays(t *testing.T) {
	t.Parallel()
	s, line := newSite(t, 3), with(nightly(), "--cache", "cache", "--overwrite")
	s.write("cache/notes.txt", "")
	s.run(line).Expect(t, 0)
	list := func() []string {
		files, err := filepath.Glob(s.path("cache/_stage-0/*"))
		ct.Must(t, err)
		return files
	}
	before, longAgo := list(), time.Now().AddDate(0, 0, -31)
	for _, file := range append(before, s.path("cache/notes.txt")) {
		ct.Must(t, os.Chtimes(file, longAgo, longAgo))
	}
	s.takeRan()
	s.remove("in/001")
	s.run(line).Expect(t, 0)
	s.wantRan()
	if _, err := os.Stat(s.path("cache/notes.txt")); err != nil || len(before) != 6 || len(list()) != 4 {
		t.Errorf("of %d files the cache has kept %d, want 4 of 6; the user's own file: %v", len(before), len(list()), err)
	}
}
