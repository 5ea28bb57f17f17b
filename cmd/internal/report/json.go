package report

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/raftmr/raftmr/internal/wire"
)

// Job is a job as scripts and the dashboard see it.
type Job struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	State     string    `json:"state"`
	Phase     string    `json:"phase"`
	Program   string    `json:"program"`
	Inputs    []string  `json:"inputs"`
	Output    string    `json:"output"`
	After     string    `json:"after,omitempty"` // the last of AfterAll
	AfterAll  []string  `json:"after_all,omitempty"`
	Submitted time.Time `json:"submitted"`
	Started   time.Time `json:"started,omitzero"`
	Ended     time.Time `json:"ended,omitzero"`
	ElapsedMS int64     `json:"elapsed_ms"`
	Priority  int32     `json:"priority,omitempty"`

	InputFiles int64   `json:"input_files"`
	InputBytes int64   `json:"input_bytes"`
	Stages     []Stage `json:"stages"`
	// Maps adds up the stages that read no other stage, and Reduces the rest.
	Maps     Stage            `json:"maps"`
	Reduces  Stage            `json:"reduces"`
	Counters map[string]int64 `json:"counters"`
	Notes    []string         `json:"notes"`

	// Waiting says what the job is waiting for, and LastError gives its latest
	// system error until it has ended.
	Waiting   string `json:"waiting,omitempty"`
	LastError string `json:"last_error,omitempty"`

	Failure       string `json:"failure,omitempty"`
	FailedAttempt uint32 `json:"failed_attempt,omitempty"`
	Kept          *Kept  `json:"kept,omitempty"`
	WorkersLost   uint32 `json:"workers_lost"`
	// Declined gives the reason of each worker that can't run the job.
	Declined map[string]string `json:"declined,omitempty"`
}

// Stage is the progress of a stage, or of all the rounds of a loop. Records and bytes count finished tasks.
type Stage struct {
	Name     string `json:"name,omitempty"`
	Total    uint32 `json:"total"`
	Done     uint32 `json:"done"`
	Running  uint32 `json:"running"`
	Attempts uint32 `json:"attempts"`
	// Reused counts the finished tasks that an earlier job did, and Checkpointed
	// those whose output has a copy on the job's storage.
	Reused       uint32  `json:"reused"`
	Checkpointed uint32  `json:"checkpointed"`
	Fraction     float64 `json:"fraction"`
	RecordsIn    int64   `json:"records_in"`
	BytesIn      int64   `json:"bytes_in"`
	RecordsOut   int64   `json:"records_out"`
	BytesOut     int64   `json:"bytes_out"`
	SpilledBytes int64   `json:"spilled_bytes"`
	// Round is the round that a loop has got to, or ended in.
	Round     uint32 `json:"round,omitempty"`
	MaxRounds uint32 `json:"max_rounds,omitempty"`
}

// NewJob picks what may be shown of a job's status.
func NewJob(status *wire.JobStatus) Job {
	spec := status.GetSpec()
	job := Job{
		ID: spec.GetId(), Name: spec.GetName(), State: status.GetState().Word(), Phase: status.Step(),
		Program: spec.GetProgram(), Inputs: append([]string{}, spec.GetInputs()...), Output: spec.GetOutput(), AfterAll: spec.GetAfter(),
		Submitted: instant(status.GetSubmittedMs()), Started: instant(status.GetStartedMs()), Ended: instant(status.GetEndedMs()),
		ElapsedMS: elapsedMS(status), Priority: spec.GetPriority(),
		InputFiles: status.GetPlan().GetInputFiles(), InputBytes: status.GetPlan().GetInputBytes(),
		Stages: []Stage{}, Maps: NewStage(status.Maps()), Reduces: NewStage(status.Reduces()),
		Counters: map[string]int64{}, Notes: append([]string{}, status.GetNotes()...),
		Waiting: status.GetWaiting(), LastError: systemError(status.GetLastError()),
		Failure: status.GetFailure(), FailedAttempt: status.GetFailedAttempt(),
		WorkersLost: status.GetWorkersLost(), Declined: status.GetDeclined(),
	}
	if n := len(job.AfterAll); n > 0 {
		job.After = job.AfterAll[n-1]
	}
	if kept := status.GetKept(); kept != nil {
		job.Kept = &Kept{Tasks: kept.GetTasks(), Bytes: kept.GetBytes()}
	}
	for _, stage := range status.Outline() {
		job.Stages = append(job.Stages, NewStage(stage))
	}
	maps.Copy(job.Counters, status.GetCounters())
	return job
}

// NewStage picks what may be shown of a stage.
func NewStage(stage *wire.StageStatus) Stage {
	stats := stage.GetStats()
	return Stage{
		Name: stage.GetName(), Total: stage.GetTotal(), Done: stage.GetDone(), Running: stage.GetRunning(), Attempts: stage.GetAttempts(), Fraction: stage.GetFraction(),
		Reused: stage.GetReused(), Checkpointed: stage.GetCheckpointed(),
		RecordsIn: stats.GetRecordsIn(), BytesIn: stats.GetBytesIn(), RecordsOut: stats.GetRecordsOut(), BytesOut: stats.GetBytesOut(),
		SpilledBytes: stats.GetSpilledBytes(), Round: stage.GetRound().GetNumber(), MaxRounds: stage.GetRound().GetLimit(),
	}
}

func instant(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// elapsedMS is how long a job has run, leaving out its wait for another job.
func elapsedMS(status *wire.JobStatus) int64 {
	switch {
	case status.GetStartedMs() == 0:
		return 0
	case status.GetState().Ended():
		return status.GetEndedMs() - status.GetStartedMs()
	default:
		return status.GetNowMs() - status.GetStartedMs()
	}
}

// JobJSON writes a job as one JSON object.
func JobJSON(w io.Writer, status *wire.JobStatus) error { return JSON(w, NewJob(status)) }

// JSON writes a command's one object, escaping whatever Text would.
func JSON[T any](w io.Writer, object T) error {
	var plain, safe strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(object); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if steersTerminal(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}
