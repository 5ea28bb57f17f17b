package dashboard

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/raftmr/raftmr/cmd/internal/diagnose"
	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// shownErrors bounds the failed attempts that a page lists.
const shownErrors = 10

// jobUpdate is what a job's page is sent each time it asks.
type jobUpdate struct {
	report.Details
	// Now, like the times of spans, is in milliseconds since the job's submission.
	Now int64 `json:"now"`
	// Spans are the attempts that the page has not seen end.
	Spans      []span              `json:"spans"`
	Progress   map[uint32]progress `json:"progress"`
	Errors     []report.Attempt    `json:"errors"`
	ErrorCount int                 `json:"error_count"`
}

// span is an attempt cut down to what is drawn, as a job may have very many.
type span struct {
	ID     id.Attempt `json:"id"`
	Phase  string     `json:"phase"`
	Round  uint32     `json:"round,omitempty"`
	Task   id.Task    `json:"task"`
	Worker id.Worker  `json:"worker"`
	State  string     `json:"state"`
	Backup bool       `json:"backup,omitempty"`
	// Start is absent if it never started, and End until it has ended.
	Start       *int64 `json:"start,omitempty"`
	End         *int64 `json:"end,omitempty"`
	Bytes       int64  `json:"bytes,omitempty"`
	HotKey      string `json:"hot_key,omitempty"`
	HotKeyBytes int64  `json:"hot_key_bytes,omitempty"`
}

// progress is how far a running attempt has come.
type progress struct {
	Fraction float64 `json:"fraction"`
	Status   string  `json:"status"`
}

// job answers a page that has the attempts up to "after", of which those
// listed in "open" had not ended.
func (a *api) job(r *http.Request) (jobUpdate, error) {
	known, err := a.histories.refresh(r.Context(), a.client, id.Job(r.PathValue("job")))
	if err != nil {
		return jobUpdate{}, err
	}
	status, attempts := known.status, known.GetAttempts()
	update := jobUpdate{
		Details: report.NewDetails(status, known.GetLeaderChanges(), diagnose.Job(status, known.AttemptList)),
		Now:     status.GetNowMs() - status.GetSubmittedMs(),
		Spans:   []span{}, Progress: map[uint32]progress{},
	}
	for open := range strings.SplitSeq(r.FormValue("open"), ",") {
		if attempt := known.attempt(number(open)); attempt != nil {
			update.Spans = append(update.Spans, newSpan(attempt, status.GetSubmittedMs()))
		}
	}
	for _, attempt := range attempts[min(len(attempts), int(number(r.FormValue("after")))):] {
		update.Spans = append(update.Spans, newSpan(attempt, status.GetSubmittedMs()))
	}
	for _, running := range known.GetProgress() {
		update.Progress[running.GetAttempt()] = progress{running.GetFraction(), running.GetStatus()}
	}
	update.Errors, update.ErrorCount = known.errors()
	return update, nil
}

func (h history) errors() (shown []report.Attempt, count int) {
	var failed []*wire.Attempt
	for _, attempt := range h.GetAttempts() {
		if report.Failed(attempt) {
			failed = append(failed, attempt)
		}
	}
	report.FailuresFirst(h.status, failed)
	shown = []report.Attempt{}
	for _, attempt := range failed[:min(len(failed), shownErrors)] {
		row := report.NewAttempt(attempt, h.status.GetNowMs())
		row.Message = words.Gist(row.Message)
		shown = append(shown, row)
	}
	return shown, len(failed)
}

func newSpan(attempt *wire.Attempt, originMS int64) span {
	stats := attempt.GetStats()
	s := span{
		ID: id.Attempt(attempt.GetId()), Phase: attempt.GetStageName(), Round: attempt.GetRound(), Task: id.Task(attempt.GetTask()), Worker: id.Worker(attempt.GetWorker()),
		State: report.AttemptState(attempt), Backup: attempt.GetBackup(), Bytes: stats.GetBytesIn(), HotKeyBytes: stats.GetHotKeyBytes(),
	}
	if attempt.GetStartedMs() != 0 {
		s.Start = new(attempt.GetStartedMs() - originMS)
	}
	if attempt.GetOutcome() != wire.Outcome_OUTCOME_UNSPECIFIED {
		s.End = new(attempt.GetEndedMs() - originMS)
	}
	if s.HotKeyBytes > 0 {
		s.HotKey = fmt.Sprintf("%.60q", stats.GetHotKey())
	}
	return s
}
