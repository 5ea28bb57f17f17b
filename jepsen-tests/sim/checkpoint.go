package sim

import "github.com/raftmr/raftmr/internal/wire"

// fingerprint names a task's checkpoint. Read is a hash of the digests that the task reads.
type fingerprint struct {
	stage, task uint32
	read        uint64
}

// checkpoint holds the salt that a task drew, from which its output follows. Unless
// it is stored, it is only a record of that output's digest.
type checkpoint struct {
	salt   uint64
	stored bool
}

func (e *execution) fingerprint(read uint64) fingerprint {
	return fingerprint{e.attempt.GetStageNumber(), e.attempt.GetTask(), read}
}

// readDigests returns the hash that fetch would, but needs no output to be there. It
// returns no result while it has to wait for a leader.
func (e *execution) readDigests() (read uint64, result *wire.Result) {
	logged := e.worker.ask(e.job)
	if logged == nil {
		return 0, nil
	}
	for _, input := range e.attempt.GetReads() {
		list, ok := listWinners(logged, &wire.ListWinnersRequest{Read: input, DigestsOnly: true})
		if !ok || list.version < input.GetVersion() {
			return 0, &wire.Result{Outcome: wire.Outcome_OUTCOME_FETCH_FAILED}
		}
		for _, source := range list.attempts {
			read = mixRead(read, source.GetDigest(), input.GetFirstPartition(), input.GetPartitions())
		}
	}
	return read, success()
}

// findCheckpoint makes up what an earlier run has left, for a job that resumes.
func (e *execution) findCheckpoint(read uint64) (found checkpoint, ok bool) {
	w := e.worker.world
	found, ok = e.job.checkpoints[e.fingerprint(read)]
	if !ok && e.job.resumes && !e.attempt.GetAgain() && w.rng.IntN(4) > 0 {
		found, ok = checkpoint{salt: e.drawSalt(), stored: w.rng.IntN(2) == 0}, true
	}
	damaged := !w.gentle && w.unlucky(10)
	return found, ok && !damaged && (found.stored || !e.attempt.GetAgain() && !e.stage().GetPublishes())
}

// saveCheckpoint stores the output of every task of some stages, and of some tasks of others.
func (e *execution) saveCheckpoint(read, salt uint64) *wire.Checkpoint {
	stored := e.job.costly && (e.attempt.GetStageNumber()%3 == 0 || e.worker.world.rng.IntN(2) == 0)
	e.job.checkpoints[e.fingerprint(read)] = checkpoint{salt, stored}
	return &wire.Checkpoint{Stored: stored}
}
