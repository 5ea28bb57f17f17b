package overlay

// resumingBugs reuse work that no longer holds, or fail to reuse or remove it.
// They need no fault besides what the clients that resume do themselves.
var resumingBugs = []Bug{
	{Name: "edited-input-reused", Checker: "oracle", Resuming: true, Edits: []Edit{{
		File: "internal/input/reader.go", Old: "fingerprint.Of(segment, s.files[i].Identity())", New: "fingerprint.Of(segment)",
	}}},
	{Name: "input-digests-ignored", Checker: "oracle", Resuming: true, Edits: []Edit{{
		File: "worker/internal/job/fingerprint.go", Old: "segments, t.InputDigests)", New: "segments)",
	}}},
	{Name: "checkpoint-not-verified", Checker: "oracle", Resuming: true, Edits: []Edit{{
		File: "internal/checkpoint/checkpoint.go", Old: " || sum.value() != file.Checksum", New: "",
	}}},
	{Name: "redo-ignored", Checker: "oracle", Resuming: true, Edits: []Edit{{
		File: "internal/kept/choose.go", Old: "min(newest.limitOn(work), choice.Limit)", New: "newest.limitOn(work)",
	}, {
		File: "client/resume.go", Old: "reuse.Redo = s.Redo", New: "",
	}}},
	{Name: "new-parameters-unnoticed", Checker: "oracle", Resuming: true, Edits: []Edit{{
		File: "internal/manifest/identity.go", Old: "m.Zone, o.Params,", New: "m.Zone,",
	}}},
	{Name: "old-output-taken-for-new", Checker: "oracle", Resuming: true, Edits: []Edit{{
		File: "internal/manifest/identity.go", Old: "file.Within, file.Identity())", New: "file.Within)",
	}}},
	{Name: "kept-work-not-read", Checker: "reuse", Resuming: true, Edits: []Edit{{
		File: "worker/internal/job/fingerprint.go", Old: "stage < earlier.Stages", New: "stage < earlier.Stages && false",
	}}},
	{Name: "kept-work-outlives-success", Checker: "leftovers", Resuming: true, Edits: []Edit{{
		File: "internal/kept/choose.go", Old: "folders = append(folders, work.Staging)", New: "_ = work",
	}}},
}
