package overlay

import "slices"

// Bug is a fault planted on purpose, to show that a checker can fail.
type Bug struct {
	Name string
	// Checker is the one that must catch it.
	Checker string
	Edits   []Edit
	// Faults bring it out in a real cluster. A bug whose window is too narrow
	// for chance names a Test that stages it: the arguments of `go test`.
	Faults, Test []string
	// Lasting names a fault that is in force throughout the round.
	Lasting string
	// Shipped plants it in the shipped build, with the real time limits.
	Shipped bool
	// Resuming means that it takes clients who resume their jobs.
	Resuming bool
}

// Build returns all the edits of the build of raftmr that has the bug.
func (b Bug) Build() []Edit {
	if b.Shipped {
		return b.Edits
	}
	return slices.Concat(Probes, b.Edits)
}

var (
	leaderKills = []string{"kill the leader"}
	leaderCuts  = []string{"cut the leader off from its followers"}
	lostOutput  = []string{"corrupt map output"}
	outputPower = []string{"cut the power to committed output"}
	simulation  = []string{"./jepsen-tests/sim", "-run=MillionSteps", "-worlds=300"}
)

// Bugs are planted one at a time.
var Bugs = slices.Concat(clusterBugs, resumingBugs, simulatedBugs)

var clusterBugs = []Bug{
	{Name: "assignment-before-commit", Checker: "durable", Faults: leaderCuts, Edits: []Edit{{
		File: "coordinator/dispatch/dispatch.go", Old: "\treturn batch\n", New: `
			now, _ := state.Snapshot()
			guess, _ := fsm.Restore(now)
			effects, _ := guess.Apply(0, proto.CloneOf(batch.Entry))
			d.order(state, fsm.Effects{Assigned: effects.Assigned})
			return batch
		`,
	}}},
	{Name: "no-deduplication", Checker: "linearizable", Faults: []string{"lose the leader's replies"}, Edits: []Edit{{
		File: "fsm/submit.go", Old: "known != nil {", New: "known != nil && known.State.Ended() {",
	}}},
	{Name: "unconfirmed-read", Checker: "linearizable", Faults: leaderCuts, Edits: []Edit{{
		File: "coordinator/jobs.go", Old: "l.term.Verify(ctx) != nil", New: "false",
	}}},
	{Name: "stale-attempt-accepted", Checker: "exactly-once", Test: simulation, Edits: []Edit{{
		File: "fsm/void.go", Old: "return job.StageOf(attempt) == stage && stale(attempt)", New: "return false",
	}}},
	{Name: "no-digest-check", Checker: "exactly-once", Faults: lostOutput, Edits: []Edit{{
		File: "fsm/winner.go", Old: "!bytes.Equal(previous.Digest, winner.Digest)", New: "bytes.Equal(nil, winner.Digest)",
	}}},
	{Name: "no-shuffle-checksum", Checker: "oracle", Faults: lostOutput, Edits: []Edit{{
		File: "internal/shuffle/block.go", Old: "crc32.ChecksumIEEE(payload) != le.Uint32(header[4:])", New: "false",
	}}},
	{Name: "rerun-counted-twice", Checker: "oracle", Faults: lostOutput, Edits: []Edit{{
		File: "fsm/winner.go", Old: "j.addToTotals(previous, -1)", New: "",
	}}},
	{Name: "heartbeat-guard-removed", Checker: "replicas", Test: []string{"./store", "-run=DeposedLeaderCannotAppend/^guarded"}, Edits: []Edit{{
		File: "store/transport.go", Old: "!t.node.config.guarded(guardHeartbeats)", New: "true",
	}}},
	{Name: "snapshot-lacks-a-field", Checker: "replicas", Faults: []string{"leave a follower behind a snapshot"}, Edits: []Edit{{
		File: "fsm/snapshot.go", Old: "snapshot.GetLeaderChanges()", New: "nil",
	}}},
	{Name: "restore-forgets-workers", Checker: "crashes", Faults: leaderKills, Edits: []Edit{{
		File: "fsm/snapshot.go", Old: "s.join(info)", New: "_ = info",
	}}},
	{Name: "new-leader-forgets-maps", Checker: "one-winner", Faults: leaderKills, Edits: []Edit{{
		File: "fsm/state.go", Old: "\tcluster := id.Cluster(lead.GetCluster())\n", New: `
			cluster := id.Cluster(lead.GetCluster())
			for _, job := range s.live {
				if job.Phase == wire.Phase_PHASE_RUNNING && !job.Stages[1].Completed {
					job.setWinner(job.Stages[1], 0, nil)
				}
			}
		`,
	}}},
	{Name: "new-leader-restarts-tasks", Checker: "no-rework", Faults: leaderKills, Shipped: true, Edits: []Edit{{
		File: "fsm/state.go", Old: "\tcluster := id.Cluster(lead.GetCluster())\n", New: `
			cluster := id.Cluster(lead.GetCluster())
			for _, job := range s.live {
				s.stopAttempts(job, func(*wire.Attempt) bool { return true })
			}
		`,
	}}},
	{Name: "lost-order-not-resent", Checker: "liveness", Test: simulation, Edits: []Edit{{
		File: "coordinator/dispatch/session.go", Old: "s.attempts[live.Ref()] == nil {", New: "false {",
	}}},
	{Name: "commit-never-retried", Checker: "outcome", Faults: []string{"crash in commit: decided"}, Edits: []Edit{{
		File: "fsm/worker.go", Old: "affected[job] = true\n\t\ts.end(job, attempt, wire.Outcome_OUTCOME_WORKER_LOST)\n", New: `
			s.end(job, attempt, wire.Outcome_OUTCOME_WORKER_LOST)
			if attempt.Kind == wire.StageKind_STAGE_KIND_COMMIT {
				s.fail(job, "its worker was lost", 0)
				continue
			}
		`,
	}}},
	{Name: "output-moved-file-by-file", Checker: "atomic", Faults: []string{"crash in commit: published"}, Edits: []Edit{{
		File: "internal/commit/local_commit.go", Old: `renameErr := os.Rename(l.inDecision(assembledName), l.Output)`, New: `
			assembled := l.inDecision(assembledName)
			parts, _ := os.ReadDir(assembled)
			_ = os.Mkdir(l.Output, 0o700)
			for _, part := range parts {
				_ = os.Rename(filepath.Join(assembled, part.Name()), filepath.Join(l.Output, part.Name()))
				step("renamed")
			}
			renameErr := os.Remove(assembled)
		`,
	}}},
	{Name: "finished-job-not-forgotten", Checker: "leftovers", Faults: []string{"kill a follower"}, Edits: []Edit{{
		File: "coordinator/dispatch/dispatch.go", Old: "s.forget(job)", New: "_, _ = s, job",
	}}},
	{Name: "shortened-log-votes", Checker: "durable", Faults: []string{"damage the log that decides an election"}, Edits: []Edit{{
		File: "store/state.go", Old: "mark.checkRollback(file.Meta); err != nil", New: "mark.checkRollback(file.Meta); false",
	}}},
	{Name: "bad-page-panics", Checker: "crashes", Faults: []string{"damage a page of a log"}, Edits: []Edit{{
		File: "store/internal/boltfile/boltfile.go", Old: "args ...any) error {", New: "args ...any) error {\n\tdefer panic(format)",
	}}},
	{Name: "elections-duel", Checker: "elections", Faults: []string{"freeze the leader on slow links"}, Shipped: true, Edits: []Edit{
		{File: "store/replica.go", Old: "r.peers.slowestRoundTrip()", New: "0"},
		{File: "store/election.go", Old: "!e.campaigned.IsZero() {", New: "false {"},
	}},
	{Name: "hung-step-has-no-deadline", Checker: "bounded", Lasting: "keep a worker hung in assembling a commit", Edits: []Edit{{
		File: "internal/tasktable/deadline.go", Old: "activity.Advanced {", New: `activity.Advanced || a.step != "" {`,
	}}},
	{Name: "full-scratch-fails-no-job", Checker: "bounded", Lasting: "run a job that overflows every worker's scratch", Edits: []Edit{{
		File: "coordinator/schedule/exhausted.go", Old: "len(scratchBytes) == 0 {", New: "true {",
	}}},
	{Name: "freeze-voids-map-output", Checker: "no-rework", Faults: []string{"freeze a worker briefly during the shuffle"}, Shipped: true, Edits: []Edit{
		{File: "worker/worker.go", Old: "PeerPatience, 15*time.Second", New: "PeerPatience, 5*time.Second"},
		{File: "internal/shuffle/transfer/feed.go", Old: "case errors.Is(err, errForgotten):", New: "case errors.Is(err, errForgotten), d.wasted >= d.fetcher.patience:"},
	}},
	{Name: "children-outlive-task", Checker: "leftovers", Edits: []Edit{{
		File: "worker/internal/process/supervisor/system_linux.go", Old: "PR_SET_CHILD_SUBREAPER, 1", New: "PR_SET_CHILD_SUBREAPER, 0",
	}}},
	{Name: "only-last-after-kept", Checker: "after", Edits: []Edit{{
		File: "client/derive.go", Old: "slices.Clone(s.After)", New: "slices.Clone(s.After[max(0, len(s.After)-1):])",
	}}},
	{Name: "timeout-enforced-late", Checker: "on-time", Edits: []Edit{{
		File: "coordinator/schedule/giveup.go", Old: "<= limitMS {", New: "<= limitMS+3000 {",
	}}},
	{Name: "deleted-folder-refused", Checker: "crashes", Faults: []string{"delete a running worker's data folder"}, Edits: []Edit{
		{File: "worker/internal/datadir/datadir.go", Old: "!d.lock.Locked() ||", New: "true ||"},
		{File: "worker/internal/datadir/datadir.go", Old: "!ownNames[name].MatchString(e.Name())", New: "true"},
	}},
	{Name: "log-not-synced", Checker: "durable", Faults: []string{"cut every coordinator's power"}, Shipped: true, Edits: []Edit{{
		File: "store/log.go", Old: "\tl := &logDB{db: db}\n", New: "\tl := &logDB{db: db}\n\tdb.NoSync, db.NoGrowSync = true, true\n",
	}, {
		File: "store/mark.go", Old: "m.file.Sync()", New: "error(nil)",
	}}},
	{Name: "part-not-synced", Checker: "oracle", Faults: outputPower, Edits: []Edit{{
		File: "internal/commit/local_attempt.go", Old: "syncs.Go(f.Sync)", New: "_ = f",
	}}},
	{Name: "rename-not-synced", Checker: "atomic", Faults: outputPower, Edits: []Edit{{
		File: "internal/commit/local_commit.go", Old: "\treturn staging.SyncAll(l.ParentsToSync())", New: "\treturn nil",
	}}},
}
