package worker

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/shuffle/transfer"
	"github.com/raftmr/raftmr/internal/tasktable"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/internal/wire/wireconnect"
	"github.com/raftmr/raftmr/worker/internal/job"
	"github.com/raftmr/raftmr/worker/internal/tasklog"
)

// serve gives map output to workers and task logs to coordinators, until stopped.
func (w *worker) serve(listener net.Listener) (stop func()) {
	mux := http.NewServeMux()
	outputs := certs.Require(transfer.Server{Find: w.findStore, Served: &w.Metrics.ServedBytes}, certs.Worker)
	mux.HandleFunc(transfer.Pattern, func(response http.ResponseWriter, request *http.Request) {
		w.fetches.Add(1)
		defer w.fetches.Add(-1)
		outputs.ServeHTTP(response, request)
	})
	path, logs := wireconnect.NewTaskLogsHandler(logServer{w}, connect.WithReadMaxBytes(1<<10))
	mux.Handle(path, certs.Require(logs, certs.Coordinator))
	server := &http.Server{
		Handler:           mux,
		ConnContext:       transfer.ConnContext,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		// Each of the leader's probes would be logged as a failed handshake.
		ErrorLog: slog.NewLogLogger(w.Logger.Handler(), slog.LevelDebug),
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(tls.NewListener(transfer.Listener{Listener: listener}, w.Identity.ServerConfig("h2", "http/1.1"))); !errors.Is(err, http.ErrServerClosed) {
			w.Logger.Error("no longer serving map output", "error", err)
		}
	}()
	return func() {
		server.Close()
		<-done
	}
}

func (w *worker) findStore(name id.Job) (*transfer.Store, bool) {
	if t := w.current.Load(); t != nil {
		if j := t.job(name); j != nil {
			return j.Store(), true
		}
	}
	return nil, false
}

type logServer struct{ *worker }

// ReadLog also shows what a running attempt has printed so far.
func (s logServer) ReadLog(_ context.Context, ref *wire.LogRequest) (*wire.AttemptLog, error) {
	var running tasktable.Execution
	if t := s.current.Load(); t != nil {
		t.with(func(table *tasktable.Table) { running = table.Execution(ref) })
	}
	kind := tasklog.Printed
	if ref.GetProfile() {
		kind = tasklog.Profile
	} else if attempt, ok := running.(*job.Attempt); ok {
		return &wire.AttemptLog{Text: attempt.Log.Text()}, nil
	}
	text, err := s.logs.Read(id.Job(ref.GetJob()), id.Attempt(ref.GetAttempt()), kind)
	return &wire.AttemptLog{Text: text}, err
}
