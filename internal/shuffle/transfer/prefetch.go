package transfer

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/shuffle"
)

// PrefetchDepth is how many of a worker's queued tasks should be prefetched for. It
// keeps a link busy if a round trip takes up to that many times as long as a task.
const PrefetchDepth = 6

// prefetchLife is how long a response is kept for a task that doesn't start. Only
// tasks that take about a second or less are queued.
const prefetchLife = 3 * time.Second

// share is what one host has of one fetch.
type share struct {
	host       *host
	partitions shuffle.Range
}

// prefetched is a request that was sent before its task started.
type prefetched struct {
	cancel context.CancelFunc
	expiry *time.Timer
	// Once done is closed, reply is the response, or nil if the request failed.
	done  chan struct{}
	reply *http.Response
}

// Prefetch sends the requests of a fetch that is likely to come, and does not wait.
// The fetch then needs no round trip. Its data waits in the sockets' buffers, which
// bound the memory that it takes.
func (c *Fetcher) Prefetch(job id.Job, sources *Sources, partitions shuffle.Range) {
	if len(sources.hosts) > hostsAtOnce {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range sources.hosts {
		s := share{h, partitions}
		if c.prefetched[s] != nil {
			continue
		}
		ctx, cancel := context.WithCancel(context.Background())
		p := &prefetched{cancel: cancel, done: make(chan struct{})}
		p.expiry = time.AfterFunc(prefetchLife, func() { c.takePrefetched(s).discard() })
		c.prefetched[s] = p
		go func() {
			defer close(p.done)
			// The fetch will ask again, and meet any lasting failure itself.
			p.reply, _ = c.send(ctx, job, s, 0) //nolint:bodyclose // by the feed, or by discard
		}()
	}
}

// takePrefetched returns nil if no request has been sent for a share.
func (c *Fetcher) takePrefetched(s share) *prefetched {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.prefetched[s]
	if p != nil {
		p.expiry.Stop()
		delete(c.prefetched, s)
	}
	return p
}

func (p *prefetched) discard() {
	if p == nil {
		return
	}
	p.cancel()
	if <-p.done; p.reply != nil {
		p.reply.Body.Close()
	}
}

// ask returns a host's response for its share, less the first skip outputs. The end of ctx breaks it off.
func (c *Fetcher) ask(ctx context.Context, job id.Job, s share, skip int) (*http.Response, error) {
	if skip == 0 {
		if p := c.takePrefetched(s); p != nil {
			context.AfterFunc(ctx, p.cancel)
			if <-p.done; p.reply != nil {
				return p.reply, nil
			}
		}
	}
	return c.send(ctx, job, s, skip)
}

func (c *Fetcher) send(ctx context.Context, job id.Job, s share, skip int) (*http.Response, error) {
	address := url.URL{Scheme: "https", Host: s.host.address, Path: fmt.Sprintf("/shuffle/%s/%d/%d", job, s.partitions.First, s.partitions.Count)}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(s.host.request[skip*outputIDBytes:]))
	if err != nil {
		return nil, err
	}
	return c.transport.RoundTrip(request)
}
