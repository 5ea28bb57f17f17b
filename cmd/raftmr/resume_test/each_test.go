package resume_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestEachResumesWithOnlyTheFileThatFailed(t *testing.T) {
	t.Parallel()
	s, random := newSite(t, 0), rand.NewChaCha8([32]byte{1})
	want := map[string][]byte{}
	for i := range 500 {
		data := make([]byte, i)
		_, _ = random.Read(data)
		want[fmt.Sprint(i)] = append(slices.Clip(data), "end"...)
		s.write(fmt.Sprint("in/", i), string(data))
	}
	line := []string{"each", `name={in}; name=${name##*/}; echo "$name" >> "$DIR/ran"; echo reporter:counter:files,read,1 >&2
		[ ! -e "$DIR/broken-$name" ] && cat {in} && printf end`, "--slots", "4"}
	s.write("broken-321", "")
	s.run(line).Expect(t, 1, "321", "--resume")
	if ran := s.takeRan(); len(ran) != 500 {
		t.Errorf("the command ran on %d files", len(ran))
	}
	s.remove("broken-321")
	job := jobOf(t, s.run(line, "--resume").Expect(t, 0))
	s.wantRan("321")
	got := ct.ReadFiles(t, s.path("out"))
	for name, data := range want {
		if !bytes.Equal([]byte(got[name]), data) {
			t.Fatalf("the result of %s is wrong", name)
		}
	}
	if len(got) != 501 || job.Counters["files.read"] != 500 || job.Stages[0].RecordsIn != 500 {
		t.Errorf("the output has %d files, and the job is %+v", len(got), job)
	}
}

func TestEachWithACacheRunsOnlyNewFiles(t *testing.T) {
	inBothPlaces(t, 6, func(s *site) {
		line := []string{"each", `tee -a "$DIR/ran" | rev`}
		s.run(line, "--cache", "cache").Expect(s.T, 0)
		s.takeRan()
		s.remove("in/000")
		s.write("in/003", "changed\n")
		s.write("in/0001", "new\n")
		result := s.run(line, "--cache", "cache", "--overwrite")
		s.wantRan("changed", "new")
		s.wantClean(result, line)
	})
}
