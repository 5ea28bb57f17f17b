// Raftmr runs MapReduce jobs on one machine, or on a cluster whose coordinators
// replicate their state with Raft.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/raftmr/raftmr/client"
	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/internal/access"
)

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	// Go's own status after a panic or a fatal error is 2, which would pass for
	// exitUsage, and supervisors don't restart after that. This ends with SIGABRT.
	debug.SetTraceback("crash")
	os.Exit(execute(os.Args[1:]))
}

func execute(args []string) int {
	a := &app{args: args, stdout: os.Stdout, stderr: os.Stderr, progress: report.NewProgress(os.Stderr)}
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return 0
	}
	a.printErrorAsJSON(err, args)
	fmt.Fprintf(a.stderr, "raftmr: %s\n", a.hintFlags().Complete(report.Text(err.Error())))
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status
	}
	if isUsage(err) || !a.parsed {
		fmt.Fprintf(a.stderr, "See `%s --help`.\n", command.CommandPath())
		return exitUsage
	}
	return exitFailed
}

// usageError is a mistake in the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func isUsage(err error) bool {
	return errors.As(err, new(usageError)) || errors.As(err, new(*client.UsageError)) || errors.As(err, new(access.AddressError))
}

// exitError carries its own exit status, for a command that exits as another program would.
type exitError struct {
	error
	status int
}
