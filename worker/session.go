package worker

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/notify"
	"github.com/raftmr/raftmr/internal/tasktable"
	"github.com/raftmr/raftmr/internal/wire"
)

// heartbeatTicks keeps an idle worker's reports under a second apart.
const heartbeatTicks = 3

type stream = connect.BidiStreamForClientSimple[wire.Report, wire.Orders]

// followLeader keeps a stream open to whichever node leads. It returns nil when ctx
// ends, and an error only if retrying can't help.
func (inc *incarnation) followLeader(ctx context.Context) error {
	for {
		err := inc.cluster.OnLeader(ctx, inc.session)
		if ctx.Err() != nil {
			return nil
		}
		if code := connect.CodeOf(err); !connect.IsWireError(err) || code == connect.CodePermissionDenied || code == connect.CodeInvalidArgument {
			return err
		}
		inc.Logger.Warn("the leader turned this worker away; trying again", "error", err)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// session exchanges reports and orders with one leader, over one stream. Once it has
// returned, that stream can no longer change the task table, so the next hello
// describes the table completely.
func (inc *incarnation) session(ctx context.Context, leader *client.Leader) error {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	s, err := leader.Work.Attend(ctx)
	if err != nil {
		return err
	}
	var hello *wire.Report
	inc.tasks.with(func(table *tasktable.Table) { hello = table.Hello(inc.info) })
	var sender sync.WaitGroup
	sender.Go(func() {
		// With io.EOF the stream is broken, and Receive has the reason.
		if err := inc.sendReports(ctx, s, hello); !errors.Is(err, io.EOF) {
			hangUp(err)
		}
	})
	defer sender.Wait()
	// If the leader has stopped reading, Send blocks even after ctx ends, and so does
	// Receive. Closing the request unblocks Send, and nothing waits for Receive.
	defer s.CloseRequest() //nolint:errcheck // the stream is over either way
	orders := make(chan *wire.Orders)
	go func() {
		hangUp(receiveOrders(ctx, s, orders))
		_ = s.CloseResponse()
	}()
	defer inc.Metrics.Connected.Store(false)
	for {
		select {
		case next := <-orders:
			// A leader answers a hello, if only with empty orders.
			if !inc.Metrics.Connected.Swap(true) && inc.leaderTerm != leader.Term {
				inc.leaderTerm = leader.Term
				inc.Logger.Info("following the leader", "leader", leader.ID, "term", leader.Term, "worker", inc.info.GetId(), "address", inc.address, "slots", inc.Slots)
			}
			inc.tasks.update(func(table *tasktable.Table) { table.Apply(next) })
			if next.GetDrained() {
				notify.Send(inc.drainAcked)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func receiveOrders(ctx context.Context, s *stream, orders chan<- *wire.Orders) error {
	for {
		next, err := s.Receive()
		if errors.Is(err, io.EOF) {
			return connect.NewError(connect.CodeUnavailable, err)
		}
		if err != nil {
			return err
		}
		select {
		case orders <- next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (inc *incarnation) sendReports(ctx context.Context, s *stream, hello *wire.Report) error {
	if err := s.Send(hello); err != nil {
		return err
	}
	for ticks, quietTicks := time.Tick(tick), 0; ; {
		var ticked, news bool
		select {
		case <-inc.tasks.reportDue:
		case <-ticks:
			ticked = true
			quietTicks++
		case <-ctx.Done():
			return ctx.Err()
		}
		var report *wire.Report
		inc.tasks.with(func(table *tasktable.Table) { report, news = table.Report(ticked) })
		if !news && quietTicks < heartbeatTicks {
			continue
		}
		if err := s.Send(report); err != nil {
			return err
		}
		quietTicks = 0
	}
}
