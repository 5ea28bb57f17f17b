package coordinator

import (
	"context"
	"fmt"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wireconnect"
)

const (
	attemptsPerPage = 10_000
	logTimeout      = 5 * time.Second
)

func (j jobs) ListAttempts(ctx context.Context, request *wire.ListAttemptsRequest) (*wire.AttemptList, error) {
	return queryJob(ctx, j.Coordinator, request.GetJob(), func(l *leader, state *fsm.State, job *fsm.Job) (*wire.AttemptList, error) {
		rest := job.Attempts[min(len(job.Attempts), int(request.GetAfter())):]
		list := &wire.AttemptList{More: len(rest) > attemptsPerPage}
		var page []*wire.Attempt
		for _, again := range request.GetAgain() {
			if attempt := job.Attempt(id.Attempt(again)); attempt != nil {
				page = append(page, attempt)
			}
		}
		for _, attempt := range append(page, rest[:min(len(rest), attemptsPerPage)]...) {
			if attempt.GetOutcome() == wire.Outcome_OUTCOME_UNSPECIFIED {
				attempt = proto.CloneOf(attempt)
			}
			list.Attempts = append(list.Attempts, attempt)
		}
		for attempt := range job.Live {
			if progress := l.progress(job, attempt); progress != nil {
				list.Progress = append(list.Progress, progress)
			}
		}
		for _, change := range state.LeaderChanges() {
			if change.GetAtMs() > job.GetSubmittedMs() && (!job.GetState().Ended() || change.GetAtMs() <= job.GetEndedMs()) {
				list.LeaderChanges = append(list.LeaderChanges, change)
			}
		}
		if !list.More {
			list.Partitions, list.Slots = partitionSizes(job), slots(state)
		}
		return list, nil
	})
}

func partitionSizes(job *fsm.Job) map[uint32]*wire.PartitionSizes {
	byStage := map[uint32]*wire.PartitionSizes{}
	for _, stage := range job.ComputeStages() {
		if sizes := job.PartitionSizes(stage); sizes != nil {
			byStage[uint32(stage.ID)] = &wire.PartitionSizes{Bytes: sizes}
		}
	}
	return byStage
}

func slots(state *fsm.State) map[string]uint32 {
	byWorker := map[string]uint32{}
	for worker := range state.Workers() {
		byWorker[string(worker.ID())] = worker.Info.GetSlots()
	}
	return byWorker
}

// GetLog relays an attempt's log or profile, so that clients need no route to workers.
func (j jobs) GetLog(ctx context.Context, request *wire.LogRequest) (*wire.AttemptLog, error) {
	holder, err := queryJob(ctx, j.Coordinator, request.GetJob(), func(_ *leader, state *fsm.State, job *fsm.Job) (*wire.WorkerInfo, error) {
		request.Job = string(job.ID())
		attempt := job.Attempt(id.Attempt(request.GetAttempt()))
		if attempt == nil {
			return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("job %s has no attempt %d on record", job.ID(), request.GetAttempt()))
		}
		worker := state.Worker(id.Worker(attempt.GetWorker()))
		if worker == nil {
			return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("the log was on worker %s, which is gone", attempt.GetWorker()))
		}
		return worker.Info, nil
	})
	if err != nil {
		return nil, err
	}
	fetch, cancel := context.WithTimeout(context.Background(), logTimeout)
	defer cancel()
	log, err := wireconnect.NewTaskLogsClient(j.toWorkers, "https://"+holder.GetAddress()).ReadLog(fetch, request)
	if connect.CodeOf(err) == connect.CodeDeadlineExceeded {
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("the log is on worker %s, which did not answer at %s within %v; it may be hung or cut off from the leader",
			holder.GetId(), holder.GetAddress(), logTimeout))
	} else if err != nil {
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("worker %s gave no log: %v", holder.GetId(), err)) //nolint:errorlint // Its code must not pass for this node's.
	}
	return log, nil
}
