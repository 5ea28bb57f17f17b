package report

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/raftmr/raftmr/internal/wire"
)

const longName = "ReadCSV main.go:21 > Map:22 > Join:25 > SumByKey:31"

// addStage appends a stage of four tasks, each of which reads 250 records and writes one.
func addStage(status *wire.JobStatus, name string, round, done uint32) {
	n := int64(done)
	stage := &wire.StageStatus{
		Id: uint32(len(status.Stages) + 1), Name: name, Total: 4, Done: done, Attempts: done, Completed: done == 4, Fraction: float64(done) / 4,
		Stats: &wire.Stats{RecordsIn: 250 * n, BytesIn: n << 20, RecordsOut: n, BytesOut: 10 * n},
	}
	if round > 0 {
		stage.Round = &wire.Round{Loop: "Iterate main.go:40", Number: round, Limit: 200}
	}
	status.Stages = append(status.Stages, stage)
}

// looping is a job that has finished so many rounds of two stages, and waits for its next plan.
func looping(ms int64, rounds uint32) *wire.JobStatus {
	status := running(ms, func(s *wire.JobStatus) { s.Stages = nil })
	addStage(status, longName, 0, 4)
	for round := range rounds {
		addStage(status, "Join main.go:41", round+1, 4)
		addStage(status, "SumByKey main.go:42", round+1, 4)
	}
	return status
}

func barsOf(status *wire.JobStatus, columns int) string {
	return strings.Join(drawBars(new(Progress).rows(status), columns), "\n")
}

func TestALoopIsOneBarEvenBetweenItsRounds(t *testing.T) {
	status := looping(5000, 100)
	expect(t, barsOf(status, 120), `ReadCSV main.go:21 > M… Join:25 > SumByKey:31 ████████ 100%  4/4 tasks  1,000 records (4.0 MiB)
Iterate main.go:40                            ████░░░░  50%  800/800 tasks  200,000 records (800 MiB)  round 100 of 200`)
	addStage(status, "Join main.go:41", 101, 2)
	addStage(status, "Join main.go:41", 102, 0)
	expect(t, barsOf(status, 80), `ReadCSV main.go… > SumByKey:31 ████████ 100%  1,000 records (4.0 MiB)
Iterate main.go:40             ████░░░░  50%  round 101 of 200`)
	expect(t, position(status), "round 101 of the loop Iterate main.go:40")
}

func TestRoundsAndTheirPlanningAddNoPlainLines(t *testing.T) {
	var statuses []*wire.JobStatus
	for round := range uint32(200) {
		statuses = append(statuses, looping(1000+int64(round)*100, round+1))
	}
	between := looping(20_950, 200)
	addStage(between, "Top main.go:50", 0, 4)
	var w strings.Builder
	watch(&w, 0, append(statuses, between)...)
	expect(t, w.String(), `Iterate main.go:40 0%: 8/8 tasks, 2,000 records (8.0 MiB), round 1 of 200
Iterate main.go:40 50%: 808/808 tasks, 202,000 records (808 MiB), up to 10s left, round 101 of 200
`)
}

func TestManyStagesShowThoseAroundTheCurrentOne(t *testing.T) {
	status := running(5000, func(s *wire.JobStatus) { s.Stages = nil })
	for i := range 40 {
		addStage(status, fmt.Sprint(longName, i), 0, uint32(4*(1-i/20)))
	}
	lines := strings.Split(barsOf(status, 100), "\n")
	if len(lines) != 10 || lines[0] != "(16 earlier stages)" || !strings.Contains(lines[5], ":3120 ") || lines[9] != "(16 later stages)" {
		t.Errorf("the bars are\n%s", strings.Join(lines, "\n"))
	}
	for columns := 1; columns < 200; columns++ {
		for line := range strings.SplitSeq(barsOf(status, columns), "\n") {
			if utf8.RuneCountInString(line) >= columns {
				t.Fatalf("%q wraps at %d columns", line, columns)
			}
		}
	}
}

func TestAPipelinesSummaryListsItsStages(t *testing.T) {
	status := looping(5000, 150)
	addStage(status, "Write\x1b main.go:50", 0, 4)
	status.Stages[7].Attempts++
	status.State, status.Phase, status.EndedMs, status.Spec.Output = wire.JobState_JOB_STATE_SUCCEEDED, wire.Phase_PHASE_DONE, 2501, "/out"
	var w strings.Builder
	Summary(&w, status, nil)
	expect(t, w.String(), `Job abc succeeded in 2.5s.

  TASKS  RECORDS IN         RECORDS OUT     STAGE
  4      1,000 (4.0 MiB)    4 (40 B)        ReadCSV main.go:21 > Map:22 > Join:25 > SumByKey:31
  1,200  300,000 (1.2 GiB)  1,200 (12 KiB)  Iterate main.go:40 (150 rounds, 1,201 attempts)
  4      1,000 (4.0 MiB)    4 (40 B)        Write\x1b main.go:50

  Output    /out
`)
	var narrow sheet
	if narrow.work(status, 80); !strings.Contains(narrow.String(), "Map:22 >\n"+strings.Repeat(" ", 48)+"Join:25 > SumByKey:31\n") {
		t.Errorf("on a narrow terminal it is\n%s", &narrow)
	}
	if stages := NewJob(status).Stages; len(stages) != 3 || stages[1].Round != 150 || stages[1].MaxRounds != 200 || stages[1].Fraction != 1 || stages[1].RecordsIn != 300_000 {
		t.Errorf("the JSON has the stages %+v", stages)
	}
}

func TestTheListSuitsEveryKindOfJob(t *testing.T) {
	long, ended := looping(2000, 0), running(3000, func(s *wire.JobStatus) {
		s.State, s.Phase, s.EndedMs = wire.JobState_JOB_STATE_FAILED, wire.Phase_PHASE_DONE, 501
	})
	addStage(long, longName, 0, 1)
	var w strings.Builder
	Jobs(&w, []*wire.JobStatus{running(5000), looping(4000, 7), long, ended})
	expect(t, w.String(), `ID   STATE    TASKS    NOW                       TIME   SUBMITTED      NAME
abc  running  5/104    map                       5.0s   5 seconds ago
abc  running  60 done  round 7 of 200            4.0s   4 seconds ago
abc  running  5/8      ReadCSV main…SumByKey:31  2.0s   2 seconds ago
abc  failed   3/104    -                         500ms  3 seconds ago
`)
}

func TestReusedAndCheckpointedTasksAreCounted(t *testing.T) {
	stage := &wire.StageStatus{Name: "Join", Total: 8, Done: 8, Attempts: 3, Reused: 5, Checkpointed: 7}
	expect(t, stageSentence(stage), "8 tasks (5 reused, 2 checkpointed): 0 records (0 B) in, 0 (0 B) out")
	stage.Attempts, stage.Checkpointed = 4, 5
	expect(t, stageRow(stage)[3], "Join (5 reused, 4 attempts)")
	var w strings.Builder
	if err := JobJSON(&w, running(1000)); err != nil || !strings.Contains(w.String(), `"reused": 0`) {
		t.Errorf("%v: %s", err, &w)
	}
}
