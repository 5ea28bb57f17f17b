package overlay

// simulatedBugs leave a job waiting or waste its work. The simulation finds them
// in seconds, as it doesn't have to sit through the time limits.
var simulatedBugs = []Bug{
	{Name: "stalled-step-not-moved", Checker: "liveness", Test: simulation, Edits: []Edit{{
		File: "coordinator/schedule/backup.go", Old: "const maxRacers = 4", New: "const maxRacers = 1",
	}}},
	{Name: "hung-attempt-awaited", Checker: "liveness", Test: simulation, Edits: []Edit{{
		File: "internal/tasktable/deadline.go", Old: "case a.idle >= stopLimit:", New: "case false:",
	}}},
	{Name: "no-deadline-to-start", Checker: "liveness", Test: simulation, Edits: []Edit{{
		File: "coordinator/dispatch/start.go", Old: "late = true", New: "late = false",
	}}},
	{Name: "oversized-job-waits", Checker: "liveness", Test: simulation, Edits: []Edit{{
		File: "coordinator/schedule/schedule.go", Old: "p.relieveFullDisks()", New: "",
	}}},
	{Name: "timeout-needs-a-runnable-task", Checker: "on-time", Test: simulation, Edits: []Edit{{
		File: "coordinator/schedule/giveup.go", Old: "reason := p.timedOut(job)", New: `
			var reason string
			if job.LiveCount() == 0 {
				reason = p.timedOut(job)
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
	{Name: "plan-outlives-its-input", Checker: "exactly-once", Test: simulation, Edits: []Edit{{
		File: "fsm/void.go", Old: "if !all && some.Len() == 0 {", New: "if !all && some.Len() == 0 || stage.Kind() == wire.StageKind_STAGE_KIND_PLAN {",
	}}},
	{Name: "only-direct-readers-voided", Checker: "exactly-once", Test: simulation, Edits: []Edit{{
		File: "fsm/void.go", Old: "sources := changed[id.Stage(input.GetStage())];", New: "sources := map[id.Stage]TaskSet{from.ID: tasks}[id.Stage(input.GetStage())];",
	}}},
	{Name: "kept-stage-deleted", Checker: "no-rework", Test: simulation, Edits: []Edit{{
		File: "fsm/demand.go", Old: "needs[kept].keep = true", New: "_ = kept",
	}}},
	{Name: "deletion-not-repeated", Checker: "leftovers", Test: simulation, Edits: []Edit{{
		File: "coordinator/dispatch/session.go", Old: "stage.GetDeletedThrough() > 0 {", New: "false {",
	}}},
	{Name: "worker-overcommitted", Checker: "fits", Test: simulation, Edits: []Edit{{
		File: "internal/tasktable/table.go", Old: "t.used.Plus(t.worker.Cost(a.GetNeeds())).Within(capacity)", New: "t.used.Slots < capacity.Slots",
	}}},
	{Name: "one-prerequisite-awaited", Checker: "after", Test: simulation, Edits: []Edit{{
		File: "fsm/submit.go", Old: "for _, name := range job.Spec.GetAfter() {", New: "for _, name := range job.Spec.GetAfter()[max(0, len(job.Spec.GetAfter())-1):] {",
	}}},
}
