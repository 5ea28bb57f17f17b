package report

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/wire"
)

// position says where a running job is, to follow the word "in".
func position(status *wire.JobStatus) string {
	switch stage := status.CurrentStage(); {
	case stage == nil || status.IsSimple():
		return "its " + status.Step() + " phase"
	case stage.GetRound() != nil:
		return fmt.Sprintf("round %d of the loop %s", stage.GetRound().GetNumber(), stage.GetName())
	default:
		return "the stage " + stage.GetName()
	}
}

// rounds says how far a loop has come. It is empty for a stage.
func rounds(loop *wire.StageStatus) string {
	switch round := loop.GetRound(); {
	case round == nil:
		return ""
	case loop.GetCompleted():
		return words.Count(round.GetNumber(), "round")
	default:
		return fmt.Sprintf("round %d of %d", round.GetNumber(), round.GetLimit())
	}
}

// work lists what each stage did: in a sentence for a map or a reduce, and otherwise in a table.
func (s *sheet) work(status *wire.JobStatus, columns int) {
	if status.IsSimple() {
		for i, stage := range status.GetStages() {
			s.add([]string{"Map", "Reduce"}[i], stageSentence(stage))
		}
		return
	}
	rows := [][]string{{"TASKS", "RECORDS IN", "RECORDS OUT", "STAGE"}}
	for _, stage := range status.Outline() {
		rows = append(rows, stageRow(stage))
	}
	var text strings.Builder
	wrappingTable(&text, rows, columns-2)
	s.WriteString("\n")
	s.indent(text.String())
	s.WriteString("\n")
}

func stageSentence(stage *wire.StageStatus) string {
	line := words.Count(stage.GetTotal(), "task")
	if stage.GetDone() < stage.GetTotal() {
		line = humanize.Comma(int64(stage.GetDone())) + " of " + line
	}
	if stage.GetRunning() > 0 {
		line += fmt.Sprintf(", %d running", stage.GetRunning())
	}
	line += bracket(taskRemarks(stage))
	if stats := stage.GetStats(); stage.GetDone() > 0 {
		line += fmt.Sprintf(": %s in, %s out", recordsIn(stage), amount(stats.GetRecordsOut(), stats.GetBytesOut()))
	}
	return line
}

func stageRow(stage *wire.StageStatus) []string {
	tasks, in, out, name := humanize.Comma(int64(stage.GetTotal())), "-", "-", stage.GetName()
	if stage.GetDone() < stage.GetTotal() {
		tasks = humanize.Comma(int64(stage.GetDone())) + "/" + tasks
	}
	if stats := stage.GetStats(); stage.GetDone() > 0 {
		in, out = amount(stats.GetRecordsIn(), stats.GetBytesIn()), amount(stats.GetRecordsOut(), stats.GetBytesOut())
	}
	var remarks []string
	if stage.GetRound() != nil {
		remarks = append(remarks, rounds(stage))
	}
	if stage.GetRunning() > 0 {
		remarks = append(remarks, fmt.Sprintf("%d running", stage.GetRunning()))
	}
	return []string{tasks, in, out, name + bracket(append(remarks, taskRemarks(stage)...))}
}

// taskRemarks says how a stage's tasks differed from one plain run of each.
func taskRemarks(stage *wire.StageStatus) (remarks []string) {
	if stage.GetReused() > 0 {
		remarks = append(remarks, humanize.Comma(int64(stage.GetReused()))+" reused")
	}
	if stage.GetCheckpointed() > stage.GetReused() {
		remarks = append(remarks, humanize.Comma(int64(stage.GetCheckpointed()-stage.GetReused()))+" checkpointed")
	}
	// A task that is reused takes no attempt.
	if stage.GetAttempts()+stage.GetReused() > stage.GetDone()+stage.GetRunning() {
		remarks = append(remarks, words.Count(stage.GetAttempts(), "attempt"))
	}
	return remarks
}

func bracket(remarks []string) string {
	if len(remarks) == 0 {
		return ""
	}
	return " (" + strings.Join(remarks, ", ") + ")"
}

func amount(records, bytes int64) string {
	return humanize.Comma(records) + " (" + words.Bytes(bytes) + ")"
}

func recordsIn(stage *wire.StageStatus) string {
	return words.Count(stage.GetStats().GetRecordsIn(), "record") + " (" + words.Bytes(stage.GetStats().GetBytesIn()) + ")"
}
