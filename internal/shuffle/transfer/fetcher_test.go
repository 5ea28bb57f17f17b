package transfer

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/pipe"
	"github.com/raftmr/raftmr/internal/shuffle"
)

const testJob = id.Job("00000000000000aa")

// rig is some workers with stage output. The first is the reading task's own.
type rig struct {
	testing.TB
	fetcher *Fetcher
	stores  []*Store
	ports   []net.Listener
	list    []Source
	// blocks has what each task wrote to each partition.
	blocks   [][]bytes.Buffer
	requests atomic.Int64
	dials    atomic.Int64
	// meddle, if set, stands in for a host's server.
	meddle func(host int, w http.ResponseWriter, r *http.Request, server Server)
	// outdated is what the leader would say of the list of winners.
	outdated atomic.Bool
}

func newRig(t testing.TB, hosts int, patience time.Duration) *rig {
	identities, err := certs.Ephemeral()
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{TB: t, fetcher: NewFetcher(identities[certs.Worker], 1, patience)}
	t.Cleanup(r.fetcher.Close)
	for host := range hosts {
		store := NewStore(t.TempDir())
		t.Cleanup(store.CloseFiles)
		server := Server{Served: new(atomic.Int64), Find: func(job id.Job) (*Store, bool) { return store, job == testJob }}
		mux := http.NewServeMux()
		mux.HandleFunc(Pattern, func(w http.ResponseWriter, request *http.Request) {
			if r.requests.Add(1); r.meddle != nil {
				r.meddle(host, w, request, server)
			} else {
				server.ServeHTTP(w, request)
			}
		})
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		r.check(err)
		s := &http.Server{Handler: mux, ConnContext: ConnContext, ErrorLog: log.New(io.Discard, "", 0)}
		s.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				r.dials.Add(1)
			}
		}
		go func() { _ = s.Serve(tls.NewListener(Listener{listener}, identities[certs.Worker].ServerConfig())) }()
		t.Cleanup(func() { s.Close() })
		r.stores, r.ports = append(r.stores, store), append(r.ports, listener)
	}
	return r
}

type block struct{ partition, size int }

// addMap puts the next map's output on a host. Map n's attempt is n+1.
func (r *rig) addMap(host, partitions int, blocks ...block) {
	task, frames := id.Task(len(r.list)), make([]bytes.Buffer, partitions)
	r.list = append(r.list, Source{Task: task, Attempt: id.Attempt(task + 1), Worker: id.Worker(fmt.Sprint("w", host)), Address: r.ports[host].Addr().String()})
	r.blocks = append(r.blocks, frames)
	winner := &r.list[task]
	if len(blocks) == 0 {
		return
	}
	file, err := r.stores[host].Create(winner.Attempt)
	r.check(err)
	defer file.Close()
	writer, noise := shuffle.NewWriter(file, partitions), rand.NewChaCha8([32]byte{byte(task)})
	for _, b := range blocks {
		payload := make([]byte, b.size)
		_, _ = noise.Read(payload)
		r.check(writer.WriteBlock(b.partition, payload))
		_, err := shuffle.WriteBlock(&frames[b.partition], payload)
		r.check(err)
	}
	winner.Digest, err = writer.Finish()
	r.check(err)
}

// stream returns what a fetch of these sources and partitions must give.
func (r *rig) stream(list []Source, partitions shuffle.Range) (stream []byte) {
	for _, source := range list {
		var frame []byte
		for _, blocks := range r.blocks[source.Task][partitions.First:][:partitions.Count] {
			frame = append(frame, blocks.Bytes()...)
		}
		if len(frame) > 0 {
			stream = append(shuffle.AppendFrameHeader(stream, source.Task, int64(len(frame))), frame...)
		}
	}
	return stream
}

func only(partition int) shuffle.Range { return shuffle.Range{First: partition, Count: 1} }

func (r *rig) want(partition int) []byte { return r.stream(r.list, only(partition)) }

// addMaps deals n small maps out to the hosts in turn.
func (r *rig) addMaps(n int) {
	for i := range n {
		r.addMap(i%len(r.stores), 1, block{0, 100})
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) sources() *Sources {
	return NewSources("w0", "", r.list)
}

func (r *rig) fetchWith(ctx context.Context, sources *Sources, partitions shuffle.Range, reduce func(io.Reader)) error {
	stream, w, err := pipe.New()
	r.check(err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer stream.Close()
		reduce(stream)
	}()
	err = r.fetcher.Fetch(ctx, Request{
		Job: testJob, Partitions: partitions, Sources: sources, Store: r.stores[0], Step: func(string) func() { return func() {} }, Size: new(atomic.Int64),
		Outdated: func(context.Context) bool { return r.outdated.Load() },
	}, w)
	w.Close()
	<-done
	return err
}

func (r *rig) fetch(partition int) (got []byte, err error) {
	err = r.fetchWith(r.Context(), r.sources(), only(partition), func(stream io.Reader) { got, _ = io.ReadAll(stream) })
	return got, err
}

func (r *rig) expectMissing(cause string, want ...id.Attempt) {
	r.Helper()
	_, err := r.fetch(0)
	missing, ok := errors.AsType[*MissingError](err)
	if !ok {
		r.Fatalf("got %v, want missing output", err)
	}
	if slices.Sort(missing.Attempts); !slices.Equal(missing.Attempts, want) || !strings.Contains(err.Error(), cause) {
		r.Fatalf("got attempts %v because %q, want %v because %q", missing.Attempts, err, want, cause)
	}
}

func TestStreamIsInTaskOrderWithOneRequestPerHost(t *testing.T) {
	for _, hosts := range []int{1, 3, hostsAtOnce + 6} {
		t.Run(fmt.Sprint(hosts, " hosts"), func(t *testing.T) {
			const partitions = 3
			r, random := newRig(t, hosts, time.Minute), rand.New(rand.NewPCG(1, uint64(hosts)))
			sizes := []int{1, 500, spliceBytes - 9, spliceBytes, bufferBytes + 1}
			for host := range hosts {
				r.addMap(host, partitions, block{0, 1})
			}
			for range 60 {
				blocks := make([]block, random.IntN(6))
				for i := range blocks {
					blocks[i] = block{random.IntN(partitions), sizes[random.IntN(len(sizes))]}
				}
				r.addMap(random.IntN(hosts), partitions, blocks...)
			}
			for partition := range partitions {
				if got, err := r.fetch(partition); err != nil || !bytes.Equal(got, r.want(partition)) {
					t.Fatalf("partition %d: got %d bytes and %v, want %d other bytes", partition, len(got), err, len(r.want(partition)))
				}
			}
			if requests, dials := r.requests.Load(), r.dials.Load(); int(requests) != partitions*(hosts-1) || int(dials) != hosts-1 {
				t.Errorf("made %d requests on %d connections, want one connection per other host and one request on it per partition", requests, dials)
			}
		})
	}
}

func TestAnyRunOfPartitionsOfAnyRunOfTasksCanBeFetchedAtOnce(t *testing.T) {
	const hosts, tasks, partitions = 3, 12, 5
	r, random := newRig(t, hosts, time.Minute), rand.New(rand.NewPCG(1, 2))
	for range tasks {
		blocks := make([]block, random.IntN(12))
		for i := range blocks {
			blocks[i] = block{random.IntN(partitions), 1 + random.IntN(2*spliceBytes)}
		}
		r.addMap(random.IntN(hosts), partitions, blocks...)
	}
	var fetches sync.WaitGroup
	for range 40 {
		from, first := random.IntN(tasks), random.IntN(partitions)
		list, wanted := r.list[from:][:1+random.IntN(tasks-from)], shuffle.Range{First: first, Count: 1 + random.IntN(partitions-first)}
		fetches.Go(func() {
			var got []byte
			err := r.fetchWith(t.Context(), NewSources("w0", "", list), wanted, func(stream io.Reader) { got, _ = io.ReadAll(stream) })
			if err != nil || !bytes.Equal(got, r.stream(list, wanted)) {
				t.Errorf("partitions %+v of %d tasks from %d: got %d wrong bytes and %v", wanted, len(list), from, len(got), err)
			}
		})
	}
	fetches.Wait()
}

func TestOneTryNamesAllThatAHostLacks(t *testing.T) {
	for host, name := range []string{"local", "remote"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2, time.Minute)
			r.addMaps(10)
			at := func(n int) id.Attempt { return id.Attempt(2*n + host + 1) }
			r.stores[host].Discard(at(1))
			r.check(os.Truncate(r.stores[host].Path(at(3)), 50))
			r.list[at(4)-1].Digest[0]++
			r.expectMissing("output", at(1), at(3), at(4))
		})
	}
}

func TestSlowReducerIsNoStall(t *testing.T) {
	t.Parallel()
	const patience = time.Second
	r := newRig(t, 2, patience)
	r.addMap(1, 1, block{0, 4 << 20})
	var got []byte
	r.check(r.fetchWith(t.Context(), r.sources(), only(0), func(stream io.Reader) {
		time.Sleep(2 * patience)
		got, _ = io.ReadAll(stream)
	}))
	if !bytes.Equal(got, r.want(0)) {
		t.Fatal("the stream differs")
	}
}

func TestNoHostIsBlamedForTheReducersEnd(t *testing.T) {
	for host := range 2 {
		r := newRig(t, 2, time.Minute)
		r.addMap(host, 1, block{0, 4 << 20})
		err := r.fetchWith(t.Context(), r.sources(), only(0), func(io.Reader) {})
		if err == nil || errors.As(err, new(*MissingError)) {
			t.Errorf("output on host %d and a closed pipe: got %v, want the pipe's error", host, err)
		}
	}
	r := newRig(t, 2, time.Minute)
	r.addMaps(2)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.meddle = func(int, http.ResponseWriter, *http.Request, Server) { cancel() }
	if err := r.fetchWith(ctx, r.sources(), only(0), func(stream io.Reader) { _, _ = io.ReadAll(stream) }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled fetch: got %v", err)
	}
}

func TestKeptConnectionThatDiedIsReplaced(t *testing.T) {
	r := newRig(t, 2, time.Minute)
	r.addMaps(2)
	r.meddle = func(_ int, w http.ResponseWriter, request *http.Request, server Server) {
		if r.requests.Load() == 2 {
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, request)
	}
	for range 2 {
		if got, err := r.fetch(0); err != nil || !bytes.Equal(got, r.want(0)) {
			t.Fatalf("got %d bytes and %v", len(got), err)
		}
	}
}

func BenchmarkFetch(b *testing.B) {
	for host, place := range []string{"local", "remote"} {
		for _, shape := range []struct{ maps, blocks, size int }{{4, 64, 256 << 10}, {2000, 1, 200}} {
			b.Run(fmt.Sprintf("%s/%d maps", place, shape.maps), func(b *testing.B) {
				r := newRig(b, 2, time.Minute)
				for range shape.maps {
					r.addMap(host, 2, slices.Repeat([]block{{0, shape.size}, {1, 1}}, shape.blocks)...)
				}
				sources, buf := r.sources(), make([]byte, 256<<10)
				b.SetBytes(int64(len(r.want(0))))
				for b.Loop() {
					r.check(r.fetchWith(b.Context(), sources, only(0), func(stream io.Reader) {
						for err := error(nil); err == nil; {
							_, err = stream.Read(buf)
						}
					}))
				}
			})
		}
	}
}
