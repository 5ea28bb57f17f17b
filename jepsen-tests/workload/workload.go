// Package workload is the clients of a round. They submit jobs with the real
// command line, wait for them, cancel them, resume them, read them, repeat their
// requests and watch their outputs, all at once, and record what they saw. They
// judge nothing: package check does.
package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
)

const (
	// writers are the clients that run jobs. Some of them resume theirs.
	writers         = 8
	defaultResumers = 3
	readers         = 2
	inputs          = 6
	// outputPrefix starts the name of each client that submits, and so of its outputs.
	outputPrefix = "s"
)

// Config describes a workload.
type Config struct {
	// Dir gets the inputs, the outputs and the journal.
	Dir string
	// Programs has the path of the executable for each of Packages.
	Programs map[string]string
	// Seed decides what each client does, in which order.
	Seed uint64
	// TaskTimeout, if set, is every job's --task-timeout.
	TaskTimeout time.Duration
	// MostlyResume has all but one of the clients resume their jobs.
	MostlyResume bool
}

// Workload is safe for concurrent use.
type Workload struct {
	rig    *rig.Rig
	config Config
	inputs []*Input
	began  time.Time

	// ctx ends with Close. open ends sooner, when no more jobs are to be submitted.
	ctx, open            context.Context
	stop, stopSubmitting context.CancelFunc
	submitting, looking  sync.WaitGroup

	mu     sync.Mutex
	record Record
	// acknowledged are the jobs whose ids are known, oldest first.
	acknowledged []*Job
	clients      map[*Job]*os.Process
	// published holds what TakePublished will return.
	published []string
	// trouble is the first error in editing or damaging files.
	trouble error
}

// Start begins the clients.
func Start(ctx context.Context, r *rig.Rig, config Config) (*Workload, error) {
	w := &Workload{rig: r, config: config, began: time.Now(), clients: map[*Job]*os.Process{}}
	w.record.Attempts, w.record.FirstSight = map[id.Job][]*wire.Attempt{}, map[string]Files{}
	rng := rand.New(rand.NewPCG(config.Seed, 1))
	for i := range inputs {
		input, err := NewInput(filepath.Join(config.Dir, "in", string(rune('a'+i))), 2+i, rng)
		if err != nil {
			return nil, err
		}
		w.inputs = append(w.inputs, input)
	}
	if err := os.Mkdir(w.Outputs(), 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(w.Journal(), nil, 0o600); err != nil {
		return nil, err
	}
	w.ctx, w.stop = context.WithCancel(ctx)
	w.open, w.stopSubmitting = context.WithCancel(w.ctx)
	start := func(group *sync.WaitGroup, name string, client func(string, *rand.Rand)) {
		own := rand.New(rand.NewPCG(config.Seed, rng.Uint64()))
		group.Go(func() { client(name, own) })
	}
	resumers := defaultResumers
	if config.MostlyResume {
		resumers = writers - 1
	}
	for i := range writers - resumers {
		start(&w.submitting, fmt.Sprint(outputPrefix, i), w.keepSubmitting)
	}
	for i := range resumers {
		start(&w.submitting, fmt.Sprint("u", i), w.keepResuming)
	}
	for i := range readers {
		start(&w.looking, fmt.Sprint("r", i), w.keepMeddling)
	}
	for _, node := range r.Coordinators {
		start(&w.looking, "at-"+string(node.Name), func(name string, rng *rand.Rand) { w.keepAsking(name, rng, node) })
	}
	w.looking.Go(w.watchOutputs)
	return w, nil
}

// Elapsed is the time since the start, by which calls and faults are timed.
func (w *Workload) Elapsed() time.Duration { return time.Since(w.began) }

// Outputs is the folder in which the jobs' outputs appear.
func (w *Workload) Outputs() string { return filepath.Join(w.config.Dir, "out") }

// Journal is the file in which tasks note that they began.
func (w *Workload) Journal() string { return filepath.Join(w.config.Dir, "journal") }

// Drain submits no more, and waits until every client has seen its job end.
func (w *Workload) Drain(ctx context.Context) error {
	w.stopSubmitting()
	defer context.AfterFunc(ctx, w.stop)()
	w.submitting.Wait()
	if ctx.Err() != nil {
		return fmt.Errorf("a client is still waiting: %w", ctx.Err())
	}
	return nil
}

// Close ends every client at once.
func (w *Workload) Close() {
	w.stop()
	w.submitting.Wait()
	w.looking.Wait()
}

// pause reports false if the workload has ended.
func (w *Workload) pause(d time.Duration) bool {
	time.Sleep(d)
	return w.ctx.Err() == nil
}
