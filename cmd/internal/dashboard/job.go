package dashboard

import (
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/raftmr/raftmr/cmd/internal/diagnose"
	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// jobUpdate is what a job's page is sent each time it asks.
type jobUpdate struct {
	report.Details
	// Now, like the times of spans, is in milliseconds since the job's submission.
	Now int64 `json:"now"`
	// Spans are the attempts that the page has not seen end.
	Spans    []span              `json:"spans"`
	Progress map[uint32]progress `json:"progress"`
	// Slots has those of each worker that the cluster has now.
	Slots map[string]uint32 `json:"slots"`
	Graph graph             `json:"graph"`
	// Cause is the line that best explains the attempt which failed the job.
	Cause      string      `json:"cause,omitempty"`
	Dependents []dependent `json:"dependents"`

	// The rest is about the part of the job that the page asked for.
	Chosen     *choice          `json:"chosen,omitempty"`
	Errors     []report.Attempt `json:"errors"`
	ErrorCount int              `json:"error_count"`
	Partitions *partitions      `json:"partitions,omitempty"`
}

// span is an attempt cut down to what is drawn, as a job may have very many.
type span struct {
	ID     id.Attempt `json:"id"`
	Stage  uint32     `json:"stage"`
	Phase  string     `json:"phase"`
	Round  uint32     `json:"round,omitempty"`
	Task   id.Task    `json:"task"`
	Worker id.Worker  `json:"worker"`
	State  string     `json:"state"`
	Backup bool       `json:"backup,omitempty"`
	// Restored means that the result came from a checkpoint.
	Restored bool `json:"restored,omitempty"`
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
// listed in "open" had not ended. "stage" and "round" choose a part of the job.
func (a *api) job(r *http.Request) (jobUpdate, error) {
	known, err := a.histories.refresh(r.Context(), a.client, id.Job(r.PathValue("job")))
	if err != nil {
		return jobUpdate{}, err
	}
	status, attempts := known.status, known.GetAttempts()
	update := jobUpdate{
		Details: report.NewDetails(status, known.GetLeaderChanges(), diagnose.Job(status, known.AttemptList)),
		Now:     status.GetNowMs() - status.GetSubmittedMs(),
		Spans:   []span{}, Progress: map[uint32]progress{}, Slots: map[string]uint32{},
		Graph: newGraph(known), Cause: words.Cause(known.attempt(status.GetFailedAttempt()).GetMessage()),
	}
	maps.Copy(update.Slots, known.GetSlots())
	update.Waiting, update.Failure = a.flags.Complete(update.Waiting), a.flags.Complete(update.Failure)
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
	if r.Form.Has("stage") {
		update.Chosen = update.Graph.choose(number(r.FormValue("stage")), number(r.FormValue("round")))
	}
	update.Errors, update.ErrorCount = update.Chosen.errors(known)
	update.Partitions = update.Chosen.partitions(known, update.Findings)
	update.Dependents, err = a.dependents(r.Context(), status)
	return update, err
}

func newSpan(attempt *wire.Attempt, originMS int64) span {
	stats := attempt.GetStats()
	s := span{
		ID: id.Attempt(attempt.GetId()), Stage: attempt.GetStage(), Phase: attempt.GetStageName(), Round: attempt.GetRound(), Task: id.Task(attempt.GetTask()),
		Worker: id.Worker(attempt.GetWorker()), State: report.AttemptState(attempt), Backup: attempt.GetBackup(), Restored: attempt.GetCheckpoint().GetRestored(),
		Bytes: stats.GetBytesIn(), HotKeyBytes: stats.GetHotKeyBytes(),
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
