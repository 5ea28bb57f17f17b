package coordinator

import (
	"context"
	"errors"
	"net/http"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wireconnect"
)

const (
	winnersPerPage = 4096
	// pagesInFlight bounds the copies of pages on their way out. Every worker
	// asks at the same moment, as the last map ends.
	pagesInFlight = 32
)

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
			list, err = encoded(winnerPage(state, job, wire.Phase_PHASE_MAP, from))
			cache.pages[from] = list
		}
	})
	return list, err
}

// encoded returns a list with the same bytes on the wire, which takes a third
// of the memory and is sent by copying.
func encoded(page *wire.WinnerList) (*wire.WinnerList, error) {
	data, err := proto.Marshal(page)
	if err != nil {
		return nil, err
	}
	opaque := &wire.WinnerList{}
	opaque.ProtoReflect().SetUnknown(data)
	return opaque, nil
}

// takeTurns makes calls for winners wait while pagesInFlight are being sent.
func takeTurns(path string, work http.Handler) (string, http.Handler) {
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
