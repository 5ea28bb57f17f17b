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

// Client fetches map output for all of a worker's reducers.
type Client struct {
	transport *http.Transport
	patience  time.Duration
}

// NewClient returns a client that gives up on a host after patience without a
// byte from it, and keeps a connection to it for each slot.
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
	// Pulse is in a span of work except while the reducer keeps the fetch waiting.
	Pulse *pulse.Pulse
}

type fetch struct {
	Request
	client *Client
	spool  *spool
	feeds  map[*host]*feed
	out    *sink
	frame  []byte
}

// Fetch writes the partition's stream to a pipe. A *MissingError says what
// could not be had; any other error is this machine's, or the pipe's.
func (c *Client) Fetch(ctx context.Context, request Request, pipe *os.File) error {
	request.Pulse.Begin()
	defer request.Pulse.End()
	f := &fetch{Request: request, client: c, feeds: map[*host]*feed{}}
	defer f.close()
	err := f.connect(ctx)
	if err == nil {
		err = f.stream(pipe)
	}
	// No host is to blame for a fetch that was called off.
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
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
		}
	}
	if missing.Cause != nil {
		return missing
	}
	return first
}

func (f *fetch) stream(pipe *os.File) error {
	f.out = newSink(func(b []byte) error {
		f.Pulse.End()
		defer f.Pulse.Begin()
		_, err := pipe.Write(b)
		return err
	})
	defer f.out.release()
	f.out.splice = func(file *os.File, e shuffle.Extent) int64 {
		f.Pulse.End()
		defer f.Pulse.Begin()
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
		f.frame = shuffle.AppendFrameHeader(f.frame[:0], o.task, length)
		f.out.header(f.frame)
	}
}

func (f *fetch) streamRemote(o source, d *feed) error {
	length, err := d.next()
	if err != nil {
		return err
	}
	f.beginFrame(o, length)
	if err := f.out.copy(d.reader, length); err != nil {
		return d.unreachable(err)
	}
	return nil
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
	for _, d := range f.feeds {
		d.close()
	}
	if f.spool != nil {
		f.spool.file.Close()
	}
}
