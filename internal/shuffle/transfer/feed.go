package transfer

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/raftmr/raftmr/internal/backoff"
	"github.com/raftmr/raftmr/internal/id"
)

// A feed that has broken asks again after firstPause, doubling up to maxPause.
const (
	firstPause = 10 * time.Millisecond
	maxPause   = time.Second
)

// With these errors a host says that it doesn't have the output, so asking again would not help.
var (
	errForgotten = errors.New("it keeps nothing of this job")
	errLacking   = errors.New("it is lost or damaged there")
)

// feed reads one host's share of a fetch. If a response breaks off, the feed asks
// for the outputs that are left and goes on where it was. So its reader sees an
// error only once the host has been out of reach for the fetcher's patience.
type feed struct {
	*fetch
	ctx  context.Context
	host *host
	// response is nil between requests.
	response *response
	// next indexes host.outputs at the one being read. Its length is -1 until
	// that has been read, and received counts the bytes of it handed on.
	next             int
	length, received int64
	// wasted is the time spent on failed requests since the last new data.
	wasted time.Duration
}

// response is the body of one HTTP response.
type response struct {
	*bufio.Reader
	body io.ReadCloser
	// watchdog runs only while the feed waits for its host: a task may take
	// any time over what it already has.
	watchdog *time.Timer
	ctx      context.Context
	cancel   context.CancelCauseFunc
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// call asks a host for its share of the fetch.
func (f *fetch) call(ctx context.Context, h *host) (*feed, error) {
	d := &feed{fetch: f, ctx: ctx, host: h, length: -1}
	return d, d.retry(func() error { return nil })
}

// silenceLimit is how long one request may bring nothing. It leaves time for a
// second request on a new connection.
func (d *feed) silenceLimit() time.Duration { return d.fetcher.patience / 2 }

// retry runs read on an open response, until it succeeds or patience runs out.
func (d *feed) retry(read func() error) error {
	for try := 0; ; try++ {
		pause := backoff.Delay(firstPause, maxPause, try)
		var err error
		if d.response == nil {
			err = d.open()
		}
		if err == nil {
			if err = read(); err == nil {
				return nil
			}
		}
		// Adding up limits and pauses, instead of reading a clock, keeps a freeze
		// of this worker from counting in full against the host.
		if d.wasted += pause; d.response.ctx.Err() != nil {
			d.wasted, err = d.wasted+d.silenceLimit(), context.Cause(d.response.ctx)
		}
		d.close()
		switch {
		case d.ctx.Err() != nil:
			return context.Cause(d.ctx)
		case errors.Is(err, errForgotten):
			return d.missing(d.host.outputs, err)
		case errors.Is(err, errLacking):
			return d.missing(d.host.outputs[d.next:d.next+1], err)
		case d.wasted >= d.fetcher.patience:
			return &MissingError{Unreachable: []id.Worker{d.host.worker}, Cause: d.explain(err)}
		}
		d.waiting.Add(1)
		select {
		case <-time.After(pause):
		case <-d.ctx.Done():
		}
		d.waiting.Add(-1)
	}
}

// open sends a request, and skips what earlier responses have brought.
func (d *feed) open() error {
	a := &response{}
	a.ctx, a.cancel = context.WithCancelCause(d.ctx)
	a.watchdog = time.AfterFunc(d.silenceLimit(), func() { a.cancel(errors.New("it sent nothing for " + d.fetcher.patience.String())) })
	d.response = a
	d.beginWait(a)
	reply, err := d.fetcher.ask(a.ctx, d.Job, share{d.host, d.Partitions}, d.next) //nolint:bodyclose // by close
	d.endWait(a)
	if err != nil {
		return err
	}
	a.body = reply.Body
	a.Reader = bufio.NewReader(readerFunc(func(p []byte) (int, error) {
		d.beginWait(a)
		defer d.endWait(a)
		n, err := a.body.Read(p)
		d.arrived.Add(int64(n))
		return n, err
	}))
	switch {
	case reply.StatusCode == http.StatusNotFound:
		return errForgotten
	case reply.StatusCode != http.StatusOK:
		reason, _ := io.ReadAll(io.LimitReader(a, 200))
		return fmt.Errorf("%s: %s", reply.Status, bytes.TrimSpace(reason))
	case d.length < 0:
		return nil
	}
	// Output is opened by its digest, so another length means that it has gone.
	if length, err := a.readLength(); err != nil {
		return err
	} else if length != d.length {
		return errLacking
	}
	_, err = io.CopyN(io.Discard, a, d.received)
	return err
}

func (d *feed) beginWait(a *response) {
	d.waiting.Add(1)
	a.watchdog.Reset(d.silenceLimit())
}

func (d *feed) endWait(a *response) {
	a.watchdog.Stop()
	d.waiting.Add(-1)
}

func (a *response) readLength() (int64, error) {
	header, err := a.Peek(8)
	if err != nil {
		return 0, err
	}
	length := int64(binary.BigEndian.Uint64(header))
	_, err = a.Discard(8)
	return length, err
}

// nextLength moves on to the host's next output, whose bytes Read then gives.
func (d *feed) nextLength() (length int64, err error) {
	if d.length >= 0 {
		d.next, d.length, d.received = d.next+1, -1, 0
	}
	err = d.retry(func() (err error) {
		length, err = d.response.readLength()
		return err
	})
	if err != nil {
		return 0, err
	}
	if d.wasted = 0; length >= 0 {
		d.length = length
		return length, nil
	}
	// The rest of the response says what else the host lacks.
	missing := d.missing(d.host.outputs[d.next:d.next+1], errLacking)
	for _, later := range d.host.outputs[d.next+1:] {
		if length, err := d.response.readLength(); err != nil {
			break
		} else if length < 0 {
			missing.add(d.Sources.outputs[later])
		}
	}
	return 0, missing
}

// Read must not be asked for more than is left of the present output.
func (d *feed) Read(p []byte) (n int, err error) {
	err = d.retry(func() (err error) {
		if n, err = d.response.Read(p); n > 0 {
			return nil
		}
		return err
	})
	d.received += int64(n)
	d.wasted = 0
	return n, err
}

func (d *feed) missing(outputs []int, cause error) *MissingError {
	missing := &MissingError{Cause: d.explain(cause)}
	for _, i := range outputs {
		missing.add(d.Sources.outputs[i])
	}
	return missing
}

func (d *feed) explain(err error) error {
	return fmt.Errorf("fetch %s output from worker %s at %s: %w", d.Sources.stage, d.host.worker, d.host.address, err)
}

// finish reads the end of a whole response, which frees its connection for reuse.
func (d *feed) finish() { _, _ = d.response.Peek(1) }

func (d *feed) close() {
	if d.response == nil {
		return
	}
	if d.response.body != nil {
		d.response.body.Close()
	}
	d.response.watchdog.Stop()
	d.response.cancel(nil)
	d.response = nil
}
