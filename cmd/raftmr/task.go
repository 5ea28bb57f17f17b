package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/jobs"
	"github.com/raftmr/raftmr/mr/jobs/command"
)

// taskCommand is how a worker runs a built-in job: `raftmr task NAME`.
const taskCommand = "task"

func taskArguments() ([]string, error) {
	if runtime.GOOS == "linux" {
		// This stays the running release after an upgrade has replaced the file.
		return []string{"/proc/self/exe", taskCommand}, nil
	}
	self, err := os.Executable()
	return []string{self, taskCommand}, err
}

func runTask(name string) {
	job, ok := jobs.Lookup(name)
	if name == command.Name {
		job, ok = command.Job("."), true
	}
	if !ok {
		fmt.Fprintf(os.Stderr, "this worker's raftmr has no built-in job %q; upgrade it\n", name)
		os.Exit(exitUsage)
	}
	mr.Main(job)
}
