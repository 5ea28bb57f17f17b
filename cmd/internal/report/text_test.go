package report

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/raftmr/raftmr/cmd/internal/diagnose"
	"github.com/raftmr/raftmr/internal/wire"
)

// hostile sets the title, clears the screen by a C1 control, overwrites its
// line and turns what follows around.
const hostile = "a\x1b]0;title\a\u009b2J\r\u202eb\x7f"

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"naïve 日本語 👩‍🔬\tcolumn\n": "naïve 日本語 👩‍🔬\tcolumn\n",
		"dos\r\nline":             "dos\nline",
		"caf\xe9 \ufffd":          `caf\xe9 ` + "\ufffd",
		hostile:                   `a\x1b]0;title\a\u009b2J\r\u202eb\x7f`,
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
	if got := Line("a\nb\tc"); got != `a\nb\tc` {
		t.Errorf("Line gave %q", got)
	}
}

func TestUsersTextStaysTextAndStagingStaysSecret(t *testing.T) {
	status := running(5000)
	status.Spec = &wire.JobSpec{Id: "abc", Name: hostile, Program: hostile, Inputs: []string{hostile}, Output: hostile, Staging: "secret"}
	status.Failure, status.Notes, status.Plan.Notes = hostile, []string{hostile}, []string{hostile}
	status.Counters, status.Declined = map[string]int64{hostile: 1}, map[string]string{hostile: hostile}
	attempt := &wire.Attempt{Id: 1, Worker: hostile, Message: hostile}
	findings := []diagnose.Finding{{Problem: hostile, Advice: hostile}}
	details := NewDetails(status, []*wire.LeaderChange{{Leader: hostile}}, findings)
	details.ListAttempts([]*wire.Attempt{attempt})
	for name, write := range map[string]func(*strings.Builder){
		"progress": func(w *strings.Builder) { watch(w, 0, status) },
		"summary":  func(w *strings.Builder) { Summary(w, status, findings) },
		"details":  func(w *strings.Builder) { details.Print(w, "") },
		"list":     func(w *strings.Builder) { Jobs(w, []*wire.JobStatus{status}) },
		"log":      func(w *strings.Builder) { Log{Attempt: NewAttempt(attempt, 0), Stderr: hostile + "\xff"}.Print(w) },
		"lost log": func(w *strings.Builder) { Log{Attempt: NewAttempt(attempt, 0), Problem: hostile}.Print(w) },
		"json":     func(w *strings.Builder) { _ = JSON(w, details) },
		"status": func(w *strings.Builder) {
			Cluster{Coordinators: []Coordinator{{ID: hostile, Problem: hostile}}, Workers: []Worker{{ID: hostile, Problem: hostile}}}.Print(w, "")
		},
	} {
		var w strings.Builder
		write(&w)
		out := w.String()
		unsafe := strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && unicode.IsControl(r) || r == '\u202e' })
		if unsafe || !utf8.ValidString(out) || strings.Contains(out, "secret") || !strings.Contains(out, "0;title") {
			t.Errorf("%s wrote %q", name, out)
		}
	}
}

func TestJSONKeepsTheTextAndTheShape(t *testing.T) {
	var w strings.Builder
	if err := JobJSON(&w, &wire.JobStatus{Spec: &wire.JobSpec{Id: "abc", Name: hostile}, State: wire.JobState_JOB_STATE_WAITING}); err != nil {
		t.Fatal(err)
	}
	var job struct {
		ID, Name, State         string
		Maps, Reduces, Counters map[string]float64
	}
	if err := json.Unmarshal([]byte(w.String()), &job); err != nil {
		t.Fatal(err)
	}
	if job.ID != "abc" || job.Name != hostile || job.State != "waiting" || job.Counters == nil {
		t.Errorf("got %+v", job)
	}
	for _, field := range []string{"total", "done", "attempts"} {
		if _, ok := job.Reduces[field]; !ok {
			t.Errorf("reduces lacks %s: %s", field, w.String())
		}
	}
}

func TestAPlanShowsLoopsAndEscapesNames(t *testing.T) {
	var text strings.Builder
	Plan{InputFiles: 2, InputBytes: 2048, Continues: true, Stages: []PlannedStage{
		{Name: "ReadCSV main.go:21 > Map:22", Tasks: 1200, ReadsFiles: true},
		{Name: "a\x1b[2J\nb", Tasks: 4, ReadsFiles: true, Input: "edges", Reads: []int{0}, Loop: "Iterate:30", Round: 1, MaxRounds: 10},
		{Name: "Join:31", Tasks: 4, Reads: []int{1}, Loop: "Iterate:30", Round: 2, MaxRounds: 10},
		{Name: "Join:31", Tasks: 4, Reads: []int{2}, Loop: "Iterate:30", Round: 3, MaxRounds: 10},
	}}.Print(&text)
	want := `This is a dry run. The job would read 2 files (2.0 KiB).
STAGE  TASKS  READS     NAME
0      1,200  input     ReadCSV main.go:21 > Map:22
                        Iterate:30 (up to 10 rounds)
1      4      edges, 0    round 1: a\x1b[2J\nb
2      4      1           round 2: Join:31
The job would then plan more stages, from the results of these.
`
	if text.String() != want {
		t.Errorf("the plan is printed as\n%s", &text)
	}
}
