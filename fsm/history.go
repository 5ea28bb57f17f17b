package fsm

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// KeptJobs is how many finished jobs the history holds.
	KeptJobs = 1000
	// The newest finished jobs keep their attempts, up to keptAttemptBytes in
	// all, and their counters and notes, up to keptSummaryBytes. The job that
	// finished last keeps everything.
	keptAttemptBytes = 16 << 20
	keptSummaryBytes = 16 << 20
	// keptStages is how many stage records every job keeps. Any others count as
	// part of its summary.
	keptStages = 8

	// These are about what a record takes in memory, less its text and stats. A
	// snapshot needs under half as much.
	taskBytes      = 96
	attemptBytes   = 192
	counterBytes   = 48
	stageBytes     = 1024
	partitionBytes = 8
)

// Bytes estimates the size of the parts of a job's record that grow.
func (j *Job) Bytes() int { return j.attemptBytes() + j.summaryBytes }

func (j *Job) attemptBytes() int {
	return j.taskCount*taskBytes + len(j.Attempts)*attemptBytes + j.endedBytes + j.sizedPartitions*partitionBytes
}

// detailBytes is the size of an ended attempt's message and stats.
func detailBytes(attempt *wire.Attempt) int { return len(attempt.Message) + len(attempt.EncodedStats) }

// measureSummary must follow a change to the job's stages, its notes or the
// names of its counters.
func (j *Job) measureSummary() {
	j.summaryBytes = max(0, len(j.Stages)-keptStages) * stageBytes
	for name := range j.Counters {
		j.summaryBytes += len(name) + counterBytes
	}
	for _, note := range slices.Concat(j.Notes, j.Plan.GetNotes()) {
		j.summaryBytes += len(note)
	}
	for _, reason := range j.Declined {
		j.summaryBytes += len(reason)
	}
}

// retire moves a job into the history, and trims the history.
func (s *State) retire(job *Job) {
	s.stopAll(job)
	job.Phase = wire.Phase_PHASE_DONE
	s.effects.Retired = append(s.effects.Retired, job.ID())
	for _, stage := range job.Stages {
		stage.PooledCounters = nil
	}
	job.measureSummary()
	s.live = without(s.live, job)
	s.retired = append(s.retired, job)
	if len(s.retired) > KeptJobs {
		oldest := s.retired[0]
		s.retired, s.all = without(s.retired, oldest), without(s.all, oldest)
		delete(s.jobs, oldest.ID())
	}
	attempts, summaries := job.attemptBytes(), job.summaryBytes
	for _, old := range slices.Backward(s.retired[:len(s.retired)-1]) {
		if attempts += old.attemptBytes(); attempts > keptAttemptBytes {
			old.dropAttempts()
		}
		if summaries += old.summaryBytes; summaries > keptSummaryBytes && old.summaryBytes > 0 {
			old.dropSummary()
		}
	}
}

func (j *Job) dropAttempts() {
	j.Attempts, j.taskCount, j.endedBytes, j.sizedPartitions = nil, 0, 0, 0
	for _, stage := range j.Stages {
		for _, output := range stage.Outputs {
			output.ExcessBytes = nil
		}
		stage.Tasks = nil
		*stage = Stage{StageRecord: stage.StageRecord, ID: stage.ID}
	}
}

func (j *Job) dropSummary() {
	j.Counters, j.Notes, j.Declined, j.summaryBytes = nil, nil, nil, 0
	if len(j.Stages) > keptStages {
		j.dropAttempts()
		j.condenseStages()
	}
	// Readers share a plan without a lock, so it is replaced and not changed.
	if j.Plan = proto.CloneOf(j.Plan); j.Plan != nil {
		j.Plan.Notes = nil
	}
}

// condenseStages reduces a job's stages to keptStages records with the same
// totals. One is its first plan's, and each loop becomes one. If that is not
// enough, the last stages are added up, and loops only after all the others.
func (j *Job) condenseStages() {
	status := &wire.JobStatus{State: j.State, Phase: j.Phase}
	for _, stage := range j.ComputeStages() {
		status.Stages = append(status.Stages, stage.Status())
	}
	outline := status.Outline()
	if room := keptStages - 1; len(outline) > room {
		var others []*wire.StageStatus
		for _, loops := range []bool{false, true} {
			for i := len(outline) - 1; i >= 0 && len(outline) >= room; i-- {
				if (outline[i].Round != nil) == loops {
					others = append(others, outline[i])
					outline = slices.Delete(outline, i, i+1)
				}
			}
		}
		sum := wire.Sum(others)
		sum.Name = fmt.Sprintf("%d other stages", len(others))
		outline = append(outline, sum)
	}
	records := []*wire.StageRecord{j.Stages[0].StageRecord}
	for _, s := range outline {
		spec := &wire.StageSpec{Kind: wire.StageKind_STAGE_KIND_COMPUTE, Name: s.Name, Tasks: s.Total, ReadsFiles: s.ReadsFiles, Round: s.Round}
		if s.ReadsStages {
			spec.Inputs = []*wire.StageInput{{}}
		}
		records = append(records, &wire.StageRecord{Spec: spec, Done: s.Done, Attempts: s.Attempts, Stats: s.Stats, Completed: s.Completed, Reused: s.Reused, Checkpointed: s.Checkpointed})
	}
	j.Stages, j.JobRecord.Stages = nil, records
	for _, record := range records {
		j.indexStage(record)
	}
}

func without(jobs []*Job, job *Job) []*Job {
	return slices.DeleteFunc(jobs, func(other *Job) bool { return other == job })
}
