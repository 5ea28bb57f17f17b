package exchange

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Sources says where a job's map output is. It never changes once made, so all
// of a worker's reducers share one.
type Sources struct {
	// outputs has the maps that emitted anything, in order.
	outputs []source
	hosts   []*host
}

type source struct {
	task   id.Task
	winner *wire.Winner
	// host is nil for output on this worker.
	host *host
}

// host is another worker.
type host struct {
	info *wire.WorkerInfo
	// outputs indexes Sources.outputs.
	outputs []int
	// request is the body that asks for all of them.
	request []byte
}

// NewSources reads the pages of one version of the map phase's winners.
func NewSources(self id.Worker, pages []*wire.WinnerList) (*Sources, error) {
	s := &Sources{}
	hosts := map[string]*host{}
	var next id.Task
	for _, page := range pages {
		for _, winner := range page.GetWinners() {
			task := next
			next++
			if len(winner.GetDigest()) == 0 {
				continue
			}
			if int(winner.GetWorker()) >= len(page.GetWorkers()) {
				return nil, fmt.Errorf("the leader names no worker for the output of map %d", task)
			}
			info := page.GetWorkers()[winner.GetWorker()]
			h := hosts[info.GetId()]
			if h == nil && id.Worker(info.GetId()) != self {
				h = &host{info: info}
				hosts[info.GetId()] = h
				s.hosts = append(s.hosts, h)
			}
			if h != nil {
				h.outputs = append(h.outputs, len(s.outputs))
			}
			s.outputs = append(s.outputs, source{task, winner, h})
		}
	}
	for _, h := range s.hosts {
		var err error
		if h.request, err = s.request(h, 0); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// request returns the body that asks a host for its outputs, less the first few.
func (s *Sources) request(h *host, skip int) ([]byte, error) {
	if skip == 0 && h.request != nil {
		return h.request, nil
	}
	var list wire.WinnerList
	for _, i := range h.outputs[skip:] {
		list.Winners = append(list.Winners, s.outputs[i].winner)
	}
	return proto.Marshal(&list)
}

// Damaged is the error for a map whose output failed the reducer's checks.
func (s *Sources) Damaged(task id.Task, cause error) *MissingError {
	missing := &MissingError{Cause: cause}
	for _, o := range s.outputs {
		if o.task == task {
			missing.add(o)
		}
	}
	return missing
}

// MissingError says that a reducer can't have all of its input.
type MissingError struct {
	// Attempts are those whose output is known to be lost or damaged.
	Attempts []id.Attempt
	// Unreachable are the hosts that gave no answer, which proves nothing about their output.
	Unreachable []id.Worker
	Cause       error
}

func (e *MissingError) Error() string { return e.Cause.Error() }

func (e *MissingError) add(o source) {
	e.Attempts = append(e.Attempts, id.Attempt(o.winner.GetAttempt()))
}
