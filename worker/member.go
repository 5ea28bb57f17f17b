package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/tasktable"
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
	tasks   *tasks
	// diskFull is set from when the disk fills until it has room again.
	diskFull atomic.Bool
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
		Id:             "w-" + id.Random(5),
		Name:           w.folder.Name(),
		Address:        w.address,
		Slots:          uint32(w.Slots),
		Platform:       job.Platform,
		Protocol:       taskproto.Version,
		ManifestFormat: manifest.Format,
	}}
	m.tasks = w.newTasks(&job.Site{
		Self:      id.Worker(m.info.GetId()),
		Slots:     w.Slots,
		Scratch:   w.folder.Scratch(),
		Builtin:   w.Builtin,
		Cluster:   cluster,
		Peers:     w.peers,
		Code:      w.code,
		CheckDisk: m.checkDisk,
		// A few more than the slots, so that jobs can take turns in one.
		Processes: process.NewPool[*job.Job](w.Slots + 2),
	})
	w.current.Store(m.tasks)
	m.checkDisk()

	ctx, leave := context.WithCancel(ctx)
	var crew sync.WaitGroup
	// Nothing waits for this one, which may be hung on the disk.
	go m.watchDisk(ctx)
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
	m.tasks.close()
	crew.Wait()
	return err
}

func (m *member) keepWatch(ctx context.Context) {
	for ticks := time.Tick(tick); ; {
		select {
		case <-ticks:
			m.tasks.update(func(table *tasktable.Table) { table.Tick(tick) })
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
