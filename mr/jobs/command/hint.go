package command

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

var grepCommand = regexp.MustCompile(`\b([efz]?grep|rg)\b`)

var otherLanguage = regexp.MustCompile(`\.(py|pl|rb|js|php|R|awk)$`)

// hint says what to do about the failures that surprise people most.
func (a *attempt) hint(status int, seen symptoms) string {
	switch fault := a.scriptFault(); {
	case fault != "":
		return "\n" + fault + ". Mend that, or put its interpreter before it in the command."
	case seen.brokenPipe:
		return "\nPython fails when a later stage stops reading. To end quietly instead, start with: import signal; signal.signal(signal.SIGPIPE, signal.SIG_DFL)"
	case status == 1 && grepCommand.MatchString(a.text) && a.hadoop != nil:
		return "\ngrep exits 1 when nothing matches. To accept that, add: -D stream.non.zero.exit.is.failure=false"
	case status == 1 && grepCommand.MatchString(a.text):
		return "\ngrep exits 1 when nothing matches. To accept that, write: { grep PATTERN || [ $? = 1 ]; }"
	case seen.missingFile && a.hadoop != nil:
		return "\nA command runs in a folder that holds only what -files and -archives ship."
	case seen.missingFile, status == 127 && a.hadoop == nil:
		return "\nA command runs in a folder that holds only what --file ships."
	case status == 128+int(syscall.SIGPIPE) && a.hadoop == nil:
		return "\nSIGPIPE ended a stage, and && or set -e then skipped the rest. Follow a pipeline that stops early with ; instead."
	}
	return ""
}

// scriptFault says why the command, if it is a shipped script, did not reach its interpreter.
func (a *attempt) scriptFault() string {
	if !strings.HasPrefix(a.program.path, a.dir+"/") {
		return ""
	}
	file, err := os.Open(a.program.path)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 256)) // Without it there is only no hint.
	line, _, _ := strings.Cut(string(head), "\n")
	switch name := filepath.Base(a.program.path); {
	case strings.HasPrefix(line, "\ufeff#!"):
		return name + " has a byte-order mark before its #! line"
	case strings.HasPrefix(line, "#!") && strings.HasSuffix(line, "\r"):
		return name + " has CRLF line ends, which break its #! line"
	case !strings.HasPrefix(line, "#!") && otherLanguage.MatchString(name):
		return name + " has no #! line, so sh ran it"
	}
	return ""
}
