package check

import (
	"fmt"
	"strings"

	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// series checks that resuming led to success, that each success had the output of
// one clean run of the input and parameters as they then were, and that work was reused.
func (r *report) series(s *workload.Series) {
	var story string
	for _, run := range s.Runs {
		for _, change := range run.Changes {
			story += fmt.Sprintf("; before run %d the user %s", run.Run, change)
		}
		if strings.Contains(run.Stderr, "\ngoroutine ") {
			r.add(Crashes, "run %s panicked:\n%s", run.Name, run.Stderr)
		}
		if run.Exit != 0 {
			if run.Run == len(s.Runs) {
				r.add(Outcome, "run %s exited with %d%s:\n%s", run.Name, run.Exit, story, run.Stderr)
			}
			continue
		}
		for _, v := range output(run.Job, run.Files, run.Counters, !run.Skipped) {
			r.add(v.Checker, "%s%s", v.Detail, story)
		}
		// A fault may rightly keep a run from its checkpoints, but none reaches this kind of run.
		if run.Local && !run.OnS3() && !run.Skipped && run.Reused < run.Reusable {
			r.add(Reuse, "run %s reused %d tasks, though the run before it had saved %d and nothing has changed", run.Name, run.Reused, run.Reusable)
		}
	}
}
