package coordinator

import (
	"context"
	"errors"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/fsm"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// work is the service that workers call.
type work struct{ *Coordinator }

func (w work) Attend(ctx context.Context, stream *connect.BidiStream[wire.Report, wire.Orders]) error {
	l, err := w.leading(ctx)
	if err != nil {
		return err
	}
	first, err := stream.Receive()
	if err != nil {
		return err
	}
	info := first.GetHello().GetWorker()
	if info.GetId() == "" || info.GetSlots() == 0 {
		return connect.NewError(connect.CodeInvalidArgument, errors.New("the first report must name a worker with at least one slot"))
	}
	s := newSession(ctx, id.Worker(info.GetId()))
	defer l.detach(s, info)
	// The commit also proves that this node still leads, before it gives orders.
	join := &wire.Command{Kind: &wire.Command_Join{Join: info}}
	if err := l.propose(ctx, join, func(state *fsm.State, _ *fsm.Refusal) { l.attach(state, s, first) }); err != nil {
		return err
	}
	go func() {
		defer s.close()
		for {
			report, err := stream.Receive()
			if err != nil {
				return
			}
			l.mu.Lock()
			l.hear(s, report)
			l.mu.Unlock()
		}
	}()
	return l.sendOrders(s, stream)
}

func (l *leader) sendOrders(s *session, stream *connect.BidiStream[wire.Report, wire.Orders]) error {
	for {
		select {
		case <-s.ready:
		case <-s.ctx.Done():
			return connect.NewError(connect.CodeUnavailable, errors.New("the leader ended this connection"))
		case <-l.ctx.Done():
			return errDeposed()
		}
		l.mu.Lock()
		orders := s.orders
		s.orders = nil
		l.mu.Unlock()
		if err := stream.Send(orders); err != nil {
			return err
		}
	}
}

func (l *leader) attach(state *fsm.State, s *session, first *wire.Report) {
	// The verdict on an earlier connection may have come later in the same entry.
	if s.ctx.Err() != nil || state.Worker(s.worker) == nil {
		s.close()
		return
	}
	if old := l.sessions[s.worker]; old != nil {
		l.unseat(old)
	}
	l.sessions[s.worker], l.roster = s, append(l.roster, s)
	s.reconcile(state, first.GetHello())
	l.hear(s, first)
	l.losePredecessor(state, first.GetHello().GetWorker())
}

func (l *leader) detach(s *session, info *wire.WorkerInfo) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.close()
	if l.sessions[s.worker] == s {
		l.unseat(s)
		go l.probe(info, 0)
	}
}

func (l *leader) unseat(s *session) {
	s.close()
	delete(l.sessions, s.worker)
	l.roster = slices.DeleteFunc(l.roster, func(other *session) bool { return other == s })
}

// hear takes in a report. What it says of attempts that are not this worker's,
// or no longer are, is ignored.
func (l *leader) hear(s *session, report *wire.Report) {
	if l.sessions[s.worker] != s {
		return
	}
	delete(l.silence, s.worker)
	for _, progress := range report.GetProgress() {
		if held := s.held[refOf(progress)]; held != nil {
			held.progress = progress
		}
	}
	// A start can wait for the next entry; a result frees a slot.
	for _, started := range report.GetStarted() {
		if s.held[refOf(started)] != nil {
			start := &wire.Start{Job: started.GetJob(), Attempt: started.GetAttempt(), AgoMs: started.GetAgoMs()}
			l.inbox = append(l.inbox, &proposal{command: &wire.Command{Kind: &wire.Command_Start{Start: start}}})
		}
	}
	for _, result := range report.GetResults() {
		if proto.Size(result) > batchBytes {
			result = &wire.Result{Job: result.GetJob(), Attempt: result.GetAttempt(), Outcome: wire.Outcome_OUTCOME_FATAL, Message: "a task's counters and notes are too large to log"}
		}
		if s.held[refOf(result)] != nil {
			l.inbox = append(l.inbox, &proposal{command: &wire.Command{Kind: &wire.Command_Finish{Finish: result}}})
			l.hurry()
		}
	}
	if s.paused != report.GetPaused() {
		if s.paused = report.GetPaused(); s.paused == wire.Draining {
			l.leaving[s.worker], s.next().Excused = true, true
		}
		l.hurry()
	}
}
