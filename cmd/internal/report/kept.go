package report

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/internal/kept"
)

// KeptList is the work that is kept for one output, newest first.
type KeptList struct {
	Output    string    `json:"output"`
	Runs      []KeptRun `json:"runs"`
	Discarded bool      `json:"discarded"`
	// Others are the outputs in the same folder that have kept work too.
	Others []string `json:"others"`
}

// KeptRun is the work that one job has kept.
type KeptRun struct {
	Job string `json:"job"`
	// Unfinished means that the job is running, or that nothing has cleaned up since it died.
	Unfinished bool      `json:"unfinished"`
	Tasks      int       `json:"tasks"`
	Bytes      int64     `json:"bytes"`
	Updated    time.Time `json:"updated"`
	Folder     string    `json:"folder"`
}

// NewKeptList returns an empty list.
func NewKeptList(output string, discarded bool) KeptList {
	return KeptList{Output: output, Discarded: discarded, Runs: []KeptRun{}, Others: []string{}}
}

// Add lists one job's work, without its folder's secret name.
func (l *KeptList) Add(work *kept.Work) {
	l.Runs = append(l.Runs, KeptRun{string(work.Job()), work.Unfinished, work.Tasks, work.Bytes, work.Updated.UTC(), work.Wrapper()})
}

// AddOther notes that another output has kept work.
func (l *KeptList) AddOther(output string) {
	if !slices.Contains(l.Others, output) {
		l.Others = append(l.Others, output)
	}
}

// Print writes the list for a terminal.
func (l KeptList) Print(w io.Writer) {
	rows, total := [][]string{{"JOB", "STATE", "TASKS", "SIZE", "SAVED"}}, int64(0)
	for _, run := range l.Runs {
		state := "ended"
		if run.Unfinished {
			state = "running or killed"
		}
		rows = append(rows, []string{run.Job, state, humanize.Comma(int64(run.Tasks)), words.Bytes(run.Bytes), humanize.Time(run.Updated)})
		total += run.Bytes
	}
	switch {
	case len(l.Runs) == 0:
		fmt.Fprintf(w, "No work is kept for %s.\n", Line(l.Output))
	case l.Discarded:
		fmt.Fprintf(w, "Discarded the work of %s (%s) for %s.\n", words.Count(len(l.Runs), "run"), words.Bytes(total), Line(l.Output))
	default:
		table(w, rows)
	}
	for _, other := range l.Others {
		fmt.Fprintf(w, "Work is kept for %s too.\n", Line(other))
	}
}
