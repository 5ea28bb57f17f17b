package coordinator

import (
	"context"
	"errors"
	"net/http"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wireconnect"
)

const (
	winnersPerPage = 4096
	// pagesInFlight bounds the memory for pages that are being sent. Every worker asks
	// for them at the same moment, when a stage's last task ends.
	pagesInFlight = 32
)

// winnerPages caches the pages of one version of a large stage's winners, which
// every worker that reads the stage asks for. A job caches one stage at a time.
type winnerPages struct {
	stage, version uint32
	bySkip         map[uint32]*wire.WinnerList
}

// ListWinners does not confirm leadership, because an answer that is out of date is
// harmless. Either it reaches an attempt that has already been stopped, or it names
// output that is gone, and the fetch then fails.
func (w work) ListWinners(ctx context.Context, request *wire.ListWinnersRequest) (list *wire.WinnerList, err error) {
	l, err := w.leading(ctx)
	if err != nil {
		return nil, err
	}
	l.locked(func(state *fsm.State) {
		job, read := state.Job(id.Job(request.GetJob())), request.GetRead()
		if job == nil || !job.HasWinners(request) {
			err = connect.NewError(connect.CodeAborted, errors.New("some of the output that this task needs is being made again"))
			return
		}
		stage := job.Stage(id.Stage(read.GetStage()))
		if request.GetParts() || request.GetDigestsOnly() || read.GetTasks() <= winnersPerPage {
			list = winnerPage(state, job, stage, request)
			return
		}
		cache := l.winners[job.ID()]
		if cache.stage != read.GetStage() || cache.version != stage.Version(read) {
			cache = winnerPages{read.GetStage(), stage.Version(read), map[uint32]*wire.WinnerList{}}
			l.winners[job.ID()] = cache
		}
		if list = cache.bySkip[request.GetSkip()]; list == nil {
			list = winnerPage(state, job, stage, request)
			cache.bySkip[request.GetSkip()] = list
		}
	})
	return list, err
}

// limitWinnerCalls makes calls for winners wait while pagesInFlight are being sent.
func limitWinnerCalls(path string, work http.Handler) (string, http.Handler) {
	turns := make(chan struct{}, pagesInFlight)
	return path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == wireconnect.WorkListWinnersProcedure {
			select {
			case turns <- struct{}{}:
				defer func() { <-turns }()
			case <-r.Context().Done():
				return
			}
		}
		work.ServeHTTP(w, r)
	})
}

func winnerPage(state *fsm.State, job *fsm.Job, stage *fsm.Stage, request *wire.ListWinnersRequest) *wire.WinnerList {
	read := request.GetRead()
	skip := min(request.GetSkip(), read.GetTasks())
	count := min(read.GetTasks()-skip, winnersPerPage)
	page := &wire.WinnerList{
		Version: stage.Version(read), More: skip+count < read.GetTasks(),
		Attempts: make([]uint32, count), Digests: make([][]byte, count), Holders: make([]uint32, count),
	}
	positions := map[string]uint32{}
	for i := range count {
		winner := job.Winner(stage, id.Task(read.GetFirstTask()+skip+i))
		if page.Attempts[i] = winner.GetId(); request.GetParts() || len(winner.GetDigest()) == 0 {
			continue
		}
		if page.Digests[i] = winner.GetDigest(); request.GetDigestsOnly() {
			continue
		}
		position, listed := positions[winner.GetWorker()]
		if !listed {
			position = uint32(len(page.Workers))
			positions[winner.GetWorker()] = position
			// The worker is still known: losing it would have lost this output.
			address := state.Worker(id.Worker(winner.GetWorker())).Info.GetAddress()
			page.Workers = append(page.Workers, &wire.WorkerInfo{Id: winner.GetWorker(), Address: address})
		}
		page.Holders[i] = position
	}
	return page
}
