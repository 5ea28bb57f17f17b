// Package worker runs the attempts that a cluster's leader assigns.
//
// A worker has one stream to the leader, and goes on working while there is no
// leader. It keeps every attempt, with its result, until the leader tells it to drop
// the attempt. It begins each new stream by reporting all that it has. So neither a
// lost message nor a new leader loses work or repeats it.
//
// Jobs' code runs only in child processes. The worker does their network I/O,
// keeps their map output on its own disk until told to forget the job, and
// serves it to other workers. That port stays open for as long as Run lasts,
// because a refused dial is the leader's proof that a worker is gone.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/machine"
	"github.com/raftmr/raftmr/internal/shuffle/transfer"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker/internal/datadir"
	"github.com/raftmr/raftmr/worker/internal/job"
	"github.com/raftmr/raftmr/worker/internal/tasklog"
)

// Bounds on what a worker keeps of jobs that have ended.
const (
	maxLogBytes  = 256 << 20
	maxCodeBytes = 512 << 20
)

// Config describes a worker.
type Config struct {
	// Cluster holds the addresses of one or more coordinators.
	Cluster  []string
	Identity *certs.Identity
	// Dir is the data folder, which no other worker may be using.
	Dir string
	// Slots is how many tasks may run at once; 0 means one for each of CPUs.
	Slots int
	// CPUs and MemoryBytes are what those tasks share. Each is measured if it is 0.
	CPUs        int
	MemoryBytes int64
	// Listen is the HOST:PORT on which to serve map output and logs. By default
	// it is any port of the local address that routes to the cluster.
	Listen string
	// Advertise is the HOST or HOST:PORT at which others reach that port.
	Advertise string
	// Builtin is the command that runs a built-in job, given its name as one
	// more argument.
	Builtin []string
	// Echo, if set, gets the lines that an attempt prints, without their ends. It is
	// called from many goroutines, and the attempt waits for it.
	Echo func(attempt *wire.Assignment, lines []string)
	// Linger is how long a drained worker goes on serving stage output that it could
	// not hand over. It defaults to 20 seconds.
	Linger time.Duration
	// PeerPatience is how long a reducer keeps trying a worker that gives no
	// answer. 0 means 15 s, which outlasts the 10 s after which the leader gives
	// up on a silent worker, so that a shorter freeze costs no work.
	PeerPatience time.Duration
	// Metrics, if set, is kept up to date.
	Metrics *Metrics
	Logger  *slog.Logger
}

// Sized returns the Config with the defaults of Slots, CPUs and MemoryBytes filled in.
func (c Config) Sized() Config {
	size := machine.Measure()
	c.CPUs, c.MemoryBytes = cmp.Or(c.CPUs, size.CPUs), cmp.Or(c.MemoryBytes, size.MemoryBytes)
	c.Slots = cmp.Or(c.Slots, c.CPUs)
	return c
}

// Metrics describes a running worker, for monitoring.
type Metrics struct {
	// Connected is true while the worker has a session with a leader.
	Connected atomic.Bool
	// Paused is true while it takes no tasks: it is draining, or its disk is full.
	Paused atomic.Bool
	// Running and Waiting count attempts.
	Running, Waiting atomic.Int64
	// ServedBytes counts the map output sent to other workers.
	ServedBytes atomic.Int64
}

// worker is what lasts for the whole of Run.
type worker struct {
	Config
	dataDir *datadir.Dir
	logs    *tasklog.Archive
	code    *job.CodeCache
	peers   *transfer.Fetcher
	address string
	// current holds the tasks of the cluster that the worker now serves.
	current atomic.Pointer[tasks]
	// fetches counts the requests for stage output that are being served.
	fetches atomic.Int64
	// stopServing closes the worker's port. It may be called more than once.
	stopServing func()
}

// Run works until ctx ends, which stops every task at once, or until drain is
// closed and the worker has finished what it started. Both return nil.
func Run(ctx context.Context, drain <-chan struct{}, config Config) (err error) {
	if config.Slots < 0 {
		return fmt.Errorf("a worker can't have %d slots; give it at least one", config.Slots)
	}
	config = config.Sized()
	config.Linger = cmp.Or(config.Linger, 20*time.Second)
	config.PeerPatience = cmp.Or(config.PeerPatience, 15*time.Second)
	config.Metrics = cmp.Or(config.Metrics, new(Metrics))
	config.Logger = cmp.Or(config.Logger, slog.Default())

	w := &worker{Config: config}
	if w.dataDir, err = datadir.Open(w.Dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.dataDir.Close()) }()
	if w.logs, err = tasklog.OpenArchive(w.dataDir.Logs(), maxLogBytes); err != nil {
		return err
	}
	w.code = job.NewCodeCache(w.dataDir.Scratch(), maxCodeBytes)
	w.peers = transfer.NewFetcher(w.Identity, w.Slots, w.PeerPatience)
	defer w.peers.Close()

	listener, err := w.listen(ctx, drain)
	if listener == nil {
		return err
	}
	w.stopServing = w.serve(listener)
	defer w.stopServing()
	for {
		if err := w.join(ctx, drain); !errors.Is(err, client.ErrClusterChanged) {
			return err
		}
		w.Logger.Warn("the coordinators now belong to another cluster; dropping all work and joining it as a new worker")
	}
}
