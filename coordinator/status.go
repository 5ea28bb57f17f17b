package coordinator

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/coordinator/schedule"
	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// summary is a job's status without the parts that a list leaves out.
func (l *leader) summary(job *fsm.Job) *wire.JobStatus {
	return &wire.JobStatus{
		Spec:          job.GetSpec(),
		State:         job.GetState(),
		Phase:         job.GetPhase(),
		SubmittedMs:   job.GetSubmittedMs(),
		StartedMs:     job.GetStartedMs(),
		EndedMs:       job.GetEndedMs(),
		Failure:       job.GetFailure(),
		FailedAttempt: job.GetFailedAttempt(),
		Plan:          job.GetPlan(),
		Stages:        l.stages(job),
		Epoch:         job.GetEpoch(),
		WorkersLost:   job.GetWorkersLost(),
		Kept:          job.GetKept(),
		Leader:        string(l.name),
		Term:          l.term.Number(),
		NowMs:         l.nowMS(),
	}
}

func (l *leader) status(state *fsm.State, job *fsm.Job) *wire.JobStatus {
	status := l.summary(job)
	status.Counters, status.Declined = maps.Clone(job.GetCounters()), maps.Clone(job.GetDeclined())
	status.Notes = slices.Concat(job.GetPlan().GetNotes(), job.GetNotes())
	if status.Waiting = l.dispatcher.Explain(state, job, status.GetNowMs()); !job.GetState().Ended() {
		status.LastError = job.Attempt(id.Attempt(job.GetLastError()))
	}
	for worker := range state.Workers() {
		// A worker that has not yet reconnected after a change of leader is counted too.
		if s := l.dispatcher.Session(worker.ID()); (s == nil || s.Paused == "") && schedule.Unfit(job, worker.Info) == "" {
			status.Workers++
		}
	}
	return status
}

func (l *leader) stages(job *fsm.Job) (stages []*wire.StageStatus) {
	for _, stage := range job.ComputeStages() {
		status, done := stage.Status(), float64(stage.GetDone())
		if status.Inputs = job.Edges(stage); stage.Active() {
			done += l.countRunning(job, status)
		}
		status.Fraction = min(1, done/float64(max(1, stage.Total())))
		stages = append(stages, status)
	}
	return stages
}

// countRunning counts a stage's running attempts into its status, and returns
// how many tasks' worth of work they have done.
func (l *leader) countRunning(job *fsm.Job, status *wire.StageStatus) (done float64) {
	furthest := map[uint32]float64{}
	for attempt := range job.Live {
		if attempt.GetStage() == status.GetId() && attempt.GetStartedMs() != 0 {
			status.Running++
			furthest[attempt.GetTask()] = max(furthest[attempt.GetTask()], l.progress(job, attempt).GetFraction())
		}
	}
	// A fixed order gives the same sum each time, so an unchanged status is not sent again.
	for _, task := range slices.Sorted(maps.Keys(furthest)) {
		done += furthest[task]
	}
	return done
}

// mostBeforeEnd is the most that a running attempt is said to have done.
const mostBeforeEnd = 0.95

// progress is nil until the attempt's worker has reported some to this leader.
//
// A task reports how much of its input it has read. One that reads it all at once
// may still have all its work to do. So an attempt is also taken to be no further
// than the stage's finished tasks were, on average, after the same time.
func (l *leader) progress(job *fsm.Job, attempt *wire.Attempt) *wire.Progress {
	s := l.dispatcher.Session(id.Worker(attempt.GetWorker()))
	if s == nil {
		return nil
	}
	progress := proto.CloneOf(s.Progress[fsm.Change{Job: job, Attempt: attempt}.Ref()])
	if progress == nil {
		return nil
	}
	progress.Fraction = min(progress.Fraction, mostBeforeEnd)
	if stage := job.StageOf(attempt); stage.GetWinnersMs() > 0 && stage.GetDone() > 0 {
		ranMS := max(0, l.nowMS()-attempt.GetStartedMs())
		progress.Fraction = min(progress.Fraction, float64(ranMS)*float64(stage.GetDone())/float64(stage.GetWinnersMs()))
	}
	return progress
}

func (j jobs) ListWorkers(ctx context.Context, _ *wire.ListWorkersRequest) (*wire.WorkerList, error) {
	return query(ctx, j.Coordinator, func(l *leader, state *fsm.State) (*wire.WorkerList, error) {
		list := &wire.WorkerList{}
		for worker := range state.Workers() {
			status := &wire.WorkerStatus{Info: worker.Info, Running: min(uint32(worker.Load()), worker.Info.GetSlots())}
			if s := l.dispatcher.Session(worker.ID()); s != nil {
				status.Connected, status.Paused, status.Overfilled = true, s.Paused, len(s.Scratch) > 0
				status.Stuck = s.Stuck || s.Unresponsive
			}
			list.Workers = append(list.Workers, status)
		}
		slices.SortFunc(list.Workers, func(a, b *wire.WorkerStatus) int { return cmp.Compare(a.GetInfo().GetId(), b.GetInfo().GetId()) })
		return list, nil
	})
}
