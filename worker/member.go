package worker

import (
	"context"
	"sync"
	"time"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/job"
	"github.com/raftmr/raftmr/worker/internal/process"
)

const (
	// tick is how often progress is reported, and timeouts and the disk are checked.
	tick = 250 * time.Millisecond
	// A worker without a leader says why after lonelyAfter, and then every lonelyEvery.
	lonelyAfter = 3 * time.Second
	lonelyEvery = time.Minute
)

// member is a worker's life in one cluster, under one id.
type member struct {
	*worker
	info    *wire.WorkerInfo
	cluster *client.Client
	agenda  *agenda
	// attended is the term of the last leader that took a hello.
	attended uint64
	// excused is raised when a leader has heard of the drain.
	excused chan struct{}
}

func (w *worker) connect() (*client.Client, error) {
	return client.New(client.Config{Addresses: w.Cluster, Identity: w.Identity, MemoryFile: w.folder.MemoryFile()})
}

// join serves the cluster until the worker stops or the cluster is replaced.
func (w *worker) join(ctx context.Context, drain <-chan struct{}) error {
	cluster, err := w.connect()
	if err != nil {
		return err
	}
	defer cluster.Close()
	m := &member{worker: w, cluster: cluster, excused: make(chan struct{}, 1), info: &wire.WorkerInfo{
		Id:       "w-" + id.Random(5),
		Name:     w.folder.Name(),
		Address:  w.address,
		Slots:    uint32(w.Slots),
		Platform: job.Platform,
		Protocol: taskproto.Version,
	}}
	m.agenda = newAgenda(&job.Site{
		Self:     id.Worker(m.info.GetId()),
		Slots:    w.Slots,
		Scratch:  w.folder.Scratch(),
		Builtin:  w.Builtin,
		Cluster:  cluster,
		Peers:    w.peers,
		Code:     w.code,
		DiskFull: m.checkDisk,
		// A few more than the slots, so that jobs can take turns in one.
		Processes: process.NewPool[*job.Job](w.Slots + 2),
	}, w.Figures)
	w.current.Store(m.agenda)
	m.checkDisk()

	ctx, leave := context.WithCancel(ctx)
	var crew sync.WaitGroup
	for range w.Slots {
		// Two take turns in a slot, so that it doesn't idle while output is synced.
		var slot sync.Mutex
		crew.Go(func() { m.workIn(ctx, &slot) })
		crew.Go(func() { m.workIn(ctx, &slot) })
	}
	crew.Go(func() { m.keepWatch(ctx) })
	crew.Go(func() { m.explainSilence(ctx) })
	crew.Go(func() {
		select {
		case <-drain:
			m.drain(ctx)
			leave()
		case <-ctx.Done():
		}
	})
	err = m.attend(ctx)
	leave()
	m.agenda.close()
	crew.Wait()
	return err
}

func (m *member) workIn(ctx context.Context, slot *sync.Mutex) {
	// Only the agenda stops an attempt, and then it wants no result. One that
	// ctx stopped might be reported as failed.
	ctx = context.WithoutCancel(ctx)
	for {
		slot.Lock()
		h := m.agenda.next(ctx)
		if h == nil {
			slot.Unlock()
			return
		}
		leave := sync.OnceFunc(slot.Unlock)
		m.conclude(h, h.job.Run(h.attempt, leave))
		leave()
	}
}

func (m *member) conclude(h *held, result *wire.Result) {
	k := keyOf(result)
	if err := m.logs.Save(k.job, k.attempt, &h.attempt.Log); err != nil {
		m.Logger.Warn("could not keep a task's log", "job", k.job, "attempt", k.attempt, "error", err)
	}
	// A job's own failures are for its owner, not for the worker's operator.
	switch outcome := result.GetOutcome(); outcome {
	case wire.Outcome_OUTCOME_FAULTED, wire.Outcome_OUTCOME_DECLINED, wire.Outcome_OUTCOME_STARVED:
		m.Logger.Warn("attempt "+outcome.Word(), "job", k.job, "attempt", k.attempt, "phase", h.assignment.GetPhase().Word(), "cause", result.GetMessage())
	}
	m.agenda.finish(h, result)
}

// keepWatch counts ticks instead of reading a clock, so that a machine which
// was suspended doesn't wake to time its tasks out.
func (m *member) keepWatch(ctx context.Context) {
	for ticks := time.Tick(tick); ; {
		select {
		case <-ticks:
			m.agenda.watch(tick)
			m.checkDisk()
		case <-ctx.Done():
			return
		}
	}
}

func (m *member) explainSilence(ctx context.Context) {
	var silent time.Duration
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		if silent += time.Second; m.Figures.Connected.Load() {
			silent = 0
		}
		if silent%lonelyEvery == lonelyAfter {
			if problem := m.cluster.Survey(ctx).Problem; problem != nil && ctx.Err() == nil {
				m.Logger.Warn("waiting for a leader", "cause", problem)
			}
		}
	}
}
