package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/dial"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/shuffle"
)

// hostsAtOnce bounds the open requests of one fetch. The responses of that many
// hosts go straight into the stream, and those of any others go to the spool first.
const hostsAtOnce = 16

const (
	fetchStep = "reading an earlier stage's output"
	// A fetch that has had no data for watchGap asks the leader whether its sources
	// are outdated, and waits up to askLimit for the answer.
	watchGap = 250 * time.Millisecond
	askLimit = time.Second
)

// ErrOutdated is the cause of a MissingError that the leader already knows of.
var ErrOutdated = errors.New("some of the task's input is being made again")

// Fetcher fetches stage output for all of a worker's tasks. It is safe for
// concurrent use, and one task may have several fetches open.
type Fetcher struct {
	transport *http.Transport
	patience  time.Duration

	mu         sync.Mutex
	prefetched map[share]*prefetched
}

// NewFetcher returns a fetcher that gives up on a worker once it has tried for as
// long as patience without getting a byte. It keeps a connection to each worker
// for each slot, and for each prefetch.
func NewFetcher(identity *certs.Identity, slots int, patience time.Duration) *Fetcher {
	return &Fetcher{patience: patience, prefetched: map[share]*prefetched{}, transport: &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial.Dialer{Timeout: patience}.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &readAheadConn{Conn: conn}, nil
		},
		TLSClientConfig:     identity.ClientConfig(certs.Worker),
		TLSHandshakeTimeout: patience,
		DisableCompression:  true,
		MaxIdleConns:        max(256, (slots+PrefetchDepth)*hostsAtOnce),
		MaxIdleConnsPerHost: slots + PrefetchDepth,
		IdleConnTimeout:     time.Minute,
	}}
}

// Close calls off prefetches, and closes the kept connections.
func (c *Fetcher) Close() {
	c.mu.Lock()
	shares := slices.Collect(maps.Keys(c.prefetched))
	c.mu.Unlock()
	for _, s := range shares {
		c.takePrefetched(s).discard()
	}
	c.transport.CloseIdleConnections()
}

// Request describes one input of one task.
type Request struct {
	Job        id.Job
	Partitions shuffle.Range
	Sources    *Sources
	// Store is the job's output store on this worker.
	Store *Store
	// Step marks a step that the worker takes for the attempt, and both of its ends
	// count as activity. A fetch has a step open except while it waits for its task to read.
	Step func(step string) (end func())
	// Size counts the bytes that the task is given.
	Size *atomic.Int64
	// Outdated asks the leader whether some of the output in Sources has since been lost.
	Outdated func(context.Context) bool
}

type fetch struct {
	Request
	fetcher *Fetcher
	spool   *spool
	feeds   map[*host]*feed
	out     *copier
	frame   []byte
	// endStep closes the step that is open.
	endStep func()
	// waiting counts the feeds that wait for their hosts, and arrived the bytes from all hosts.
	waiting, arrived atomic.Int64
}

// Fetch writes a stream to a pipe, for a shuffle.Reader. It has the sources in
// order, and the partitions of each in order. A *MissingError says which output
// could not be fetched; any other error comes from this machine or from the pipe.
func (c *Fetcher) Fetch(ctx context.Context, request Request, pipe *os.File) error {
	f := &fetch{Request: request, fetcher: c, feeds: map[*host]*feed{}, endStep: request.Step(fetchStep)}
	defer f.close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if len(f.Sources.hosts) > 0 {
		go f.watch(ctx, cancel)
	}
	err := f.connect(ctx)
	if err == nil {
		err = f.stream(pipe)
	}
	// No host is to blame for a fetch that was called off.
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// watch runs beside a fetch. A wait for a host has a deadline of its own, so watch
// reports it as activity. It also ends the fetch if the leader has lost one of the
// sources, since a dead host would otherwise be tried until that deadline.
func (f *fetch) watch(ctx context.Context, cancel context.CancelCauseFunc) {
	for ticks, arrived := time.Tick(watchGap), int64(0); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		before := arrived
		if arrived = f.arrived.Load(); f.waiting.Load() == 0 {
			continue
		}
		f.Step(fetchStep)()
		ask, done := context.WithTimeout(ctx, askLimit)
		if arrived == before && f.Outdated(ask) {
			cancel(&MissingError{Cause: ErrOutdated})
		}
		done()
	}
}

// pauseStep closes the fetch's step while it waits for its task.
func (f *fetch) pauseStep() (resume func()) {
	f.endStep()
	return func() { f.endStep = f.Step(fetchStep) }
}

func (f *fetch) connect(ctx context.Context) (err error) {
	hosts := f.Sources.hosts
	if len(hosts) > hostsAtOnce {
		// In a random order, or every task would ask the same hosts at once.
		hosts = slices.Clone(hosts)
		rand.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
		if f.spool, err = newSpool(f.Store, len(f.Sources.outputs)); err != nil {
			return err
		}
		if err := eachHost(hosts[hostsAtOnce:], func(h *host) error { return f.download(ctx, h) }); err != nil {
			return err
		}
		hosts = hosts[:hostsAtOnce]
	}
	var mu sync.Mutex
	return eachHost(hosts, func(h *host) error {
		d, err := f.call(ctx, h)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			f.feeds[h] = d
		}
		return err
	})
}

// eachHost visits hostsAtOnce hosts at a time. After a failure it starts no more
// visits, but lets the open ones finish, to name as much missing output as it can.
func eachHost(hosts []*host, visit func(*host) error) error {
	var group errgroup.Group
	group.SetLimit(hostsAtOnce)
	var failed atomic.Bool
	errs := make([]error, len(hosts))
	for i, h := range hosts {
		if i >= hostsAtOnce && failed.Load() {
			break
		}
		group.Go(func() error {
			if errs[i] = visit(h); errs[i] != nil {
				failed.Store(true)
			}
			return errs[i]
		})
	}
	first := group.Wait()
	missing := &MissingError{}
	for _, err := range errs {
		if m, ok := errors.AsType[*MissingError](err); ok {
			missing.Cause = cmp.Or(missing.Cause, m.Cause)
			missing.Attempts = append(missing.Attempts, m.Attempts...)
			missing.Unreachable = append(missing.Unreachable, m.Unreachable...)
		}
	}
	if missing.Cause != nil {
		return missing
	}
	return first
}

func (f *fetch) stream(pipe *os.File) error {
	f.out = newCopier(func(b []byte) error {
		defer f.pauseStep()()
		_, err := pipe.Write(b)
		return err
	})
	defer f.out.release()
	f.out.splice = func(file *os.File, e shuffle.Extent) int64 {
		defer f.pauseStep()()
		return splice(pipe, file, e)
	}
	for i, o := range f.Sources.outputs {
		var err error
		if d := f.feeds[o.host]; d != nil {
			err = f.streamRemote(o, d)
		} else if o.host != nil {
			f.beginFrame(o, f.spool.extents[i].Length)
			err = f.out.copyExtent(f.spool.file, f.spool.file, f.spool.extents[i])
		} else {
			err = f.streamLocal(i)
		}
		if err != nil {
			return cmp.Or(f.out.err, err)
		}
	}
	for _, d := range f.feeds {
		d.finish()
	}
	return f.out.flush()
}

func (f *fetch) beginFrame(o output, length int64) {
	if length > 0 {
		f.Size.Add(length)
		f.frame = shuffle.AppendFrameHeader(f.frame[:0], o.task, length)
		f.out.header(f.frame)
	}
}

func (f *fetch) streamRemote(o output, d *feed) error {
	length, err := d.nextLength()
	if err != nil {
		return err
	}
	f.beginFrame(o, length)
	return f.out.copy(d, length)
}

func (f *fetch) streamLocal(i int) error {
	o := f.Sources.outputs[i]
	fragment, err := f.Store.open(o.outputID, f.Partitions)
	if err == nil {
		f.beginFrame(o, fragment.Length)
		err = f.out.copyFragment(fragment)
		fragment.file.release()
	}
	if err == nil || f.out.err != nil {
		return err
	}
	missing := &MissingError{Cause: fmt.Errorf("read %s: %w", f.Sources.describe(o), err)}
	missing.add(o)
	for _, later := range f.Sources.outputs[i+1:] {
		if later.host == nil && !f.Store.has(later.outputID, f.Partitions) {
			missing.add(later)
		}
	}
	return missing
}

func (f *fetch) close() {
	f.endStep()
	for _, d := range f.feeds {
		d.close()
	}
	if f.spool != nil {
		f.spool.file.Close()
	}
}
