package workload

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/jepsen-tests/journal"
	"github.com/raftmr/raftmr/jepsen-tests/pipelines"
)

// Kind is what a job computes: one of these constants, or the name of a pipeline.
type Kind string

// The kinds of job. Sort is the built-in one, Command runs shell commands, and
// jepsen-tests/job describes the rest.
const (
	Gather    Kind = "gather"
	Scatter   Kind = "scatter"
	Copy      Kind = "copy"
	Doomed    Kind = "doomed"
	Slow      Kind = "slow"
	Oversized Kind = "oversized"
	Sort      Kind = "sort"
	Command   Kind = "command"
)

var kinds = []Kind{Gather, Gather, Gather, Gather, Scatter, Scatter, Scatter, Scatter, Scatter, Copy, Sort, Doomed, Slow, Command, Command}

// simpleJob is the package of the jobs with one map and one reduce.
const simpleJob = "./jepsen-tests/job"

// Packages lists the programs that the clients submit, from the module's root.
func Packages() []string {
	packages := []string{simpleJob}
	for _, pipeline := range pipelines.All {
		packages = append(packages, pipeline.Package)
	}
	slices.Sort(packages)
	return slices.Compact(packages)
}

// Job is one job, as its client meant it and saw it.
type Job struct {
	// Name is unique, and finds a job whose client never learned its id.
	Name   string
	Kind   Kind
	Input  *Input `json:"-"`
	Output string
	// Pipeline is nil unless the job is one.
	Pipeline *pipelines.Pipeline `json:"-"`
	Reducers int
	Pace     time.Duration
	// Contender is 0, or 1 for the second of two jobs that want one output.
	Contender int
	// Run counts from 1 in a [Series], and is 0 for any other job. Revision counts
	// the changes that the series has made to its parameters.
	Run, Revision int
	flags         []string
	// Unwanted jobs get cancelled, and Detached ones are awaited through the API.
	Unwanted, Detached bool
	// Timeout is its --timeout, or 0. After names the jobs in its --after.
	Timeout  time.Duration
	After    []string
	afterIDs []id.Job

	// ID is set once the submission is acknowledged.
	ID id.Job
	// Killed, Exit and Stderr say how its client ended.
	Killed bool
	Exit   int
	Stderr string
	stdout *bytes.Buffer
	// MissedOutput means that success was reported before the output was there.
	MissedOutput bool
}

// Size is the size of a pipeline. It has many stages, so its tasks are shorter.
func (j *Job) Size() pipelines.Size {
	return pipelines.Size{Tasks: j.Reducers, Pace: j.Pace / 3, Revision: j.Revision}
}

// Separator is what the reducers of a Gather or Scatter job put between values.
func (j *Job) Separator() string { return strings.Repeat(",", 1+j.Revision) }

// OnS3 reports whether the job's output is on S3.
func (j *Job) OnS3() bool {
	_, onS3 := S3Key(j.Output)
	return onS3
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
		lines := randomLines(fmt.Sprint(filepath.Base(dir), file), rng)
		input.Lines = append(input.Lines, lines...)
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%03d.txt", file)), []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	return input, nil
}

// randomLines returns nearly a split's worth of lines, whose values start with the prefix.
func randomLines(prefix string, rng *rand.Rand) (lines []string) {
	for size := 0; size < 900; size += len(lines[len(lines)-1]) + 1 {
		lines = append(lines, fmt.Sprintf("%d %s.%d", rng.IntN(20), prefix, len(lines)))
	}
	return lines
}

func (w *Workload) newJob(rng *rand.Rand, output string, contender int) *Job {
	job := &Job{
		Name: fmt.Sprintf("%s-%d", filepath.Base(output), contender), Output: output, Contender: contender,
		Kind: kinds[rng.IntN(len(kinds))], Input: w.inputs[rng.IntN(len(w.inputs))],
		Reducers: 1 + rng.IntN(5), Pace: time.Duration(10+rng.IntN(90)) * time.Millisecond,
		Unwanted: rng.IntN(8) == 0, Detached: rng.IntN(3) == 0,
	}
	if rng.IntN(3) == 0 {
		job.Pipeline = &pipelines.All[rng.IntN(len(pipelines.All))]
		job.Kind = Kind(job.Pipeline.Name)
	}
	if job.Kind == Copy {
		job.Reducers = 0
	}
	// Some limits fall while an ordinary job is still at work, in any of its states.
	if job.Kind == Slow || rng.IntN(8) == 0 {
		job.Timeout = time.Duration(200+rng.IntN(1300)) * time.Millisecond
	}
	// How many draws recentJob makes depends on timing, so it gets a source of its own.
	waits, picks := rng.IntN(6) == 0, rand.New(rand.NewPCG(rng.Uint64(), 0))
	for range 1 + picks.IntN(3) {
		if earlier := w.recentJob(picks); waits && earlier != nil {
			job.After, job.afterIDs = append(job.After, earlier.Name), append(job.afterIDs, earlier.ID)
		}
	}
	return job
}

// slowJobTime is far longer than any job's --timeout.
const slowJobTime = 12 * time.Second

// The commands of a Command job. Its mapper leaves children behind, in a session
// and in a process group of their own. They end by themselves, but only long
// after the round's checkers have looked for them.
const (
	mapper = `setsid sleep 300 <&- >&- 2>&- & timeout 300 sleep 300 <&- >&- 2>&- &
		echo reporter:counter:tasks,map,1 >&2; sleep "$PACE"; tr ' ' '\t'`
	reducer = `echo reporter:counter:tasks,reduce,1 >&2; echo reducing >&2; sleep "$PACE"; cat`
)

// arguments is the job's command line.
func (w *Workload) arguments(j *Job) []string {
	args := []string{"run", w.config.Programs[simpleJob]}
	// A killed task process counts as the job's own failure, so most jobs have no limit.
	attempts, splitSize := "0", "1KiB"
	switch j.Kind {
	case Sort:
		args = []string{"run", "sort"}
	case Command:
		args = []string{"run", "--mapper", mapper, "--reducer", reducer, "--env", fmt.Sprint("PACE=", j.Pace.Seconds())}
	case Slow:
		// It does end by itself, because a wrong clock can put its --timeout off for a year.
		args = append(args, "--param", "until="+time.Now().Add(slowJobTime).Format(time.RFC3339))
	case Doomed:
		attempts = "2"
	case Oversized:
		splitSize = "128" // Each map's output fits a disk, and only their sum does not.
	}
	if j.Pipeline == nil {
		args = append(args, "--reducers", fmt.Sprint(j.Reducers), "--param", "kind="+string(j.Kind), "--param", "pace="+j.Pace.String(), "--param", "separator="+j.Separator())
	} else {
		args = []string{"run", w.config.Programs[j.Pipeline.Package]}
		for name, value := range j.Pipeline.Params(j.Size()) {
			args = append(args, "--param", name+"="+value)
		}
	}
	args = append(args,
		"--json", "--name", j.Name, "--input", j.Input.Dir, "--output", j.Output, "--split-size", splitSize, "--memory", "16MiB",
		"--max-attempts", attempts, fmt.Sprintf("--detach=%t", j.Detached), "--env", w.rig.Marker())
	// The journal is compared with the cluster's log, which lacks a series' runs without a cluster.
	if args = append(args, j.flags...); j.Run == 0 {
		args = append(args, "--param", journal.Param+"="+w.Journal())
	}
	if j.Timeout > 0 {
		args = append(args, "--timeout", j.Timeout.String())
	}
	if w.config.TaskTimeout > 0 {
		args = append(args, "--task-timeout", w.config.TaskTimeout.String())
	}
	for _, earlier := range j.afterIDs {
		args = append(args, "--after", string(earlier))
	}
	return args
}
