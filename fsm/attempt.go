package fsm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/internal/clip"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// MaxSystemErrors is how many system errors in one task fail the job.
	MaxSystemErrors = 30
	// maxAttempts bounds a job's history even when its tasks may fail for ever.
	maxAttempts = 4 * wire.MaxMaps
	// controlAttempts is the limit of user errors for a task that runs none of the job's code.
	controlAttempts = 4
	// keptFailures is how many failed attempts a task remembers, to try elsewhere.
	keptFailures = 4
	// After fullMessages messages a job keeps only the two ends of each further
	// one, unless that one fails the job.
	fullMessages      = 20
	shortMessageBytes = 200
)

func (s *State) assign(assign *wire.Assign) {
	job, worker := s.jobs[id.Job(assign.GetJob())], s.workers[id.Worker(assign.GetWorker())]
	if job == nil || worker == nil {
		return
	}
	stage, task := job.Stage(id.Stage(assign.GetStage())), id.Task(assign.GetTask())
	if stage == nil || !job.open(stage) || stage.Task(task) == nil || stage.readable.Has(task) || !job.canStart(stage, task) {
		return
	}
	if _, declined := job.Declined[assign.GetWorker()]; declined && !assign.GetAskAgain() {
		return
	}
	// Only a backup runs beside another attempt at its task.
	if (len(stage.live[task]) > 0) != assign.GetBackup() {
		return
	}
	if len(job.Attempts) >= maxAttempts && stage.Kind().RunsJobCode() {
		s.fail(job, fmt.Sprintf("it reached the limit of %d attempts in one job", maxAttempts), 0)
		return
	}
	attempt := &wire.Attempt{
		Id:         uint32(len(job.Attempts) + 1),
		Stage:      uint32(stage.ID),
		Kind:       stage.Kind(),
		StageName:  stage.Spec.GetName(),
		Round:      stage.Spec.GetRound().GetNumber(),
		Task:       assign.GetTask(),
		Worker:     worker.Info.GetId(),
		Number:     stage.Task(task).Started,
		Backup:     assign.GetBackup(),
		AssignedMs: s.nowMS,
	}
	job.Attempts = append(job.Attempts, attempt)
	s.track(job, attempt)
	s.effects.Assigned = append(s.effects.Assigned, Change{job, attempt})
}

// track adds a live attempt to the indexes, and end takes it out.
func (s *State) track(job *Job, attempt *wire.Attempt) {
	stage, task := job.StageOf(attempt), id.Task(attempt.Task)
	job.live[id.Attempt(attempt.Id)], stage.live[task] = attempt, append(stage.live[task], attempt)
	stage.reindex(task)
	change := Change{job, attempt}
	s.workers[id.Worker(attempt.Worker)].add(change)
}

func (s *State) end(job *Job, attempt *wire.Attempt, outcome wire.Outcome) {
	attempt.Outcome, attempt.EndedMs = outcome, s.nowMS
	stage, task := job.StageOf(attempt), id.Task(attempt.Task)
	if stage.live[task] = slices.DeleteFunc(stage.live[task], func(other *wire.Attempt) bool { return other == attempt }); len(stage.live[task]) == 0 {
		delete(stage.live, task)
	}
	delete(job.live, id.Attempt(attempt.Id))
	stage.reindex(task)
	change := Change{job, attempt}
	s.workers[id.Worker(attempt.Worker)].remove(change)
	s.effects.Ended = append(s.effects.Ended, change)
}

func (s *State) stopAttempts(job *Job, chosen func(*wire.Attempt) bool) (stopped int) {
	for _, attempt := range job.sortedLive() {
		if chosen(attempt) {
			s.end(job, attempt, wire.Outcome_OUTCOME_STOPPED)
			stopped++
		}
	}
	return stopped
}

func (s *State) stopAll(job *Job) { s.stopAttempts(job, func(*wire.Attempt) bool { return true }) }

// Live returns the attempt if it exists and has no outcome yet.
func (s *State) Live(ref Ref) (Change, bool) {
	job := s.jobs[ref.Job]
	if job == nil {
		return Change{}, false
	}
	attempt := job.Attempt(ref.Attempt)
	return Change{job, attempt}, attempt != nil && attempt.Outcome == wire.Outcome_OUTCOME_UNSPECIFIED
}

func (s *State) start(start *wire.Start) {
	if live, ok := s.Live(Ref{id.Job(start.GetJob()), id.Attempt(start.GetAttempt())}); ok {
		s.markStarted(live.Job, live.Attempt, start.GetAgoMs())
	}
}

func (s *State) markStarted(job *Job, attempt *wire.Attempt, agoMS int64) {
	if attempt.StartedMs == 0 {
		attempt.StartedMs = max(s.nowMS-agoMS, attempt.AssignedMs, 1)
		job.TaskOf(attempt).Started++
		job.StageOf(attempt).Attempts++
	}
}

func (s *State) finish(result *wire.Result) {
	live, ok := s.Live(Ref{id.Job(result.GetJob()), id.Attempt(result.GetAttempt())})
	if !ok {
		return
	}
	job, attempt, outcome := live.Job, live.Attempt, result.GetOutcome()
	if (outcome < wire.Outcome_OUTCOME_SUCCEEDED || outcome > wire.Outcome_OUTCOME_RETURNED) && outcome != wire.Outcome_OUTCOME_NO_CHECKPOINT {
		outcome = wire.Outcome_OUTCOME_SYSTEM_ERROR
	}
	if outcome != wire.Outcome_OUTCOME_RETURNED && outcome != wire.Outcome_OUTCOME_DECLINED {
		s.markStarted(job, attempt, result.GetRanMs())
	}
	attempt.Message = job.keepMessage(result.GetMessage())
	s.end(job, attempt, outcome)
	if attempt.StartedMs != 0 {
		// The worker's own timing leaves out any wait for a leader.
		attempt.EndedMs = attempt.StartedMs + result.GetRanMs()
	}
	// A worker that ran the attempt no longer declines the job. In format 1 it did so for good.
	if attempt.StartedMs != 0 && s.format >= 2 {
		delete(job.Declined, attempt.Worker)
	}
	switch outcome {
	case wire.Outcome_OUTCOME_SUCCEEDED:
		s.win(job, attempt, result)
	case wire.Outcome_OUTCOME_USER_ERROR:
		s.countUserError(job, attempt, result.GetMessage())
	case wire.Outcome_OUTCOME_FATAL:
		s.fail(job, result.GetMessage(), id.Attempt(attempt.Id))
	case wire.Outcome_OUTCOME_SYSTEM_ERROR:
		if job.LastError = attempt.Id; result.GetTimedOut() {
			job.TaskOf(attempt).Timeouts++
		}
		rememberFailure(job, attempt)
		s.countSystemError(job, attempt, result.GetMessage())
	case wire.Outcome_OUTCOME_DECLINED:
		if job.Declined == nil {
			job.Declined = map[string]string{}
		}
		job.Declined[attempt.Worker] = result.GetMessage()
	case wire.Outcome_OUTCOME_FETCH_FAILED:
		job.StageOf(attempt).setTryCheckpoint(id.Task(attempt.Task), false)
		s.fetchFailed(job, attempt, result)
	case wire.Outcome_OUTCOME_NO_CHECKPOINT:
		job.StageOf(attempt).setTryCheckpoint(id.Task(attempt.Task), false)
		job.uncount(attempt)
	}
	if job.FailedAttempt == attempt.Id {
		attempt.Message = result.GetMessage()
	}
	job.endedBytes += detailBytes(attempt)
}

func (j *Job) keepMessage(message string) string {
	if message == "" {
		return ""
	}
	if j.Messages++; j.Messages > fullMessages && len(message) > shortMessageBytes {
		return clip.Middle(message, shortMessageBytes+len("…"))
	}
	return message
}

func rememberFailure(job *Job, attempt *wire.Attempt) {
	task := job.TaskOf(attempt)
	task.Failed = append(task.Failed[max(0, len(task.Failed)-keptFailures+1):], attempt.Id)
}

func (s *State) countUserError(job *Job, attempt *wire.Attempt, message string) {
	rememberFailure(job, attempt)
	task := job.TaskOf(attempt)
	task.UserErrors++
	if limit := job.Limits(job.StageOf(attempt)).UserErrors; limit > 0 && task.UserErrors >= limit {
		s.fail(job, fmt.Sprintf("%s\n(%s failed %s)", message, attempt.TaskName(), times(task.UserErrors)), id.Attempt(attempt.Id))
	}
}

func (s *State) countSystemError(job *Job, attempt *wire.Attempt, message string) {
	task := job.TaskOf(attempt)
	if task.SystemErrors++; task.SystemErrors >= MaxSystemErrors {
		message = cmp.Or(message, attempt.Outcome.Word())
		s.fail(job, fmt.Sprintf("%s\n(the cluster failed %s %s)", message, attempt.TaskName(), times(task.SystemErrors)), id.Attempt(attempt.Id))
	}
}

func times(n uint32) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}
