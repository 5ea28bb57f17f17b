package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/raftmr/raftmr/client"
	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// A job younger than quietMS shows nothing, as its summary is about to come.
	quietMS = 300
	// A job says what it is waiting for once it has waited for waitGraceMS. It
	// gives the same reason again, or another system error, only after repeatMS.
	waitGraceMS = 1000
	repeatMS    = 60_000
	// When stderr is not a terminal, progress is shown as lines. They start after
	// plainAfterMS, and then one comes with each new stage and every plainEveryMS.
	plainAfterMS = 1000
	plainEveryMS = 10_000
	// A leader sends a status every second, so this much silence means none leads.
	leaderSilence = 3 * time.Second
)

// Progress shows a running job: as bars that are redrawn on a terminal, and as
// occasional lines elsewhere. It draws only when called, and is safe for
// concurrent use.
type Progress struct {
	out io.Writer
	// columns returns the terminal's width, or 0 if stderr is not a terminal.
	columns func() int

	mu      sync.Mutex
	flags   ClusterFlags
	closed  bool
	silence *time.Timer
	last    *wire.JobStatus
	// meter follows the stage that the job has got to.
	meter meter
	// bars are the lines that are on the screen now, just above the cursor.
	bars []string
	// waitingMS is when the job's reason for waiting last changed.
	waitingMS int64
	// said has the lines that are shown only once. saidMS has the time at which each of
	// the other lines was last shown.
	said   map[string]bool
	saidMS map[string]int64
	// toldError is the attempt whose system error was shown last.
	toldError uint32
	plainMS   int64
	plainStep string
}

// NewProgress returns a Progress that writes to stderr.
func NewProgress(stderr io.Writer) *Progress {
	return &Progress{out: stderr, columns: func() int { return columnsOf(stderr) }, said: map[string]bool{}, saidMS: map[string]int64{}}
}

// Start must come before Update and Close. From then on, when updates stop
// coming, the Progress calls whyNoLeader, which returns nil if there is one.
func (p *Progress) Start(flags ClusterFlags, whyNoLeader func() error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flags = flags
	p.silence = time.AfterFunc(leaderSilence, func() { p.stall(whyNoLeader()) })
}

// stall reports that the leader is silent, and removes the bars, which are out of date.
func (p *Progress) stall(cause error) {
	line := "The leader is slow to answer. Still waiting."
	if cause != nil {
		line = "Still waiting, but " + cause.Error() + "."
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Once the job has ended, a leader has nothing more to send.
	if !p.closed && (cause != nil || !p.last.GetState().Ended()) {
		p.draw([]string{line}, nil)
	}
}

// Update shows the job's latest status.
func (p *Progress) Update(status *wire.JobStatus) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	p.silence.Reset(leaderSilence)
	lines := p.changes(status)
	p.last = status
	var bars []string
	lines = append(lines, p.troubles(status)...)
	if !status.GetState().Ended() && status.GetNowMs()-status.GetSubmittedMs() >= quietMS {
		lines = append(lines, p.conditions(status)...)
		if rows, columns := p.rows(status), p.columns(); columns > 0 {
			bars = drawBars(rows, columns)
		} else if len(rows) > 0 && p.plainIsDue(status) {
			p.plainStep, p.plainMS = status.Step(), status.GetNowMs()
			lines = append(lines, plainLine(rows))
		}
	}
	p.draw(lines, bars)
}

func (p *Progress) plainIsDue(status *wire.JobStatus) bool {
	// The planning between two stages is brief, and is mentioned only if it lasts.
	isNews := status.Step() != p.plainStep && (status.GetPhase() != wire.Phase_PHASE_RUNNING || status.CurrentStage() != nil)
	return elapsedMS(status) >= plainAfterMS && (isNews || status.GetNowMs()-p.plainMS >= plainEveryMS)
}

// Notice writes a line above the bars.
func (p *Progress) Notice(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.draw([]string{text}, p.bars)
	}
}

// maxPrefixWidth bounds the stage's name before each line that a task prints.
const maxPrefixWidth = 30

// TaskLog writes what a task has printed above the bars. Each line starts with
// the task's name, so that none can pass for one of raftmr's own.
func (p *Progress) TaskLog(log client.TaskLog) {
	task := fmt.Sprintf("%s %d", words.Clip(log.Stage, maxPrefixWidth), log.Task)
	if log.Attempt > 0 {
		task += fmt.Sprintf(", try %d", log.Attempt+1)
	}
	p.Notice("[" + task + "] " + strings.Join(log.Lines, "\n["+task+"] "))
}

// Close takes the bars away. Later calls show nothing.
func (p *Progress) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.silence.Stop()
	p.draw(nil, nil)
}

// changes returns lines about what has happened to the cluster since the last status.
func (p *Progress) changes(status *wire.JobStatus) (lines []string) {
	if p.last == nil || status.GetWaiting() != p.last.GetWaiting() {
		p.waitingMS = status.GetNowMs()
	}
	if p.last == nil {
		return nil
	}
	if status.GetTerm() != p.last.GetTerm() {
		lines = append(lines, fmt.Sprintf("The leader changed: %s leads in term %d. The job goes on.", status.GetLeader(), status.GetTerm()))
	}
	if status.GetWorkersLost() > p.last.GetWorkersLost() {
		lines = append(lines, fmt.Sprintf("Lost %s, whose tasks will run again.", words.Count(status.GetWorkersLost()-p.last.GetWorkersLost(), "worker")))
	}
	if status.GetEpoch() > p.last.GetEpoch() {
		lines = append(lines, "A task that ran again gave other output, so the tasks that had read it start over.")
	}
	return lines
}

// conditions returns lines for the plan's notes and for workers that declined the
// job, each only once.
func (p *Progress) conditions(status *wire.JobStatus) []string {
	var lines []string
	for _, note := range status.GetPlan().GetNotes() {
		lines = append(lines, "Note: "+note)
	}
	for _, worker := range slices.Sorted(maps.Keys(status.GetDeclined())) {
		lines = append(lines, fmt.Sprintf("Worker %s can't run this job: %s", worker, status.GetDeclined()[worker]))
	}
	return slices.DeleteFunc(lines, func(line string) bool {
		said := p.said[line]
		p.said[line] = true
		return said
	})
}

// troubles returns lines for the job's latest system error, and for what it is waiting for.
func (p *Progress) troubles(status *wire.JobStatus) (lines []string) {
	due := func(topic string) bool {
		saidMS, said := p.saidMS[topic]
		if said && status.GetNowMs()-saidMS < repeatMS {
			return false
		}
		p.saidMS[topic] = status.GetNowMs()
		return true
	}
	if failed := status.GetLastError(); failed != nil && failed.GetId() != p.toldError && due("error in "+failed.GetStageName()) {
		p.toldError = failed.GetId()
		lines = append(lines, "Trying again after a system error. "+systemError(failed))
	}
	if status.GetWaiting() != "" && status.GetNowMs()-p.waitingMS >= waitGraceMS && due(status.GetWaiting()) {
		lines = append(lines, status.GetWaiting())
	}
	return lines
}

func systemError(failed *wire.Attempt) string {
	if failed == nil {
		return ""
	}
	return fmt.Sprintf("Worker %s could not finish %s: %s", failed.GetWorker(), failed.TaskName(), failed.GetMessage())
}

// draw replaces the bars, with lines above them, in one write so that nothing flickers.
func (p *Progress) draw(lines, bars []string) {
	if len(lines) == 0 && slices.Equal(bars, p.bars) {
		return
	}
	var frame strings.Builder
	if len(p.bars) > 0 {
		fmt.Fprintf(&frame, "\r\x1b[%dA\x1b[J", len(p.bars))
	}
	for _, line := range lines {
		frame.WriteString(p.flags.Complete(Text(line)) + "\n")
	}
	for _, bar := range bars {
		frame.WriteString(bar + "\n")
	}
	p.bars = bars
	_, _ = io.WriteString(p.out, frame.String())
}
