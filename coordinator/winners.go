package coordinator

import (
	"context"
	"errors"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

const winnersPerPage = 4096

// winnerPages caches a job's map winners, which every reducing worker asks for.
type winnerPages struct {
	version uint32
	pages   map[id.Task]*wire.WinnerList
}

// ListWinners needs no proof of leadership. An answer that is out of date can
// only reach an attempt that the log has stopped, or name output that is gone.
func (w work) ListWinners(ctx context.Context, request *wire.ListWinnersRequest) (list *wire.WinnerList, err error) {
	l, err := w.leading(ctx)
	if err != nil {
		return nil, err
	}
	l.locked(func(state *fsm.State) {
		job, phase, from := state.Job(id.Job(request.GetJob())), request.GetPhase(), id.Task(request.GetFromTask())
		if job == nil || job.GetPhase() <= phase || job.GetPhase() > wire.Phase_PHASE_COMMIT || !job.Complete(phase) {
			err = connect.NewError(connect.CodeAborted, errors.New("some of the output that this task needs is being made again"))
			return
		}
		if job.GetPhase() == wire.Phase_PHASE_COMMIT {
			list = winnerPage(state, job, phase, from)
			return
		}
		cache := l.winners[job.ID()]
		if cache == nil || cache.version != job.GetWinnersVersion() {
			cache = &winnerPages{version: job.GetWinnersVersion(), pages: map[id.Task]*wire.WinnerList{}}
			l.winners[job.ID()] = cache
		}
		if list = cache.pages[from]; list == nil {
			list = winnerPage(state, job, wire.Phase_PHASE_MAP, from)
			cache.pages[from] = list
		}
	})
	return list, err
}

func winnerPage(state *fsm.State, job *fsm.Job, phase wire.Phase, from id.Task) *wire.WinnerList {
	total := id.Task(job.Tally(phase).GetTotal())
	end := min(total, from+winnersPerPage)
	page := &wire.WinnerList{Version: job.GetWinnersVersion(), More: end < total}
	positions := map[string]uint32{}
	for task := from; task < end; task++ {
		attempt := job.Winner(phase, task)
		winner := &wire.Winner{Attempt: attempt.GetId()}
		page.Winners = append(page.Winners, winner)
		if job.GetPhase() != wire.Phase_PHASE_REDUCE || len(attempt.GetDigest()) == 0 {
			continue
		}
		position, listed := positions[attempt.GetWorker()]
		if !listed {
			position = uint32(len(page.Workers))
			positions[attempt.GetWorker()] = position
			// The worker is still known: losing it would have lost this output.
			address := state.Worker(id.Worker(attempt.GetWorker())).Info.GetAddress()
			page.Workers = append(page.Workers, &wire.WorkerInfo{Id: attempt.GetWorker(), Address: address})
		}
		winner.Digest, winner.Worker = attempt.GetDigest(), position
	}
	return page
}
