package overlay

// simulatedBugs leave a job waiting or waste its work. The simulation finds them
// in seconds, as it doesn't have to sit through the time limits.
var simulatedBugs = []Bug{
	{Name: "stalled-step-not-moved", Checker: "liveness", Test: simulation, Edits: []Edit{{
		File: "coordinator/schedule/backup.go", Old: "const maxRivals = 4", New: "const maxRivals = 1",
	}}},
	{Name: "hung-attempt-awaited", Checker: "liveness", Test: simulation, Edits: []Edit{{
		File: "internal/tasktable/deadline.go", Old: "case a.still >= stopLimit:", New: "case false:",
	}}},
	{Name: "no-deadline-to-start", Checker: "liveness", Test: simulation, Edits: []Edit{{
		File: "coordinator/dispatch/start.go", Old: "late = true", New: "late = false",
	}}},
	{Name: "oversized-job-waits", Checker: "liveness", Test: simulation, Edits: []Edit{{
		File: "coordinator/schedule/schedule.go", Old: "r.relieveFullDisks()", New: "",
	}}},
	{Name: "timeout-needs-a-runnable-task", Checker: "on-time", Test: simulation, Edits: []Edit{{
		File: "coordinator/schedule/giveup.go", Old: "reason := r.timedOut(c)", New: `
			var reason string
			if c.runnable {
				reason = r.timedOut(c)
			}
		`,
	}}},
	{Name: "hopeless-job-retried", Checker: "liveness", Test: simulation, Edits: []Edit{{
		File: "coordinator/schedule/blame.go", Old: "if failure.GetPersistent() {", New: "if false {",
	}}},
	{Name: "blame-without-evidence", Checker: "bounded-rework", Test: simulation, Edits: []Edit{{
		File: "coordinator/schedule/reach.go", Old: "involved[f.host] < max(2, involved[f.reader])", New: "involved == nil",
	}, {
		File: "coordinator/schedule/reach.go", Old: "cmp.Compare(involved[a.host], involved[b.host])", New: "0",
	}}},
	{Name: "one-prerequisite-awaited", Checker: "after", Test: simulation, Edits: []Edit{{
		File: "fsm/submit.go", Old: "for _, name := range job.Spec.GetAfter() {", New: "for _, name := range job.Spec.GetAfter()[max(0, len(job.Spec.GetAfter())-1):] {",
	}}},
}
