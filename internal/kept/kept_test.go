package kept_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/raftmr/raftmr/internal/checkpoint"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/commit"
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/kept"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/internal/staging"
)

// fail leaves what a failed job of three stages would, whose one checkpoint has the given age.
func fail(t *testing.T, output, code string, earlier []manifest.Earlier, age time.Duration) {
	area, err := staging.NewArea("", id.NewJob(), output)
	ct.Must(t, err)
	folder, err := area.Folder()
	ct.Must(t, err)
	release, err := commit.Begin(t.Context(), folder, staging.Settings{})
	ct.Must(t, err)
	defer release()
	store, then := checkpoint.ForJob(area, manifest.Encryption{}), time.Now().Add(-age)
	ct.Must(t, store.WriteNote(t.Context(), checkpoint.Note{
		OutputName: filepath.Base(output), Submitted: then, Code: fingerprint.Of(code), Earlier: earlier,
		Stages: []plan.Labels{{"first", "twice job.py:70"}, {"read"}, {"write", "map job.py:7"}},
	}))
	ct.Must(t, store.Save(t.Context(), checkpoint.Key{}, []checkpoint.Record{{WorkMS: 10_000, Output: &checkpoint.File{}}}, func() {}))
	files, _ := filepath.Glob(area.Checkpoints() + "/*/*")
	for _, file := range files {
		ct.Must(t, os.Chtimes(file, then, then))
	}
	_, err = kept.Finish(t.Context(), area, true)
	ct.Must(t, err)
}

func TestWhatARunMayReuse(t *testing.T) {
	// A run is its code, then its --redo, or "fresh" for a run without --resume. Want has
	// the number of stages that the last run may reuse of each earlier one, newest first.
	for runs, want := range map[string]string{
		"a:fresh a:":                     "all",
		"a:fresh b:":                     "have changed",
		"a:fresh b:none":                 "all",
		"a:fresh a:read":                 "1",
		"a:fresh b:job.py:7":             "2",
		"a:fresh b:job.py":               "0",
		"a:fresh b:sort":                 "no stage or step is called",
		"a:fresh b:read b:":              "all 1",
		"a:fresh a:twice a:":             "all",
		"a:fresh b:read c:none":          "all 1",
		"a:fresh b:write c:read c:":      "all 1 1",
		"a:fresh b:read a:":              "have changed",
		"a:fresh a:fresh a:":             "all",
		"a:fresh b:read b:fresh b:":      "all",
		"a:fresh b:fresh c:none c:write": "2 2",
	} {
		output, got := filepath.Join(t.TempDir(), "out"), ""
		for run := range strings.FieldsSeq(runs) {
			code, redo, _ := strings.Cut(run, ":")
			works, err := kept.For(t.Context(), output)
			ct.Must(t, err)
			var choice kept.Choice
			if redo != "fresh" {
				choice, err = kept.Choose(t.Context(), works, fingerprint.Of(code), redo)
			}
			got = ""
			for _, earlier := range choice.Earlier {
				got += " " + strings.Replace(fmt.Sprint(earlier.Stages), fmt.Sprint(kept.AllStages), "all", 1)
			}
			if got = strings.TrimSpace(got); err != nil && strings.Contains(err.Error(), want) {
				got = want
			}
			fail(t, output, code, choice.Earlier, 0)
		}
		if got != want {
			t.Errorf("after %s the limits are %q, want %q", runs, got, want)
		}
	}
}

func TestRedoReusesNoStageWhoseNameIsLost(t *testing.T) {
	output := filepath.Join(t.TempDir(), "out")
	fail(t, output, "old", nil, 0)
	works, err := kept.For(t.Context(), output)
	ct.Must(t, err)
	// Stages 3 and 4 are two rounds of a loop, and only the plan of the second was saved.
	for stage, record := range map[int]checkpoint.Record{3: {}, 4: {}, checkpoint.Planning: {FirstStage: 4, Stages: []plan.Labels{{"round"}}}} {
		ct.Must(t, works[0].Store().Save(t.Context(), checkpoint.Key{Stage: stage}, []checkpoint.Record{record}, func() {}))
	}
	for redo, want := range map[string]int{"round": 3, kept.RedoNone: 3, "read": 1} {
		choice, err := kept.Choose(t.Context(), works, fingerprint.Of("new"), redo)
		if ct.Must(t, err); choice.Earlier[0].Stages != want {
			t.Errorf("--redo %s reuses %d stages, want %d", redo, choice.Earlier[0].Stages, want)
		}
	}
}

func TestWorkGoesAfterAWeekOrWhenARunHasStartedAfresh(t *testing.T) {
	dir := t.TempDir()
	fail(t, dir+"/old", "", nil, kept.Term+time.Hour)
	fail(t, dir+"/restarted", "first", nil, kept.Term-time.Hour)
	fail(t, dir+"/restarted", "second", nil, kept.Term-2*time.Hour)
	works, err := kept.Beside(t.Context(), dir+"/other")
	if ct.Must(t, err); len(works) != 1 || works[0].Code != fingerprint.Of("second") || len(ct.Names(t, dir)) != 1 {
		t.Errorf("the works are %+v, and the folder holds %q", works, ct.Names(t, dir))
	}
}
