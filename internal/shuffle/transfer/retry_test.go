package transfer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/raftmr/raftmr/internal/id"
)

func (r *rig) expectUnreachable(cause string, want ...id.Worker) {
	r.Helper()
	_, err := r.fetch(0)
	missing, ok := errors.AsType[*MissingError](err)
	if !ok {
		r.Fatalf("got %v, want hosts that are out of reach", err)
	}
	if slices.Sort(missing.Unreachable); !slices.Equal(missing.Unreachable, want) || len(missing.Attempts) > 0 || !strings.Contains(err.Error(), cause) {
		r.Fatalf("got hosts %v and attempts %v because %q, want only hosts %v because %q", missing.Unreachable, missing.Attempts, err, want, cause)
	}
}

// refuse makes a host refuse new connections. One that stays open keeps the
// system from giving the port to another test's server.
func (r *rig) refuse(host int) {
	before := r.dials.Load()
	conn, err := net.Dial("tcp", r.ports[host].Addr().String())
	r.check(err)
	r.Cleanup(func() { conn.Close() })
	for r.dials.Load() == before {
		runtime.Gosched()
	}
	r.check(r.ports[host].Close())
}

func TestHostsThatGiveNoAnswerAreNamedAndTheirOutputIsNotCalledLost(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4, 2*time.Second)
	r.addMaps(8)
	r.refuse(1)
	r.refuse(3)
	r.expectUnreachable("refused", "w1", "w3")
}

func TestAFetchEndsOnceTheLeaderHasLostItsHost(t *testing.T) {
	const hosts = 3 * hostsAtOnce
	r := newRig(t, hosts, time.Hour)
	r.addMaps(2 * hosts)
	r.refuse(5)
	r.outdated.Store(true)
	for range 4 { // it may be among those spooled, or not
		r.expectMissing(ErrOutdated.Error())
	}
}

func TestAHostThatHasForgottenTheJobLosesAllItsOutput(t *testing.T) {
	r := newRig(t, 2, time.Hour)
	r.addMaps(4)
	r.meddle = func(_ int, w http.ResponseWriter, request *http.Request, server Server) {
		server.Find = func(id.Job) (*Store, bool) { return nil, false }
		server.ServeHTTP(w, request)
	}
	r.expectMissing("keeps nothing", 2, 4)
}

func TestAHostThatAlwaysStopsPartWayIsGivenUp(t *testing.T) {
	for _, freeze := range []bool{true, false} {
		t.Run(fmt.Sprint("frozen ", freeze), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 2, 2*time.Second)
			r.addMaps(4)
			r.meddle = func(_ int, w http.ResponseWriter, request *http.Request, _ Server) {
				_, _ = io.Copy(io.Discard, request.Body)
				_, _ = w.Write([]byte{0, 0, 0, 0, 0, 0, 0, 9, 1})
				if w.(http.Flusher).Flush(); freeze {
					<-request.Context().Done()
				}
			}
			r.expectUnreachable("worker w1", "w1")
		})
	}
}

// cutWriter breaks its response off after a number of bytes.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(b []byte) (int, error) {
	n, _ := w.ResponseWriter.Write(b[:min(len(b), w.left)])
	if w.left -= n; n < len(b) {
		w.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, nil
}

func (w *cutWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestAnAnswerThatBreaksOffAnywhereIsResumed(t *testing.T) {
	r := newRig(t, 2, time.Hour)
	r.addMap(1, 2, block{0, 3})
	r.addMap(1, 2, block{1, 1})
	r.addMap(0, 2, block{0, 2})
	r.addMap(1, 2, block{0, 1}, block{0, 2})
	var cut atomic.Int64
	r.meddle = func(_ int, w http.ResponseWriter, request *http.Request, server Server) {
		// The second answer breaks too, perhaps within what it has to repeat.
		if tries := r.requests.Load(); tries <= 2 {
			w = &cutWriter{w, int(cut.Load() / tries)}
		}
		server.ServeHTTP(w, request)
	}
	for ; cut.Load() == 0 || r.requests.Load() > 1; cut.Add(1) {
		r.requests.Store(0)
		if got, err := r.fetch(0); err != nil || !bytes.Equal(got, r.want(0)) {
			t.Fatalf("cut after %d bytes: got %x and %v, want %x", cut.Load(), got, err, r.want(0))
		}
	}
	if cut.Load() < 3*8 {
		t.Errorf("only %d places were cut", cut.Load())
	}
}

func TestAConnectionThatGoesSilentIsReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, 4*time.Second)
	r.addMaps(4)
	r.meddle = func(_ int, w http.ResponseWriter, request *http.Request, server Server) {
		if r.requests.Load() > 1 {
			server.ServeHTTP(w, request)
			return
		}
		_, _ = io.Copy(io.Discard, request.Body)
		<-request.Context().Done()
	}
	if got, err := r.fetch(0); err != nil || !bytes.Equal(got, r.want(0)) {
		t.Fatalf("got %d bytes and %v", len(got), err)
	}
}
