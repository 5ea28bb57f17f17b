// Package pipelines lists the jobs of several stages that a round's clients
// submit. An entry in [All] is enough to have one built, run and checked.
package pipelines

import (
	"time"

	"github.com/raftmr/raftmr/jepsen-tests/graphjob/oracle"
)

// Pipeline is a program, its parameters and its oracle. Its input is lines of
// "KEY VALUE", where the key is a number below 20 and no two values are alike.
type Pipeline struct {
	// Name is unique, and is the job's kind in a round's history.
	Name string
	// Package is the program's main package, from the module's root.
	Package string
	// Random means that a task gives other output each time that it runs.
	Random bool
	// RevisedStage is the first stage whose results depend on Size.Revision, if any does.
	RevisedStage string
	// Params returns the values of --param.
	Params func(Size) map[string]string
	// Check returns an error unless the files, by their paths in the output, and
	// the counters are those of a sequential run on the lines. If only the counters
	// are wrong, the error matches [oracle.ErrCounters].
	Check func(size Size, lines []string, files map[string]string, counters map[string]int64) error
}

// Size is drawn anew for each job. A pipeline may ignore it.
type Size struct {
	// Tasks is the number of tasks in a stage that reads a shuffle.
	Tasks int
	// Pace is how long each task should take, so that faults find it running.
	Pace time.Duration
	// Revision grows when a user changes the parameters of a job that is to be resumed.
	Revision int
}

// All are equally likely to be submitted.
var All = []Pipeline{
	graphJob("diamond", oracle.Settings{Shape: oracle.Diamond}),
	graphJob("random-diamond", oracle.Settings{Shape: oracle.Diamond, Random: true}),
	// These loops take about four rounds, so that some end between two worker faults.
	graphJob("loop", oracle.Settings{Shape: oracle.Loop, PassedPercent: 10}),
	graphJob("random-loop", oracle.Settings{Shape: oracle.Loop, PassedPercent: 10, Random: true}),
	flowJob("flow", false),
	flowJob("random-flow", true),
}

func graphJob(name string, settings oracle.Settings) Pipeline {
	sized := func(size Size) oracle.Settings {
		s := settings
		s.Tasks, s.Pace, s.PassedPercent = size.Tasks, size.Pace, s.PassedPercent+int64(size.Revision)
		return s
	}
	return Pipeline{
		Name: name, Package: "./jepsen-tests/graphjob", Random: settings.Random,
		RevisedStage: map[oracle.Shape]string{oracle.Loop: "round"}[settings.Shape],
		Params:       func(size Size) map[string]string { return sized(size).Params() },
		Check: func(size Size, lines []string, files map[string]string, counters map[string]int64) error {
			return oracle.Check(sized(size), lines, files, counters)
		},
	}
}
