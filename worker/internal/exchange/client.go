package exchange

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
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
	"github.com/raftmr/raftmr/worker/internal/pulse"
)

// hostsAtOnce bounds one reducer's open requests. That many hosts feed it
// directly; the answers of any others go through a file first.
const hostsAtOnce = 16

const (
	fetchStep = "reading map output"
	// A fetch that has had no data for watchGap asks the leader why, and waits
	// up to askLimit for the answer.
	watchGap = 250 * time.Millisecond
	askLimit = time.Second
)

// ErrOutdated is the cause of a MissingError that the leader already knows of.
var ErrOutdated = errors.New("some map output is being made again")

// Client fetches map output for all of a worker's reducers.
type Client struct {
	transport *http.Transport
	patience  time.Duration
}

// NewClient returns a client that gives up on a host after trying for as long as
// patience without a byte from it, and keeps a connection to it for each slot.
func NewClient(identity *certs.Identity, slots int, patience time.Duration) *Client {
	return &Client{patience: patience, transport: &http.Transport{
		DialContext:         dial.Dialer{Timeout: patience}.DialContext,
		TLSClientConfig:     identity.ClientConfig(certs.Worker),
		TLSHandshakeTimeout: patience,
		DisableCompression:  true,
		MaxIdleConns:        max(256, slots*hostsAtOnce),
		MaxIdleConnsPerHost: slots,
		IdleConnTimeout:     time.Minute,
	}}
}

// Close closes the kept connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Request is one reducer's need.
type Request struct {
	Job       id.Job
	Partition int
	Sources   *Sources
	// Shelf is the job's, on this worker.
	Shelf Shelf
	// Pulse has a step open except while the reducer keeps the fetch waiting.
	Pulse *pulse.Pulse
	// Size counts the bytes that the reducer is given.
	Size *atomic.Int64
	// Outdated asks the leader whether some of the output in Sources has since been lost.
	Outdated func(context.Context) bool
}

type fetch struct {
	Request
	client *Client
	spool  *spool
	feeds  map[*host]*feed
	out    *sink
	frame  []byte
	// endStep closes the step that is open in Pulse.
	endStep func()
	// waiting counts the feeds that wait for their hosts, and arrived the bytes from all hosts.
	waiting, arrived atomic.Int64
}

// Fetch writes the partition's stream to a pipe. A *MissingError says what
// could not be had; any other error is this machine's, or the pipe's.
func (c *Client) Fetch(ctx context.Context, request Request, pipe *os.File) error {
	f := &fetch{Request: request, client: c, feeds: map[*host]*feed{}, endStep: request.Pulse.Begin(fetchStep)}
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

// watch looks after a fetch while it waits for a host. That wait has a deadline
// of its own, so it counts as progress. It ends early if the leader has lost a
// worker, since a host that is dead would otherwise be tried to the end.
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
		f.Pulse.Beat()
		ask, done := context.WithTimeout(ctx, askLimit)
		if arrived == before && f.Outdated(ask) {
			cancel(&MissingError{Cause: ErrOutdated})
		}
		done()
	}
}

// pauseStep closes the fetch's step while it waits for the reducer.
func (f *fetch) pauseStep() (resume func()) {
	f.endStep()
	return func() { f.endStep = f.Pulse.Begin(fetchStep) }
}

func (f *fetch) connect(ctx context.Context) (err error) {
	hosts := f.Sources.hosts
	if len(hosts) > hostsAtOnce {
		// In a random order, or every reducer would ask the same hosts at once.
		hosts = slices.Clone(hosts)
		rand.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
		if f.spool, err = newSpool(f.Shelf, len(f.Sources.outputs)); err != nil {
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

// eachHost visits hostsAtOnce at a time. After a failure it lets those finish,
// to name as much missing output as it can, and starts no more.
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
	f.out = newSink(func(b []byte) error {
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
			err = f.out.copyExtent(f.spool.file, f.spool.extents[i])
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

func (f *fetch) beginFrame(o source, length int64) {
	if length > 0 {
		f.Size.Add(length)
		f.frame = shuffle.AppendFrameHeader(f.frame[:0], o.task, length)
		f.out.header(f.frame)
	}
}

func (f *fetch) streamRemote(o source, d *feed) error {
	length, err := d.nextLength()
	if err != nil {
		return err
	}
	f.beginFrame(o, length)
	return f.out.copy(d, length)
}

func (f *fetch) streamLocal(i int) error {
	o := f.Sources.outputs[i]
	p, err := f.Shelf.open(o.winner, f.Partition)
	if err == nil {
		f.beginFrame(o, p.length)
		err = f.out.copyPart(p)
		p.file.Close()
	}
	if err == nil || f.out.err != nil {
		return err
	}
	missing := &MissingError{Cause: fmt.Errorf("read the output of map %d: %w", o.task, err)}
	missing.add(o)
	for _, later := range f.Sources.outputs[i+1:] {
		if later.host == nil && !f.Shelf.has(later.winner, f.Partition) {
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
