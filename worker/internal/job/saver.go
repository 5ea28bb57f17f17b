package job

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/checkpoint"
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/input"
	"github.com/raftmr/raftmr/internal/manifest"
)

const (
	// The records of cheap tasks wait for recordDelay, so that a short job writes none.
	recordDelay = time.Second
	// Superseded checkpoints stay until every worker has written the records that lead to their successors.
	dropDelay = 3 * recordDelay
	// A write is given up when no data has moved for writeSilence. That is shorter than a
	// stall, so storage that hangs never holds up a task that has no other use for it.
	writeSilence = 5 * time.Second
	// After a failure, a store is left alone for failurePause.
	failurePause = 10 * time.Second
)

var (
	errSilent = errors.New("its storage did not answer")
	errPaused = errors.New("its storage has just failed")
)

// write is a checkpoint that is to be stored.
type write struct {
	place
	records []checkpoint.Record
}

// saver writes one job's checkpoints on one worker. It is safe for concurrent use.
type saver struct {
	// These are set by configure, before any task uses them.
	own, cache     *checkpoint.Store
	code, settings fingerprint.Sum
	note           checkpoint.Note
	// resumes means that planning tasks write the note.
	resumes    bool
	configured sync.Once

	noted cell[struct{}]
	began time.Time
	// ctx ends with the job. Stop waits for the goroutines in writing.
	ctx     context.Context
	cancel  context.CancelFunc
	writing sync.WaitGroup
	// flushing makes a write wait for all earlier records.
	// flushed grows as those are written, which shows that the wait advances.
	flushing sync.Mutex
	flushed  atomic.Int64

	mu sync.Mutex
	// later holds the writes that wait for recordDelay. For each stage, sharing has the
	// one among them that takes the records of cheap tasks.
	later   []*write
	sharing map[int]*write
	// held has each attempt whose stage output is only on this worker, with the write
	// that would hand it over, or nil if there is none.
	held map[id.Attempt]*write
	// failed says when each store last failed.
	failed map[*checkpoint.Store]time.Time
	// dropped holds the stages whose superseded checkpoints this worker has removed.
	dropped map[uint32]bool
}

func newSaver() *saver {
	s := &saver{
		began: time.Now(), noted: newCell[struct{}](), sharing: map[int]*write{},
		held: map[id.Attempt]*write{}, failed: map[*checkpoint.Store]time.Time{}, dropped: map[uint32]bool{},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// configureSaver takes the job's first plan, once that is in the log.
func (j *Job) configureSaver(m *manifest.Manifest, first *input.Plan) {
	s := j.saver
	s.configured.Do(func() {
		s.own, s.cache = checkpoint.ForJob(j.area, m.Encryption), checkpoint.ForCache(m.Reuse.Cache, m.Encryption)
		s.resumes = m.Reuse.Resume
		s.code, s.settings, s.note = m.Code(j.spec.GetCodeSha256()), m.Settings(), j.note(m, first)
	})
}

func (j *Job) note(m *manifest.Manifest, first *input.Plan) checkpoint.Note {
	_, name := blob.Split(j.area.Output)
	return checkpoint.Note{
		OutputName: name, Submitted: m.Submitted, Code: m.Code(j.spec.GetCodeSha256()), Encryption: m.Encryption,
		Earlier: m.Reuse.Earlier, Slots: first.Slots, Stages: first.Labels(),
		KeepAll: m.Reuse.Resume || m.Input.Each, KeepNone: m.Options.Printed,
	}
}

// start runs f in the background, unless the job has ended.
func (s *saver) start(f func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		s.writing.Go(f)
	}
	return s.ctx.Err() == nil
}

// stop ends all writing, and waits for that for as long as a write may be silent.
func (s *saver) stop() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	done := make(chan struct{})
	go func() {
		s.writing.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(writeSilence):
	}
}

// write stores a checkpoint, after the records that wait. A run that resumes needs
// those to find it. It returns early if ctx ends.
func (s *saver) write(ctx context.Context, w write) (err error) {
	s.mu.Lock()
	paused := time.Since(s.failed[w.store]) < failurePause
	s.mu.Unlock()
	writing, cancel := context.WithCancel(s.ctx)
	defer cancel()
	var moved atomic.Bool
	done, report := make(chan error, 1), func() { moved.Store(true) }
	if paused || !s.start(func() {
		s.flush()
		done <- s.put(writing, w, report)
	}) {
		return errPaused
	}
	for ticks := time.Tick(writeSilence); err == nil; {
		flushed := s.flushed.Load()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err = <-done:
			if err == nil {
				return nil
			}
		case <-ticks:
			if !moved.Swap(false) && s.flushed.Load() == flushed {
				err = errSilent
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed[w.store] = time.Now()
	return err
}

func (s *saver) put(ctx context.Context, w write, moved func()) error {
	if !w.cached && !s.resumes {
		if _, err := s.noted.get(ctx, func() (struct{}, error) { return struct{}{}, s.own.WriteNote(ctx, s.note) }); err != nil {
			return err
		}
	}
	defer moved()
	return w.store.Save(ctx, w.key, w.records, moved)
}

// recordLater is for the record of a task that has no data to copy. It shares a write with others of its stage.
func (s *saver) recordLater(at place, record checkpoint.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shared := s.sharing[at.key.Stage]
	if shared == nil {
		shared = &write{place: at}
		s.sharing[at.key.Stage] = shared
		s.delay(shared)
	}
	shared.add(record)
}

// writeSoon waits only while the job may yet turn out to be short.
func (s *saver) writeSoon(w write) {
	s.mu.Lock()
	s.delay(&w)
	s.mu.Unlock()
	if s.resumes || time.Since(s.began) >= recordDelay {
		s.start(s.flush)
	}
}

// delay needs the lock.
func (s *saver) delay(w *write) {
	if s.later = append(s.later, w); len(s.later) == 1 {
		time.AfterFunc(recordDelay, func() { s.start(s.flush) })
	}
}

// flush writes the records that wait. If one is lost, its task runs again in a job that resumes.
func (s *saver) flush() {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	waiting := s.later
	s.later = nil
	clear(s.sharing)
	s.mu.Unlock()
	writes, ctx := errgroup.WithContext(s.ctx)
	writes.SetLimit(blob.ParallelRequests)
	for _, w := range waiting {
		if ctx.Err() == nil {
			writes.Go(func() error { return s.put(ctx, *w, func() { s.flushed.Add(1) }) })
		}
	}
	_ = writes.Wait()
}

// dropSuperseded removes the stage outputs in some stages' checkpoints, in the background.
func (s *saver) dropSuperseded(stages []uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stage := range stages {
		if !s.dropped[stage] {
			s.dropped[stage] = true
			time.AfterFunc(dropDelay, func() {
				s.start(func() { _ = s.own.DropOutputs(s.ctx, int(stage)) }) // They also go when the job's store does.
			})
		}
	}
}

func (s *saver) hold(attempt id.Attempt, handOver *write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[attempt] = handOver
}

func (s *saver) release(attempt id.Attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, attempt)
}

// HandOver puts the stage output that is only on this worker in checkpoints, however
// cheap it was. It reports whether the worker can now leave without losing any.
func (j *Job) HandOver(ctx context.Context) (safe bool) {
	s := j.saver
	s.mu.Lock()
	held := maps.Clone(s.held)
	s.mu.Unlock()
	var writes errgroup.Group
	writes.SetLimit(blob.ParallelRequests)
	for _, attempt := range slices.Sorted(maps.Keys(held)) {
		writes.Go(func() error {
			if held[attempt] == nil {
				return errors.ErrUnsupported
			}
			err := s.write(ctx, *held[attempt])
			if err == nil {
				s.release(attempt)
			}
			return err
		})
	}
	return writes.Wait() == nil
}
