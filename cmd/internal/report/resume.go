package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/wire"
)

// Masked stands, in a recorded command line, for a value that may be secret.
const Masked = "…"

// IsMasked reports whether a word of a command line has Masked for its value.
func IsMasked(word string) bool { return strings.HasSuffix(word, "="+Masked) }

// Kept is the finished work that a failed or cancelled job has left for --resume.
type Kept struct {
	Tasks uint32 `json:"tasks"`
	Bytes int64  `json:"bytes"`
}

// Resume says how to go on with a job that failed or was cancelled.
type Resume struct {
	// Advice is to be read before Command.
	Advice string `json:"advice"`
	// Command is empty if the job's command line is not on record.
	Command string `json:"command,omitempty"`
	// Discard is the command that removes the kept work, if there is any.
	Discard string `json:"discard,omitempty"`
}

// newResume returns nil if there is nothing to resume, or no known way to do it.
func newResume(status *wire.JobStatus) *Resume {
	command, kept := status.GetSpec().GetCommand(), status.GetKept()
	if state := status.GetState(); !state.Ended() || state == wire.JobState_JOB_STATE_SUCCEEDED || command == nil && kept == nil {
		return nil
	}
	var resume Resume
	var advice []string
	switch {
	case kept != nil:
		advice = append(advice, fmt.Sprintf("When it ended, the job kept the work of %s (%s).", words.Count(kept.GetTasks(), "task"), words.Bytes(kept.GetBytes())))
		if kept.GetTasks() < wire.Sum(status.GetStages()).GetDone() && len(status.GetStages()) > 2 {
			advice = append(advice, "Earlier tasks whose output is no longer needed won't run again either.")
		}
		resume.Discard = shellLine("raftmr", "kept", status.GetSpec().GetOutput(), "--discard")
	case status.GetState() == wire.JobState_JOB_STATE_FAILED && status.GetStartedMs() == 0 && len(status.GetSpec().GetAfter()) > 0:
		advice = append(advice, "The job never started. First resume the job that it waited for, and then give that job's new id to `--after` below.")
	case status.GetPhase() == wire.Phase_PHASE_DONE:
		advice = append(advice, "The job kept no finished work, so it will start from the beginning.")
	}
	if command == nil {
		advice = append(advice, "Submit it again as before, with `--resume`.")
	} else {
		resume.Command = resumingLine(command)
	}
	if slices.ContainsFunc(command.GetWords(), IsMasked) {
		advice = append(advice, "The values shown as "+Masked+" may be secret, so they were not recorded. Fill them in.")
	}
	if kept != nil {
		advice = append(advice, "If you have changed the code or a parameter, add `--redo STAGE` to name the first stage that must run again.")
	}
	resume.Advice = strings.Join(advice, " ")
	return &resume
}

func resumingLine(command *wire.CommandLine) string {
	return shellLine("cd", command.GetDir()) + " && " + shellLine(WithFlags(command.GetWords(), "--resume")...)
}

// WithFlags adds flags to the end of a command line, but before any "--", after
// which they would be taken for arguments.
func WithFlags(line []string, flags ...string) []string {
	at := slices.Index(line, "--")
	if at < 0 {
		at = len(line)
	}
	return slices.Concat(line[:at], flags, line[at:])
}

func (s *sheet) resume(resume *Resume, width int) {
	if resume == nil {
		return
	}
	s.section("To resume it", wrap(resume.Advice, width, ""))
	if resume.Command != "" {
		s.indent("  " + resume.Command)
	}
	if resume.Discard != "" {
		s.indent("To discard the kept work instead:\n  " + resume.Discard)
	}
}

// KeptAdvice returns the lines that end the error of a job which has kept work, for w. They
// start with a line break. There are none if it has kept nothing.
func KeptAdvice(w io.Writer, status *wire.JobStatus) string {
	if status.GetKept() == nil {
		return ""
	}
	var s sheet
	s.resume(newResume(status), columnsOf(w)-2)
	return "\n" + strings.TrimRight(s.String(), "\n")
}
