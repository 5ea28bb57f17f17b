package workload

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/raftmr/raftmr/internal/id"
)

// Kind is what a job computes; see jepsen-tests/job.
type Kind string

// The kinds of job. Sort is the built-in one.
const (
	Gather  Kind = "gather"
	Scatter Kind = "scatter"
	Copy    Kind = "copy"
	Doomed  Kind = "doomed"
	Sort    Kind = "sort"
)

var kinds = []Kind{Gather, Gather, Gather, Gather, Scatter, Scatter, Scatter, Scatter, Scatter, Copy, Sort, Doomed}

// Job is one job, as its client meant it and saw it.
type Job struct {
	// Name is unique, and finds a job whose client never learned its id.
	Name     string
	Kind     Kind
	Input    *Input `json:"-"`
	Output   string
	Reducers int
	Pace     time.Duration
	// Seat is 0, or 1 for the second of two jobs that want one output.
	Seat int
	// Unwanted jobs get cancelled, and Detached ones are awaited through the API.
	Unwanted, Detached bool

	// ID is set once the submission is acknowledged.
	ID id.Job
	// Killed, Exit and Stderr say how its client ended.
	Killed bool
	Exit   int
	Stderr string
	// MissedOutput means that success was reported before the output was there.
	MissedOutput bool
}

// Input is a folder of small files.
type Input struct {
	Dir   string
	Files int
	// Lines are in the order of the input, and no two are alike.
	Lines []string
}

// NewInput writes files that each make one map task.
func NewInput(dir string, files int, rng *rand.Rand) (*Input, error) {
	input := &Input{Dir: dir, Files: files}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	for file := range files {
		var text strings.Builder
		for text.Len() < 900 {
			line := fmt.Sprintf("%d %s.%d", rng.IntN(20), filepath.Base(dir), len(input.Lines))
			input.Lines = append(input.Lines, line)
			fmt.Fprintln(&text, line)
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%03d.txt", file)), []byte(text.String()), 0o600); err != nil {
			return nil, err
		}
	}
	return input, nil
}

func (w *Workload) newJob(rng *rand.Rand, output string, seat int) *Job {
	job := &Job{
		Name: fmt.Sprintf("%s-%d", output, seat), Output: filepath.Join(w.Outputs(), output), Seat: seat,
		Kind: kinds[rng.IntN(len(kinds))], Input: w.inputs[rng.IntN(len(w.inputs))],
		Reducers: 1 + rng.IntN(5), Pace: time.Duration(10+rng.IntN(90)) * time.Millisecond,
		Unwanted: rng.IntN(8) == 0, Detached: rng.IntN(3) == 0,
	}
	if job.Kind == Copy {
		job.Reducers = 0
	}
	return job
}

// Arguments is the job's command line, given the paths of the built
// jepsen-tests/job and of its journal.
func (j *Job) Arguments(program, journal string) []string {
	// A killed task process counts as the job's own failure.
	attempts := "0"
	if j.Kind == Doomed {
		attempts = "2"
	}
	if j.Kind == Sort {
		program = string(Sort)
	}
	return []string{
		"run", program, "--json", "--name", j.Name, "--input", j.Input.Dir, "--output", j.Output, "--split-size", "1KiB", "--memory", "16MiB",
		"--reducers", fmt.Sprint(j.Reducers), "--max-attempts", attempts, fmt.Sprintf("--detach=%t", j.Detached),
		"--param", "kind=" + string(j.Kind), "--param", "pace=" + j.Pace.String(), "--param", "journal=" + journal,
	}
}
