package report

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// These are shown in place of an empty list.
const (
	NoJobs    = "No jobs yet. Start one with `raftmr run`."
	NoWorkers = "No workers. Start one with `raftmr worker`."
)

// ClusterFlags are the flags that a command needs to reach the user's cluster,
// as a shell would take them. They are empty if it needs none.
type ClusterFlags string

// NewClusterFlags takes flags and their values as separate words.
func NewClusterFlags(words ...string) ClusterFlags { return ClusterFlags(shellLine(words...)) }

// suggestion matches a command that a message suggests, and that calls a cluster.
var suggestion = regexp.MustCompile("`raftmr (job|status|ui|worker|run)\\b[^`\n]*`")

// Complete adds the flags to the commands that a message suggests, so that they
// can be pasted. Most messages come from code that doesn't know the flags.
func (f ClusterFlags) Complete(message string) string {
	return suggestion.ReplaceAllStringFunc(message, func(command string) string {
		if f == "" || strings.Contains(command, " --cluster") {
			return command
		}
		return strings.TrimSuffix(command, "`") + " " + string(f) + "`"
	})
}

// shellLine quotes words for a shell. Control characters become escapes, so the
// line is safe for a terminal too.
func shellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		// Only a NUL can't be quoted, and no real argument has one.
		quoted[i], _ = syntax.Quote(strings.ReplaceAll(word, "\x00", ""), syntax.LangBash)
	}
	return strings.Join(quoted, " ")
}
