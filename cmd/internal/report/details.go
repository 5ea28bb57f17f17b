package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/raftmr/raftmr/cmd/internal/diagnose"
	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Details is all that is worth knowing about one job.
type Details struct {
	Job
	Findings      []diagnose.Finding `json:"findings"`
	LeaderChanges []LeaderChange     `json:"leader_changes"`
	Resume        *Resume            `json:"resume,omitempty"`
	Attempts      []Attempt          `json:"attempts,omitempty"`

	status *wire.JobStatus
}

// LeaderChange is an election during a job's life.
type LeaderChange struct {
	Leader id.Node   `json:"leader"`
	Term   uint64    `json:"term"`
	At     time.Time `json:"at"`
}

// NewDetails describes a job without its attempts.
func NewDetails(status *wire.JobStatus, changes []*wire.LeaderChange, findings []diagnose.Finding) Details {
	d := Details{Job: NewJob(status), Findings: append([]diagnose.Finding{}, findings...), LeaderChanges: []LeaderChange{}, Resume: newResume(status), status: status}
	for _, change := range changes {
		d.LeaderChanges = append(d.LeaderChanges, LeaderChange{id.Node(change.GetLeader()), change.GetTerm(), instant(change.GetAtMs())})
	}
	return d
}

// ListAttempts adds attempts to the details.
func (d *Details) ListAttempts(attempts []*wire.Attempt) {
	for _, attempt := range attempts {
		d.Attempts = append(d.Attempts, NewAttempt(attempt, d.status.GetNowMs()))
	}
}

// Print writes the details for people.
func (d Details) Print(w io.Writer, flags ClusterFlags) {
	var s sheet
	status, spec := d.status, d.status.GetSpec()
	s.headline(status)
	s.add("Submitted", d.Submitted.Local().Format("2006-01-02 15:04:05 MST"))
	s.add("Program", Line(spec.GetProgram()))
	if d.Priority != 0 {
		s.add("Priority", fmt.Sprint(d.Priority))
	}
	s.input(status)
	s.add("Output", Line(spec.GetOutput()))
	s.work(status, columnsOf(w))
	s.counters(status)
	s.notes(status)
	for _, change := range d.LeaderChanges {
		s.add("Leader", fmt.Sprintf("%s took over in term %d, %s after the job was submitted",
			Line(string(change.Leader)), change.Term, words.Duration(change.At.Sub(d.Submitted))))
	}
	for _, worker := range slices.Sorted(maps.Keys(status.GetDeclined())) {
		s.add("Declined", Line(worker+": "+status.GetDeclined()[worker]))
	}
	if d.Waiting != "" {
		s.section("What holds it up", d.Waiting)
	}
	if d.LastError != "" {
		s.section("Its latest system error", d.LastError)
	}
	if status.GetFailure() != "" {
		s.section("Why it failed", status.GetFailure())
		if status.GetFailedAttempt() != 0 {
			s.indent(LogsHint(id.Job(d.ID)))
		}
	}
	s.resume(d.Resume, columnsOf(w)-2)
	for i, finding := range d.Findings {
		if s.WriteString("\n"); i == 0 {
			s.WriteString("What cost time\n")
		}
		s.indent(explain(finding, columnsOf(w)-2))
		if finding.Attempt != 0 {
			s.indent(fmt.Sprintf("  `raftmr job logs %s --attempt %d` shows its log.", d.ID, finding.Attempt))
		}
	}
	if len(d.Attempts) > 0 {
		s.WriteString("\n")
		attemptTable(&s, d.Attempts)
	}
	_, _ = io.WriteString(w, flags.Complete(s.String()))
}

func (s *sheet) input(status *wire.JobStatus) {
	var lines []string
	for _, input := range status.GetSpec().GetInputs() {
		lines = append(lines, Line(input))
	}
	if plan := status.GetPlan(); plan != nil {
		lines = append(lines, words.Count(plan.GetInputFiles(), "file")+", "+words.Bytes(plan.GetInputBytes()))
	}
	s.add("Input", lines...)
}

func (s *sheet) section(title, text string) {
	s.WriteString("\n" + title + "\n")
	s.indent(text)
}

func (s *sheet) indent(text string) {
	for line := range strings.SplitSeq(strings.TrimRight(Text(text), "\n"), "\n") {
		s.WriteString("  " + line + "\n")
	}
}
