package command

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"

	"github.com/raftmr/raftmr/internal/taskproto"
)

var grepCommand = regexp.MustCompile(`\b([efz]?grep|rg)\b`)

// hint returns a line to add to the error of a failed command, if it failed in
// one of the ways that most often surprise people.
func (a *attempt) hint(exit *exec.ExitError, seen symptoms) string {
	status := exit.ExitCode()
	switch hint := a.startHint(); {
	case hint != "":
		return hint
	// A shell reports its program's death by a signal as an exit status.
	case status == 128+int(syscall.SIGKILL) || exit.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL:
		return taskproto.KilledHint
	case seen.brokenPipe:
		return "\nPython fails when the next program in a pipeline stops reading. To end quietly instead, start with: import signal; signal.signal(signal.SIGPIPE, signal.SIG_DFL)"
	case status == 1 && grepCommand.MatchString(a.text) && a.hadoop != nil:
		return "\ngrep exits 1 when nothing matches. To accept that, add: -D stream.non.zero.exit.is.failure=false"
	case status == 1 && grepCommand.MatchString(a.text):
		return "\ngrep exits 1 when nothing matches. To accept that, write: { grep PATTERN || [ $? = 1 ]; }"
	case seen.missingFile && a.task.Options().Each != nil && strings.Contains(a.text, "{}"):
		return "\nThe placeholder for the file is {in}, not {}."
	case seen.missingFile && a.task.Options().WorkDir != "":
		return "\nThe command runs in " + a.dir + "."
	case seen.missingFile && a.hadoop != nil:
		return "\nA command runs in a folder that holds only what -files and -archives ship."
	case status == 127 && a.hadoop == nil:
		return "\nA program must be installed in the worker's PATH, or shipped with --file."
	case seen.missingFile:
		return "\nA command runs in a folder that holds only what --file ships."
	case status == 128+int(syscall.SIGPIPE) && a.hadoop == nil:
		return "\nSIGPIPE ended a program in a pipeline, and && or set -e then skipped the rest. Follow a pipeline that stops early with ; instead."
	}
	return ""
}
