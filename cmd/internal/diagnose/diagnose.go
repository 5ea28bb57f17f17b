// Package diagnose says in plain words what cost a job its time, and what
// would help.
//
// It reads only what the log recorded, and is silent about anything too small
// to be worth a user's attention, or that the evidence doesn't single out: a
// wrong finding costs more than none. Findings quote users' text unescaped.
package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Kind names a cause of slowness, for scripts.
type Kind string

// The causes that Job looks for.
const (
	Skew         Kind = "skew"
	Unsplit      Kind = "unsplit-file"
	OneReducer   Kind = "one-reducer"
	SlowWorker   Kind = "slow-worker"
	SlowTask     Kind = "slow-task"
	Spilling     Kind = "spilling"
	Retries      Kind = "retries"
	Faults       Kind = "faults"
	LostWork     Kind = "lost-work"
	Inconsistent Kind = "nondeterministic-map"
)

// Finding is one thing that cost time.
type Finding struct {
	Kind    Kind   `json:"kind"`
	Problem string `json:"problem"`
	Advice  string `json:"advice"`
	// Attempt, unless 0, is one whose log shows the cause.
	Attempt id.Attempt `json:"attempt,omitempty"`
	// Stage is the id of the stage that the finding is about, if it is about just one.
	Stage uint32 `json:"-"`
}

func found(kind Kind, problem, advice string) []Finding {
	return []Finding{{Kind: kind, Problem: problem, Advice: advice}}
}

const (
	// notableMS and notableBytes are the least time and data worth a finding.
	notableMS    = 3000
	notableBytes = 8 << 20
	// A task or worker stands out if its size or time is outlier times that of the others.
	outlier = 3
)

// history is what the checks read.
type history struct {
	job      *wire.JobStatus
	attempts []*wire.Attempt
}

// stageHistory is what the checks of one stage read.
type stageHistory struct {
	history
	stage *wire.StageStatus
	// winners holds each finished task's latest success, in the order of the tasks.
	// It leaves out results that came from checkpoints, which cost no time.
	winners []*wire.Attempt
	// own holds all the stage's attempts.
	own []*wire.Attempt
	// partitions has the bytes that were written for each task. It is nil until
	// all of them have been.
	partitions []int64
}

// Job returns the findings for a job, running or ended, from all its attempts. It
// gives each kind of finding at most once.
func Job(job *wire.JobStatus, list *wire.AttemptList) []Finding {
	h := history{job, list.GetAttempts()}
	stages := h.byStage(list.GetPartitions())
	firstOf := func(checks ...func(stageHistory) []Finding) []Finding {
		for _, check := range checks {
			for _, stage := range stages {
				if findings := check(stage); findings != nil {
					findings[0].Stage = stage.stage.GetId()
					return findings
				}
			}
		}
		return nil
	}
	return slices.Concat(firstOf(stageHistory.skew), firstOf(stageHistory.unsplit), firstOf(stageHistory.oneReducer),
		firstOf(stageHistory.slowWorker, stageHistory.outrun, stageHistory.slowTask),
		firstOf(stageHistory.spilling), h.retries(), h.systemErrors(), h.lostWork(), h.inconsistent())
}

func (h history) byStage(partitions map[uint32]*wire.PartitionSizes) (stages []stageHistory) {
	attempts, completed := map[uint32][]*wire.Attempt{}, map[uint32]bool{}
	for _, attempt := range h.attempts {
		attempts[attempt.GetStage()] = append(attempts[attempt.GetStage()], attempt)
	}
	for _, stage := range h.job.GetStages() {
		own := attempts[stage.GetId()]
		s := stageHistory{history: h, stage: stage, own: own, winners: winners(own)}
		if !slices.ContainsFunc(stage.GetInputs(), func(edge *wire.StageEdge) bool { return !completed[edge.GetInput().GetStage()] }) {
			s.partitions = partitions[stage.GetId()].GetBytes()
		}
		stages, completed[stage.GetId()] = append(stages, s), stage.GetCompleted()
	}
	return stages
}

// taskName names one of the stage's tasks, to start a sentence.
func (h stageHistory) taskName(task uint32) string {
	if h.job.IsSimple() {
		return fmt.Sprintf("%s%s %d", strings.ToUpper(h.stage.GetName()[:1]), h.stage.GetName()[1:], task)
	}
	return fmt.Sprintf("Task %d of %s", task, h.stageName())
}

// stageName names a pipeline's stage, as in "the stage Join main.go:25 in round 7".
func (h stageHistory) stageName() string {
	if round := h.stage.GetRound(); round != nil {
		return fmt.Sprintf("the stage %s in round %d", h.stage.GetName(), round.GetNumber())
	}
	return "the stage " + h.stage.GetName()
}

// taskOf identifies an attempt's task within its job.
func taskOf(attempt *wire.Attempt) [2]uint32 { return [2]uint32{attempt.GetStage(), attempt.GetTask()} }

// winners returns the latest attempt that ran each of a stage's tasks with success.
func winners(attempts []*wire.Attempt) (won []*wire.Attempt) {
	for _, attempt := range slices.Backward(attempts) {
		if attempt.GetOutcome() == wire.Outcome_OUTCOME_SUCCEEDED && !restored(attempt) {
			won = append(won, attempt)
		}
	}
	slices.SortStableFunc(won, func(a, b *wire.Attempt) int { return cmp.Compare(a.GetTask(), b.GetTask()) })
	return slices.CompactFunc(won, func(a, b *wire.Attempt) bool { return a.GetTask() == b.GetTask() })
}

// winner returns nil if the task is not among the stage's winners.
func (h stageHistory) winner(task uint32) *wire.Attempt {
	if i, ok := slices.BinarySearchFunc(h.winners, task, func(a *wire.Attempt, task uint32) int { return cmp.Compare(a.GetTask(), task) }); ok {
		return h.winners[i]
	}
	return nil
}

func restored(attempt *wire.Attempt) bool { return attempt.GetCheckpoint().GetRestored() }

// elapsedMS is how long the job has run.
func (h history) elapsedMS() int64 {
	return cmp.Or(h.job.GetEndedMs(), h.job.GetNowMs()) - h.job.GetStartedMs()
}

func bytesIn(attempt *wire.Attempt) int64 { return attempt.GetStats().GetBytesIn() }

// ranMS is how long an attempt ran, if it has ended.
func ranMS(attempt *wire.Attempt) int64 {
	if attempt.GetStartedMs() == 0 {
		return 0
	}
	return max(0, attempt.GetEndedMs()-attempt.GetStartedMs())
}

func sum(attempts []*wire.Attempt, of func(*wire.Attempt) int64) (total int64) {
	for _, attempt := range attempts {
		total += of(attempt)
	}
	return total
}

// median returns the middle value, or the higher of the middle two. There must be an attempt.
func median[N cmp.Ordered](attempts []*wire.Attempt, of func(*wire.Attempt) N) N {
	values := make([]N, len(attempts))
	for i, attempt := range attempts {
		values[i] = of(attempt)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// largest returns the attempt that read most, and the mean of the others.
func largest(attempts []*wire.Attempt) (top *wire.Attempt, othersBytes int64) {
	if len(attempts) == 0 {
		return nil, 0
	}
	most, total := int64(-1), int64(0)
	for _, attempt := range attempts {
		bytes := bytesIn(attempt)
		if total += bytes; bytes > most {
			top, most = attempt, bytes
		}
	}
	return top, (total - most) / int64(max(1, len(attempts)-1))
}
