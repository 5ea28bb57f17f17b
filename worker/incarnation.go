package worker

import (
	"context"
	"errors"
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
	// A worker without a leader logs the reason after firstWarningAfter, and then every
	// warningInterval.
	firstWarningAfter = 3 * time.Second
	warningInterval   = time.Minute
)

// incarnation is the worker's state in one cluster, under one worker id. The worker
// starts a new incarnation if the cluster is replaced, as by a restore.
type incarnation struct {
	*worker
	info    *wire.WorkerInfo
	cluster *client.Client
	tasks   *tasks
	// diskFull is set from when the disk fills until it has room again.
	diskFull atomic.Bool
	// leaderTerm is the term of the last leader that answered a hello.
	leaderTerm uint64
	// drainAcked is notified when a leader has acknowledged the drain.
	drainAcked chan struct{}
}

func (w *worker) connect() (*client.Client, error) {
	return client.New(client.Config{Addresses: w.Cluster, Identity: w.Identity, MemoryFile: w.dataDir.MemoryFile()})
}

// join serves the cluster until the worker stops or the cluster is replaced.
func (w *worker) join(ctx context.Context, drain <-chan struct{}) error {
	cluster, err := w.connect()
	if err != nil {
		return err
	}
	defer cluster.Close()
	inc := &incarnation{worker: w, cluster: cluster, drainAcked: make(chan struct{}, 1), info: &wire.WorkerInfo{
		Id:             "w-" + id.Random(5),
		Name:           w.dataDir.Name(),
		Address:        w.address,
		Slots:          uint32(w.Slots),
		Cpus:           uint32(w.CPUs),
		MemoryBytes:    w.MemoryBytes,
		Platform:       job.Platform,
		Protocol:       taskproto.Version,
		ManifestFormat: manifest.Format,
	}}
	inc.tasks = w.newTasks(inc.info, &job.Site{
		Self:      id.Worker(inc.info.GetId()),
		Slots:     w.Slots,
		Scratch:   w.dataDir.Scratch(),
		Builtin:   w.Builtin,
		Cluster:   cluster,
		Peers:     w.peers,
		Code:      w.code,
		CheckDisk: inc.checkDisk,
		Echo:      w.Echo,
		// The pool keeps a few more processes than there are slots, so that jobs can take
		// turns in a slot without restarting theirs.
		Processes: process.NewPool[*job.Job](w.Slots+2, w.MemoryBytes),
	})
	w.current.Store(inc.tasks)
	inc.checkDisk()

	ctx, leave := context.WithCancel(ctx)
	var group sync.WaitGroup
	// Nothing waits for this goroutine, because it may be hung on the disk.
	go inc.watchDisk(ctx)
	group.Go(func() { inc.tickTable(ctx) })
	group.Go(func() { inc.warnWhileLeaderless(ctx) })
	group.Go(func() {
		select {
		case <-drain:
			inc.drain(ctx)
			leave()
		case <-ctx.Done():
		}
	})
	err = inc.followLeader(ctx)
	leave()
	if !errors.Is(err, client.ErrClusterChanged) {
		// A reader that was told that the output is missing would have it computed again.
		// One that finds the worker gone leads to a search for its checkpoints.
		w.stopServing()
	}
	inc.tasks.close()
	group.Wait()
	return err
}

func (inc *incarnation) tickTable(ctx context.Context) {
	for ticks := time.Tick(tick); ; {
		select {
		case <-ticks:
			inc.tasks.update(func(table *tasktable.Table) { table.Tick(tick) })
		case <-ctx.Done():
			return
		}
	}
}

func (inc *incarnation) warnWhileLeaderless(ctx context.Context) {
	var silent time.Duration
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		if silent += time.Second; inc.Metrics.Connected.Load() {
			silent = 0
		}
		if silent%warningInterval == firstWarningAfter {
			if problem := inc.cluster.Survey(ctx).Problem; problem != nil && ctx.Err() == nil {
				inc.Logger.Warn("waiting for a leader", "cause", problem)
			}
		}
	}
}
