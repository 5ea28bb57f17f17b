package report

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// A rate is measured over the last rateWindowMS, and shown once it covers rateLeastMS.
	rateWindowMS = 20_000
	rateLeastMS  = 500
	// besideBar is the room that a row needs for all but its bar.
	besideBar      = 58
	minBar, maxBar = 8, 40
)

// row is one phase's progress.
type row struct {
	phase    wire.Phase
	current  bool
	fraction float64
	// details is empty for a phase that has no measure.
	details []string
}

// meter measures how fast a phase has lately advanced.
type meter struct{ samples []sample }

type sample struct {
	atMS     int64
	fraction float64
}

// speed takes a sample and returns the fraction done per second, or 0 if unknown.
func (m *meter) speed(now sample) float64 {
	// Lost work, or a new leader that has yet to hear of progress, sets a phase back.
	if n := len(m.samples); n > 0 && now.fraction < m.samples[n-1].fraction {
		m.samples = nil
	}
	m.samples = append(m.samples, now)
	for len(m.samples) > 2 && now.atMS-m.samples[1].atMS >= rateWindowMS {
		m.samples = m.samples[1:]
	}
	oldest := m.samples[0]
	if now.atMS-oldest.atMS < rateLeastMS {
		return 0
	}
	return (now.fraction - oldest.fraction) * 1000 / float64(now.atMS-oldest.atMS)
}

func (p *Progress) rows(status *wire.JobStatus) []row {
	if status.GetState() == wire.JobState_JOB_STATE_WAITING {
		return nil
	}
	var rows []row
	for i, phase := range []struct {
		kind wire.Phase
		*wire.PhaseStatus
		bytes int64
	}{
		{wire.Phase_PHASE_MAP, status.GetMaps(), status.GetPlan().GetInputBytes()},
		{wire.Phase_PHASE_REDUCE, status.GetReduces(), status.GetMaps().GetStats().GetBytesOut()},
	} {
		if phase.GetTotal() == 0 {
			continue
		}
		r := row{phase: phase.kind, current: phase.kind == status.GetPhase(), fraction: min(1, phase.GetFraction())}
		r.details = []string{humanize.Comma(int64(phase.GetDone())) + "/" + words.Count(phase.GetTotal(), "task")}
		if r.current {
			if speed := p.meters[i].speed(sample{status.GetNowMs(), r.fraction}); speed > 0 {
				r.details = append(r.details, words.Bytes(int64(speed*float64(phase.bytes)))+"/s", timeLeft((1-r.fraction)/speed))
			}
		}
		rows = append(rows, r)
	}
	if phase := status.GetPhase(); phase != wire.Phase_PHASE_MAP && phase != wire.Phase_PHASE_REDUCE {
		rows = append(rows, row{phase: phase, current: true})
	}
	return rows
}

func timeLeft(seconds float64) string {
	if seconds < 60 {
		return fmt.Sprintf("%ds left", int(seconds)+1)
	}
	return words.Duration(time.Duration(min(seconds+0.5, 1e9))*time.Second) + " left"
}

// drawBars keeps each line within the terminal, since a wrapped one could not be redrawn.
func drawBars(rows []row, columns int) []string {
	width := min(max(columns-besideBar, minBar), maxBar)
	var bars []string
	for _, r := range rows {
		line := r.phase.Word() + "..."
		if filled := int(r.fraction * float64(width)); r.details != nil {
			bar := fmt.Sprintf("%-6s %s%s %3d%%", r.phase.Word(), strings.Repeat("█", filled), strings.Repeat("░", width-filled), int(100*r.fraction))
			// Details go whole, and the time left goes last.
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

func plainLine(rows []row) string {
	for _, r := range rows {
		if r.current && r.details != nil {
			return fmt.Sprintf("%s %d%%: %s", r.phase.Word(), int(100*r.fraction), strings.Join(r.details, ", "))
		}
	}
	return rows[len(rows)-1].phase.Word() + "..."
}
