package report

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/raftmr/raftmr/internal/wire"
)

// running is a job of 100 maps over 100 MiB, which does one a second.
func running(ms int64, changes ...func(*wire.JobStatus)) *wire.JobStatus {
	status := &wire.JobStatus{
		Spec: &wire.JobSpec{Id: "abc"}, State: wire.JobState_JOB_STATE_RUNNING, Phase: wire.Phase_PHASE_RUNNING,
		SubmittedMs: 1, StartedMs: 1, NowMs: 1 + ms, Leader: "n1", Term: 2, Workers: 2,
		Plan: &wire.PlanSummary{InputBytes: 100 << 20},
		Stages: []*wire.StageStatus{
			{Id: 1, Name: "map", Total: 100, Done: uint32(ms / 1000), Fraction: float64(ms) / 100_000},
			{Id: 2, Name: "reduce", ReadsStages: true, Total: 4},
		},
	}
	for _, change := range changes {
		change(status)
	}
	return status
}

func noQuorum() error { return errors.New("n2 and n3 are down") }

func watch(w io.Writer, columns int, statuses ...*wire.JobStatus) {
	p := NewProgress(w)
	p.Start("", noQuorum)
	p.columns = func() int { return columns }
	for _, status := range statuses {
		p.Update(status)
	}
	p.Close()
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s\n(%q)", got, want, got)
	}
}

func TestAQuickJobShowsNothing(t *testing.T) {
	var w strings.Builder
	unstaffed := func(s *wire.JobStatus) { s.Waiting = "No worker is connected." }
	watch(&w, 80, running(0, unstaffed), running(20), running(50))
	expect(t, w.String(), "")
}

func TestPlainLinesAreOccasional(t *testing.T) {
	var statuses []*wire.JobStatus
	for ms := int64(500); ms <= 25_000; ms += 100 {
		statuses = append(statuses, running(ms))
	}
	statuses = append(statuses, running(25_100, func(s *wire.JobStatus) { s.Stages[0].Completed = true }))
	var w strings.Builder
	watch(&w, 0, statuses...)
	expect(t, strings.ReplaceAll(w.String(), "1024 KiB", "1.0 MiB"), `map 1%: 1/100 tasks
map 11%: 11/100 tasks, 1.0 MiB/s, 1m29s left
map 21%: 21/100 tasks, 1.0 MiB/s, 1m19s left
reduce 0%: 0/4 tasks
`)
}

func TestEachEventIsToldOnce(t *testing.T) {
	noted := func(s *wire.JobStatus) { s.Plan.Notes = []string{"gzip can't be split"} }
	elected := func(s *wire.JobStatus) { s.Leader, s.Term = "n2", 3 }
	lost := func(s *wire.JobStatus) { s.WorkersLost = 2 }
	const unstaffed = "No worker is connected.\n"
	alone := func(s *wire.JobStatus) { s.Waiting = strings.TrimSpace(unstaffed) }
	var w strings.Builder
	watch(&w, 0, running(1000, noted), running(1100, noted, elected), running(1200, noted, elected, lost, alone),
		running(3000, elected, lost, alone), running(4000, elected, lost, alone), running(5000, elected, lost), running(7000, elected, lost, alone),
		running(9000, elected, lost, alone), running(70_000, elected, lost, alone))
	expect(t, strings.ReplaceAll(w.String(), "1024 KiB", "1.0 MiB"), `Note: gzip can't be split
map 1%: 1/100 tasks
The leader changed: n2 leads in term 3. The job goes on.
Lost 2 workers, whose tasks will run again.
`+unstaffed+unstaffed+"map 70%: 70/100 tasks\n")
}

func TestTheFirstSystemErrorIsToldAtOnceAndItsRepeatsAreNot(t *testing.T) {
	failed := func(attempt uint32) func(*wire.JobStatus) {
		return func(s *wire.JobStatus) {
			s.LastError = &wire.Attempt{Id: attempt, Kind: wire.StageKind_STAGE_KIND_COMPUTE, StageName: "reduce", Worker: "w", Message: "read-only file system"}
		}
	}
	var w strings.Builder
	watch(&w, 0, running(10, failed(4)), running(20, failed(4)), running(30, failed(5)))
	expect(t, w.String(), "Trying again after a system error. Worker w could not finish reduce 0: read-only file system\n")
}

func TestSilenceIsToldUntilClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w strings.Builder
		p := NewProgress(&w)
		p.Start("", noQuorum)
		for range 10 {
			p.Update(running(0))
			time.Sleep(time.Second)
		}
		time.Sleep(time.Minute)
		p.Update(running(0))
		p.Close()
		time.Sleep(time.Minute)
		expect(t, w.String(), "Still waiting, but n2 and n3 are down.\n")
	})
}

func TestBarsAreRedrawnInPlaceAndTakenAway(t *testing.T) {
	var w strings.Builder
	p := NewProgress(&w)
	p.Start("", noQuorum)
	p.columns = func() int { return 68 }
	p.Update(running(50_000))
	p.Notice("hello")
	p.Close()
	p.Update(running(60_000))
	const bars, erase = "map    █████░░░░░  50%  50/100 tasks\nreduce ░░░░░░░░░░   0%  0/4 tasks\n", "\r\x1b[2A\x1b[J"
	expect(t, w.String(), bars+erase+"hello\n"+bars+erase)
}

func TestBarsNeverWrap(t *testing.T) {
	rows := []row{{name: "reduce", fraction: 1, details: []string{"100,000/100,000 tasks", "1023 MiB/s", "100h00m left"}}}
	for columns := 1; columns < 200; columns++ {
		if bar := drawBars(rows, columns)[0]; utf8.RuneCountInString(bar) >= columns {
			t.Fatalf("%q wraps at %d columns", bar, columns)
		}
	}
}

func TestANarrowBarKeepsTheTimeLeftWhole(t *testing.T) {
	rows := []row{{name: "map", fraction: 0.5, details: []string{"50/100 tasks", "1.0 MiB/s", "1m03s left"}}}
	expect(t, drawBars(rows, 50)[0], "map    ████░░░░  50%  1.0 MiB/s  1m03s left")
	expect(t, drawBars(rows, 40)[0], "map    ████░░░░  50%  1m03s left")
	expect(t, drawBars(rows, 28)[0], "map    ████░░░░  50%")
}

func TestSummary(t *testing.T) {
	status := running(100_000, func(s *wire.JobStatus) {
		s.Spec.Name, s.Spec.Output = "wordcount", "/data/counts"
		s.State, s.EndedMs, s.Counters = wire.JobState_JOB_STATE_SUCCEEDED, 2501, map[string]int64{"b.y": 1200, "a.x": -1}
		s.Stages[0].Attempts, s.Stages[0].Stats = 101, &wire.Stats{RecordsIn: 5000, BytesIn: 100 << 20, RecordsOut: 7, BytesOut: 70}
		s.Stages = s.Stages[:1]
	})
	var w strings.Builder
	Summary(&w, status, nil)
	expect(t, w.String(), `Job abc (wordcount) succeeded in 2.5s.
  Map       100 tasks (101 attempts): 5,000 records (100 MiB) in, 7 (70 B) out
  Counters  a.x = -1
            b.y = 1,200
  Output    /data/counts
`)
}

func TestProseWrapsOnlyOnATerminal(t *testing.T) {
	expect(t, wrap("one two three extraordinarily four", 10, "  "), "one two \n  three \n  extraordinarily \n  four")
	expect(t, wrap("one two three", columnsOf(io.Discard)-2, "  "), "one two three")
}

func TestNoTimeLeftIsGivenWithoutSteadyProgress(t *testing.T) {
	for name, test := range map[string]struct {
		fraction func(ms int64) float64
		// No time left may be given after fromMS.
		fromMS int64
	}{
		"tasks that read their input at once, and then work": {func(ms int64) float64 { return 0.19 * min(1, float64(ms)/400) }, 0},
		"the same, after a slow start":                       {func(ms int64) float64 { return 0.19 * min(1, max(0, float64(ms-900)/400)) }, 0},
		"a last task that takes much longer":                 {func(ms int64) float64 { return min(0.99, float64(ms)/5000) }, 5200},
	} {
		var m meter
		for ms := int64(0); ms < 30_000; ms += 100 {
			if speed := m.speed(sample{ms, test.fraction(ms)}); speed > 0 && ms >= test.fromMS {
				t.Fatalf("%s: after %d ms it says %s", name, ms, timeLeft((1-test.fraction(ms))/speed))
			}
		}
	}
}
