package job

import (
	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/plan"
	"github.com/raftmr/raftmr/internal/staging"
)

// A task's fingerprint covers the job's settings, what its stage does, and the identity
// of its input. It leaves out the ids of the job and the attempt, which differ in every
// run. It leaves out the job's code too, except in a cache: the client has already
// chosen the earlier jobs whose code will do.

// place is where one checkpoint may be.
type place struct {
	store *checkpoint.Store
	key   checkpoint.Key
	// cached means that the store is that of --cache.
	cached bool
}

// fingerprint hashes what the task does, but not its number. The task's inputs must have been found.
func (t *task) fingerprint() fingerprint.Sum {
	stage := t.Stage
	if stage.Identity != nil {
		stage.Step = nil
	}
	// A stage's name has line numbers, and its inputs count through their digests.
	stage.Name, stage.Round, stage.Inputs, stage.JoinedSplits, stage.Rejects = "", plan.Round{}, nil, 0, ""
	stage.Steps, stage.Redone = nil, false
	var splits []int
	if stage.Positional {
		splits = t.Splits
	} else if stage.ReadsFiles {
		stage.Tasks = 0
	}
	var segments []fingerprint.Sum
	if t.split != nil {
		segments = t.split.Identities()
	}
	return fingerprint.Of(t.job.saver.settings, stage, splits, segments, t.InputDigests)
}

// places returns where the task's checkpoint is saved, and all the places where it may be found.
func (t *task) places() (saved, sought []place) {
	sum := t.fingerprint()
	anywhere := sum
	if t.Stage.Positional {
		anywhere = fingerprint.Of(sum, t.Index)
	}
	return t.placesOf(fingerprint.Of(sum, t.Index), anywhere)
}

// placesOf is like places, for results with the given fingerprints. That for a cache
// leaves out the task's number, which changes as files come and go.
func (t *task) placesOf(inJob, inCache fingerprint.Sum) (saved, sought []place) {
	s, reuse, stage := t.job.saver, t.staged.Manifest.Reuse, t.stageNumber()
	if reuse.Cache != "" && t.Stage.ReadsFiles {
		cache := place{s.cache, checkpoint.Key{Stage: stage, Fingerprint: fingerprint.Of(inCache, s.code)}, true}
		if saved = append(saved, cache); stage < reuse.CacheStages && !t.Stage.Redone {
			sought = append(sought, cache)
		}
	}
	own := place{store: s.own, key: checkpoint.Key{Stage: stage, Fingerprint: inJob}}
	saved, sought = append(saved, own), append(sought, own)
	for _, earlier := range reuse.Earlier {
		if stage < earlier.Stages && !t.Stage.Redone {
			sought = append(sought, place{store: earlierStore(earlier), key: own.key})
		}
	}
	return saved, sought
}

func earlierStore(earlier manifest.Earlier) *checkpoint.Store {
	return checkpoint.ForJob(staging.Area{Staging: earlier.Staging}, manifest.Encryption{})
}

// stageNumber is checkpoint.Planning for a planning task.
func (t *task) stageNumber() int {
	if !t.attempt.assignment.GetKind().TakesSlot() {
		return checkpoint.Planning
	}
	return int(t.attempt.assignment.GetStageNumber())
}
