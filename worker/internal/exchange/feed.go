package exchange

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// feed is one host's answer to one reducer.
type feed struct {
	sources *Sources
	host    *host
	body    io.ReadCloser
	reader  *bufio.Reader
	// read counts the lengths read.
	read int

	// watchdog runs only while the feed waits for its host: a reducer may take
	// any time over what it already has.
	watchdog *time.Timer
	patience time.Duration
	ctx      context.Context
	cancel   context.CancelCauseFunc
}

// call asks a host for its part of a partition.
func (f *fetch) call(ctx context.Context, h *host) (*feed, error) {
	d := &feed{sources: f.Sources, host: h, patience: f.client.patience}
	d.ctx, d.cancel = context.WithCancelCause(ctx)
	d.watchdog = time.AfterFunc(d.patience, func() { d.cancel(fmt.Errorf("it sent nothing for %v", d.patience)) })
	defer d.watchdog.Stop()
	if err := d.open(f.client.transport, fmt.Sprintf("/shuffle/%s/%d", f.Job, f.Partition)); err != nil {
		defer d.close()
		return nil, d.unreachable(err)
	}
	return d, nil
}

func (d *feed) open(transport http.RoundTripper, path string) error {
	address := url.URL{Scheme: "https", Host: d.host.info.GetAddress(), Path: path}
	request, err := http.NewRequestWithContext(d.ctx, http.MethodPost, address.String(), bytes.NewReader(d.host.request))
	if err != nil {
		return err
	}
	// Lets net/http try again when a kept connection turns out to be dead.
	request.Header["Idempotency-Key"] = nil
	response, err := transport.RoundTrip(request) //nolint:bodyclose // by close
	if err != nil {
		return err
	}
	d.body, d.reader = response.Body, bufio.NewReader(d)
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(d.body, 200))
		return fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(reason))
	}
	return nil
}

func (d *feed) Read(p []byte) (int, error) {
	d.watchdog.Reset(d.patience)
	defer d.watchdog.Stop()
	return d.body.Read(p)
}

func (d *feed) readLength() (int64, error) {
	header, err := d.reader.Peek(8)
	if err != nil {
		return 0, err
	}
	d.read++
	length := int64(binary.BigEndian.Uint64(header))
	_, err = d.reader.Discard(8)
	return length, err
}

// next returns the length of the host's next output, whose bytes then follow.
func (d *feed) next() (int64, error) {
	length, err := d.readLength()
	if err != nil {
		return 0, d.unreachable(err)
	}
	if length >= 0 {
		return length, nil
	}
	missing := &MissingError{Cause: d.explain(errors.New("it is lost or damaged there"))}
	for {
		if length < 0 {
			missing.add(d.sources.outputs[d.host.outputs[d.read-1]])
		}
		if d.read == len(d.host.outputs) {
			return 0, missing
		}
		if length, err = d.readLength(); err != nil {
			return 0, d.unreachable(err)
		}
	}
}

// unreachable gives up on all of the host's output, even what has arrived: the
// reducer's next attempt would need that again.
func (d *feed) unreachable(err error) error {
	if d.ctx.Err() != nil {
		err = context.Cause(d.ctx)
	}
	missing := &MissingError{Cause: d.explain(err)}
	for _, i := range d.host.outputs {
		missing.add(d.sources.outputs[i])
	}
	return missing
}

func (d *feed) explain(err error) error {
	return fmt.Errorf("fetch map output from worker %s at %s: %w", d.host.info.GetId(), d.host.info.GetAddress(), err)
}

// finish reads the end of a whole answer, which frees its connection for reuse.
func (d *feed) finish() { _, _ = d.reader.Peek(1) }

func (d *feed) close() {
	if d.body != nil {
		d.body.Close()
	}
	d.cancel(nil)
}
