package diagnose

import (
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	mib                   = 1 << 20
	mapStage, reduceStage = 0, 1

	succeeded = wire.Outcome_OUTCOME_SUCCEEDED
	stopped   = wire.Outcome_OUTCOME_STOPPED
)

// story builds the history of a job with two stages, whose workers have one slot each.
type story struct {
	job      *wire.JobStatus
	attempts []*wire.Attempt
	// shuffle and partitions are what the maps wrote.
	shuffle    *wire.OutputSize
	partitions []int64
	// busyUntil is when each worker's last attempt ends.
	busyUntil map[string]int64
}

func newStory() *story {
	shuffle := &wire.OutputSize{}
	edge := &wire.StageEdge{Input: &wire.StageInput{Kind: wire.InputKind_INPUT_KIND_SHUFFLE, Stage: mapStage}, Size: shuffle}
	return &story{shuffle: shuffle, busyUntil: map[string]int64{}, job: &wire.JobStatus{
		Spec: &wire.JobSpec{Id: "abc"}, State: wire.JobState_JOB_STATE_SUCCEEDED, StartedMs: 1, Plan: &wire.PlanSummary{},
		Stages: []*wire.StageStatus{
			{Id: mapStage, Name: "map", ReadsFiles: true, Completed: true},
			{Id: reduceStage, Name: "reduce", ReadsStages: true, Stats: &wire.Stats{}, Inputs: []*wire.StageEdge{edge}},
		},
	}}
}

func (s *story) findings() []Finding {
	return Job(s.job, &wire.AttemptList{Attempts: s.attempts, Partitions: map[uint32]*wire.PartitionSizes{reduceStage: {Bytes: s.partitions}}})
}

func (s *story) pipeline() {
	read, join := s.job.Stages[mapStage], s.job.Stages[reduceStage]
	read.Name, join.Name, join.Round = "Read a.go:1", "Join a.go:2", &wire.Round{Loop: "Iterate", Number: 7, Limit: 9}
}

func (s *story) command(words ...string) { s.job.Spec.Command = &wire.CommandLine{Words: words} }

func (s *story) cantSplit() { s.job.Plan.Notes = []string{input.UnsplitNote + "big.gz"} }

func (s *story) add(stage, task uint32, worker string, outcome wire.Outcome, ms, bytes int64) *wire.Attempt {
	start := max(1, s.busyUntil[worker])
	attempt := &wire.Attempt{
		Id: uint32(len(s.attempts) + 1), Stage: stage, Kind: wire.StageKind_STAGE_KIND_COMPUTE, StageName: s.job.Stages[stage].GetName(), Task: task, Worker: worker, Outcome: outcome,
		StartedMs: start, EndedMs: start + ms,
	}
	attempt.SetStats(&wire.Stats{BytesIn: bytes})
	if stage == mapStage {
		attempt.Digest = []byte("digest")
	}
	s.attempts, s.busyUntil[worker], s.job.EndedMs = append(s.attempts, attempt), start+ms, max(s.job.EndedMs, start+ms)
	return attempt
}

// maps and reduces add n finished tasks, and return the last one's attempt.
func (s *story) maps(n int, worker string, ms, bytes int64) (last *wire.Attempt) {
	for range n {
		last = s.add(mapStage, s.job.Stages[mapStage].Total, worker, succeeded, ms, bytes)
		s.job.Stages[mapStage].Total++
	}
	return last
}

func (s *story) reduces(n int, ms, bytes int64) (last *wire.Attempt) {
	for range n {
		last = s.add(reduceStage, s.job.Stages[reduceStage].Total, "w1", succeeded, ms, bytes)
		s.job.Stages[reduceStage].Total++
		s.partitions = append(s.partitions, bytes)
	}
	return last
}

// skewed adds three small partitions and one of 100 MiB, whose largest key has so many MiB.
func (s *story) skewed(keyMiB int64) *wire.Attempt {
	s.reduces(3, 100, 2*mib)
	return hot(s.reduces(1, 9000, 100*mib), "the\x1b", keyMiB*mib)
}

// spill has every reducer spill so many bytes.
func (s *story) spill(bytes int64) {
	for _, attempt := range s.attempts {
		change(attempt, func(stats *wire.Stats) { stats.SpilledBytes = bytes })
		s.job.Stages[reduceStage].Stats.SpilledBytes += bytes
	}
}

// outrun adds a map that ran on w2 until its backup on w1 had done it.
func (s *story) outrun(firstMS, backupMS int64) {
	s.add(mapStage, s.job.Stages[mapStage].Total, "w2", stopped, firstMS, 0)
	s.maps(1, "w1", backupMS, mib).Backup = true
}

func change(attempt *wire.Attempt, f func(*wire.Stats)) *wire.Attempt {
	stats := attempt.GetStats()
	f(stats)
	attempt.SetStats(stats)
	return attempt
}

func hot(attempt *wire.Attempt, key string, bytes int64) *wire.Attempt {
	return change(attempt, func(stats *wire.Stats) { stats.HotKey, stats.HotKeyBytes = []byte(key), bytes })
}

func restore(attempts ...*wire.Attempt) {
	for _, attempt := range attempts {
		attempt.Checkpoint = &wire.Checkpoint{Restored: true}
	}
}
