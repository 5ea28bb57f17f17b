package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// The slow link has this delay and this speed in each direction.
	linkDelay          = 50 * time.Millisecond
	linkBytesPerSecond = 25_000_000
	// A connection has room for packetsInFlight, which is a little more than one round trip of data.
	packetBytes     = 64 << 10
	packetsInFlight = 48
	// slowShuffleBytes is the input. A quarter of it crosses the link in each direction.
	slowShuffleBytes = 400_000_000
)

// slowShuffle races a sort with many reducers, on workers that reach each other
// over a slow link, against sending the same number of bytes over that link.
func (b *bench) slowShuffle(ctx context.Context) error {
	const name = "slow link"
	if !strings.HasPrefix(name, b.onlyRace) {
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	dir, err := os.MkdirTemp(b.scratch, "slow-")
	if err != nil {
		return err
	}
	c, err := startCluster(ctx, b.binary, dir, 0)
	if err != nil {
		return err
	}
	defer c.Close()
	for n := range slots {
		address, err := c.ReserveAddress()
		if err != nil {
			return err
		}
		advertised, err := startLink(ctx, address)
		if err != nil {
			return err
		}
		worker := c.NewProcess(fmt.Sprint("w", n))
		worker.Args = []string{"worker", "--cluster", c.Addresses()[0], "--data", worker.Dir, "--slots", "1", "--listen", address, "--advertise", advertised}
		c.Workers = append(c.Workers, worker)
		if err := worker.Start(); err != nil {
			return err
		}
	}
	if err := c.AwaitHealthy(ctx); err != nil {
		return err
	}
	input := b.lines().sized(inputFiles, slowShuffleBytes)
	plain := contender{name: "one plain download", input: &input, run: func(ctx context.Context, _, output string) (usage, error) {
		if err := os.Mkdir(output, 0o755); err != nil {
			return usage{}, err
		}
		return measure(nil, nil, func() error { return downloadOverLink(ctx, slowShuffleBytes/(slots*slots)) })
	}}
	return b.hold(ctx, race{name: name, input: input, sorted: true, contenders: []contender{plain, raftmrOn(c, "100 reducers", "sort", "--reducers", "100")}})
}

func downloadOverLink(ctx context.Context, size int64) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server, err := serve(ctx, func(conn net.Conn) { _, _ = conn.Write(make([]byte, size)) }) // The reader sees any failure.
	if err != nil {
		return err
	}
	address, err := startLink(ctx, server)
	if err != nil {
		return err
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.CopyN(io.Discard, conn, size)
	return err
}

// serve handles connections to a new loopback address until ctx ends.
func serve(ctx context.Context, handle func(net.Conn)) (address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String(), nil
}

// startLink returns an address that leads to target over a slow link, which all
// connections to that address share.
func startLink(ctx context.Context, target string) (address string, err error) {
	var up, down direction
	return serve(ctx, func(near net.Conn) {
		time.Sleep(2 * linkDelay) // This stands for TCP's handshake.
		far, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		var both errgroup.Group
		both.Go(func() error { return up.carry(near, far) })
		both.Go(func() error { return down.carry(far, near) })
		_ = both.Wait() // The two ends see any failure.
	})
}

// direction is one half of a link.
type direction struct {
	mu sync.Mutex
	// free is when it will have sent all that it has been given.
	free time.Time
}

// arrival queues size bytes, and returns when they will be at the other end.
func (d *direction) arrival(size int) time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	if now := time.Now(); d.free.Before(now) {
		d.free = now
	}
	d.free = d.free.Add(time.Duration(size) * time.Second / linkBytesPerSecond)
	return d.free.Add(linkDelay)
}

// carry copies until from ends, and then closes to.
func (d *direction) carry(from, to net.Conn) (err error) {
	defer to.Close()
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, packetsInFlight)
	go func() {
		defer close(packets)
		for {
			data := make([]byte, packetBytes)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			packets <- packet{data[:n], d.arrival(n)}
		}
	}()
	for p := range packets {
		if time.Sleep(time.Until(p.due)); err == nil {
			_, err = to.Write(p.data)
		}
	}
	return err
}
