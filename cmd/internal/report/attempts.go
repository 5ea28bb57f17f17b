package report

import (
	"fmt"
	"io"
	"time"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Attempt is one try at a task, as scripts and the dashboard see it.
type Attempt struct {
	ID     id.Attempt `json:"id"`
	Task   string     `json:"task"`
	Worker id.Worker  `json:"worker"`
	// State is "held", "running", or the attempt's outcome.
	State  string `json:"state"`
	Backup bool   `json:"backup"`
	// Restored means that the result came from a checkpoint, and no code ran.
	Restored bool      `json:"restored,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	RanMS    int64     `json:"ran_ms"`
	BytesIn  int64     `json:"bytes_in"`
	BytesOut int64     `json:"bytes_out"`
	Message  string    `json:"message,omitempty"`
}

// NewAttempt describes an attempt as of nowMS, by the leader's clock.
func NewAttempt(attempt *wire.Attempt, nowMS int64) Attempt {
	shown := Attempt{
		ID: id.Attempt(attempt.GetId()), Task: attempt.TaskName(), Worker: id.Worker(attempt.GetWorker()),
		State: AttemptState(attempt), Backup: attempt.GetBackup(), Restored: attempt.GetCheckpoint().GetRestored(), Started: instant(attempt.GetStartedMs()),
		BytesIn: attempt.GetStats().GetBytesIn(), BytesOut: attempt.GetStats().GetBytesOut(), Message: attempt.GetMessage(),
	}
	if attempt.GetOutcome() != wire.Outcome_OUTCOME_UNSPECIFIED {
		nowMS = attempt.GetEndedMs()
	}
	if attempt.GetStartedMs() != 0 {
		shown.RanMS = max(0, nowMS-attempt.GetStartedMs())
	}
	return shown
}

// AttemptState returns an attempt's outcome. Until it has one, the state is
// "running", or "held" while it is queued on a worker.
func AttemptState(attempt *wire.Attempt) string {
	switch {
	case attempt.GetOutcome() != wire.Outcome_OUTCOME_UNSPECIFIED:
		return attempt.GetOutcome().Word()
	case attempt.GetStartedMs() == 0:
		return "held"
	default:
		return "running"
	}
}

func attemptTable(w io.Writer, attempts []Attempt) {
	rows := [][]string{{"ATTEMPT", "TASK", "WORKER", "STATE", "TIME", "READ", ""}}
	for _, attempt := range attempts {
		ran, read := "-", "-"
		if !attempt.Started.IsZero() {
			ran = words.Millis(attempt.RanMS)
		}
		if attempt.BytesIn > 0 {
			read = words.Bytes(attempt.BytesIn)
		}
		rows = append(rows, []string{fmt.Sprint(attempt.ID), attempt.title(), string(attempt.Worker), attempt.State, ran, read, words.Clip(words.Cause(attempt.Message), 60)})
	}
	table(w, rows)
}

func (a Attempt) title() string {
	switch {
	case a.Restored:
		return a.Task + " (from a checkpoint)"
	case a.Backup:
		return a.Task + " (backup)"
	}
	return a.Task
}
