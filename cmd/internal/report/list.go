package report

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/wire"
)

// stepWidth bounds the name of a stage in the list.
const stepWidth = 24

// JobList is a cluster's jobs, newest first, without counters or notes.
type JobList struct {
	Jobs []Job `json:"jobs"`
}

// NewJobList picks what may be shown of each job.
func NewJobList(jobs []*wire.JobStatus) JobList {
	list := JobList{Jobs: []Job{}}
	for _, job := range jobs {
		list.Jobs = append(list.Jobs, NewJob(job))
	}
	return list
}

// Jobs writes a table of jobs. TASKS counts those of all a job's stages, and NOW
// is where a running job has got to.
func Jobs(w io.Writer, jobs []*wire.JobStatus) {
	rows := [][]string{{"ID", "STATE", "TASKS", "NOW", "TIME", "SUBMITTED", "NAME"}}
	for _, job := range jobs {
		tasks, now, elapsed := "-", "-", "-"
		all := wire.Sum(job.GetStages())
		if all.GetTotal() > 0 {
			tasks = fmt.Sprintf("%d/%d", all.GetDone(), all.GetTotal())
		}
		if stage := job.CurrentStage(); stage.GetRound() != nil {
			// The tasks of a loop's later rounds may not have been planned yet.
			tasks, now = fmt.Sprintf("%d done", all.GetDone()), rounds(stage)
		} else if job.GetState() == wire.JobState_JOB_STATE_RUNNING {
			now = clipMiddle(job.Step(), stepWidth)
		}
		if job.GetStartedMs() != 0 {
			elapsed = words.Millis(elapsedMS(job))
		}
		rows = append(rows, []string{
			job.GetSpec().GetId(), job.GetState().Word(), tasks, now, elapsed,
			humanize.RelTime(instant(job.GetSubmittedMs()), instant(job.GetNowMs()), "ago", "ahead"), words.Clip(job.GetSpec().GetName(), nameWidth),
		})
	}
	table(w, rows)
}
