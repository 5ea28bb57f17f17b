package report

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// besideBar is the width of everything in a row except its bar.
	besideBar      = 58
	minBar, maxBar = 8, 40
	// A job with more than maxBars stages shows those around its current one.
	maxBars = 8
	// Labels are padded to minLabel characters.
	minLabel = 6
	// besideLongLabel is the room that a pipeline's row needs for its bar and all its details.
	besideLongLabel = 96
)

// row is the progress of one stage or loop, or a line such as "commit...".
type row struct {
	name     string
	current  bool
	fraction float64
	// details is empty for a line, which has no bar.
	details []string
}

func (p *Progress) rows(status *wire.JobStatus) []row {
	if status.GetState() == wire.JobState_JOB_STATE_WAITING {
		return nil
	}
	var rows []row
	stages, current := status.Outline(), status.CurrentStage()
	isCurrent := func(stage *wire.StageStatus) bool { return current != nil && stage.GetId() == current.GetId() }
	end := len(stages)
	if current != nil {
		end = min(end, max(maxBars, slices.IndexFunc(stages, isCurrent)+maxBars/2))
	}
	start := max(0, end-maxBars)
	if start > 0 {
		rows = append(rows, row{name: "(" + words.Count(start, "earlier stage") + ")"})
	}
	for _, stage := range stages[start:end] {
		r := row{name: Line(stage.GetName()), current: isCurrent(stage), fraction: stage.GetFraction()}
		r.details = []string{humanize.Comma(int64(stage.GetDone())) + "/" + words.Count(stage.GetTotal(), "task")}
		if !status.IsSimple() && stage.GetDone() > 0 {
			r.details = append(r.details, recordsIn(stage))
		}
		if r.current {
			r.details = append(r.details, p.pace(status, stage)...)
		}
		if stage.GetRound() != nil {
			r.details = append(r.details, rounds(stage))
		}
		rows = append(rows, r)
	}
	if end < len(stages) {
		rows = append(rows, row{name: "(" + words.Count(len(stages)-end, "later stage") + ")"})
	}
	if current == nil {
		rows = append(rows, row{name: status.Step() + "...", current: true})
	}
	return rows
}

// pace measures the current stage, and tells its speed once that is known.
func (p *Progress) pace(status *wire.JobStatus, stage *wire.StageStatus) []string {
	if p.meter.stage != stage.GetId() {
		p.meter = meter{stage: stage.GetId()}
	}
	speed := p.meter.speed(sample{status.GetNowMs(), stage.GetFraction()})
	if speed <= 0 {
		return nil
	}
	left := timeLeft((1 - stage.GetFraction()) / speed)
	switch {
	case stage.GetRound() != nil: // A loop may end before its limit.
		return []string{"up to " + left}
	case !status.IsSimple(): // Only in a simple job is it known how much a stage will read.
		return []string{left}
	}
	bytes := status.GetPlan().GetInputBytes()
	if stage.GetReadsStages() {
		bytes = status.Maps().GetStats().GetBytesOut()
	}
	return []string{words.Bytes(int64(speed*float64(bytes))) + "/s", left}
}

func timeLeft(seconds float64) string {
	if seconds < 60 {
		return fmt.Sprintf("%ds left", int(seconds)+1)
	}
	return words.Duration(time.Duration(min(seconds+0.5, 1e9))*time.Second) + " left"
}

// drawBars keeps each line within the terminal, since a wrapped one could not be redrawn.
func drawBars(rows []row, columns int) []string {
	// On a narrow terminal, long labels share the line with the details.
	label, maxLabel := minLabel, max(columns*3/8, columns-besideLongLabel)
	for _, r := range rows {
		if r.details != nil {
			label = max(label, min(utf8.RuneCountInString(r.name), maxLabel))
		}
	}
	width := min(max(columns-besideBar, minBar), maxBar)
	if label > minLabel {
		width = min(max(columns-label-besideLongLabel+minBar, minBar), maxBar)
	}
	var bars []string
	for _, r := range rows {
		line := r.name
		if filled := int(r.fraction * float64(width)); r.details != nil {
			bar := fmt.Sprintf("%-*s %s%s %3d%%", label, clipMiddle(r.name, label), strings.Repeat("█", filled), strings.Repeat("░", width-filled), int(100*r.fraction))
			// If the row is too wide, whole details are dropped, starting with the first.
			for dropped := range len(r.details) + 1 {
				if line = strings.Join(append([]string{bar}, r.details[dropped:]...), "  "); utf8.RuneCountInString(line) < columns {
					break
				}
			}
		}
		bars = append(bars, fmt.Sprintf("%.*s", columns-1, line))
	}
	return bars
}

// clipMiddle shortens a stage's name. Its first and last steps tell it from others best.
func clipMiddle(name string, width int) string {
	runes := []rune(name)
	if len(runes) <= width {
		return name
	}
	return string(runes[:width/2]) + "…" + string(runes[len(runes)-(width-1)/2:])
}

func plainLine(rows []row) string {
	for _, r := range rows {
		if r.current && r.details != nil {
			return fmt.Sprintf("%s %d%%: %s", r.name, int(100*r.fraction), strings.Join(r.details, ", "))
		}
	}
	return rows[len(rows)-1].name
}
