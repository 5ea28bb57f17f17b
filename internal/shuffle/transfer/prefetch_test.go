package transfer

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

func TestAFetchUsesTheRequestsThatWereSentAhead(t *testing.T) {
	r := newRig(t, 3, time.Minute)
	for i := range 6 {
		r.addMap(i%3, 2, block{0, 100}, block{1, bufferBytes})
	}
	asked := make(chan struct{}, 100)
	r.meddle = func(_ int, w http.ResponseWriter, request *http.Request, server Server) {
		asked <- struct{}{}
		server.ServeHTTP(w, request)
	}
	sources := r.sources()
	for _, partition := range []int{0, 1, 1} {
		r.fetcher.Prefetch(testJob, sources, only(partition))
	}
	for range 4 {
		select {
		case <-asked:
		case <-time.After(time.Minute):
			t.Fatal("a host was not asked before the fetch")
		}
	}
	for _, partition := range []int{1, 0} {
		var got []byte
		r.check(r.fetchWith(t.Context(), sources, only(partition), func(stream io.Reader) { got, _ = io.ReadAll(stream) }))
		if !bytes.Equal(got, r.want(partition)) {
			t.Errorf("partition %d has the wrong bytes", partition)
		}
	}
	if n := r.requests.Load(); n != 4 {
		t.Errorf("made %d requests, want one for each partition and other host", n)
	}
}

func TestAFetchAsksAgainIfItsPrefetchFailsOrHangs(t *testing.T) {
	for name, fail := range map[string]func(*http.Request){
		"fails": func(*http.Request) { panic(http.ErrAbortHandler) },
		"hangs": func(request *http.Request) {
			_, _ = io.Copy(io.Discard, request.Body)
			<-request.Context().Done()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2, 2*time.Second)
			r.addMaps(4)
			var failed atomic.Bool
			r.meddle = func(_ int, w http.ResponseWriter, request *http.Request, server Server) {
				if failed.CompareAndSwap(false, true) {
					fail(request)
				} else {
					server.ServeHTTP(w, request)
				}
			}
			sources := r.sources()
			r.fetcher.Prefetch(testJob, sources, only(0))
			var got []byte
			r.check(r.fetchWith(t.Context(), sources, only(0), func(stream io.Reader) { got, _ = io.ReadAll(stream) }))
			if !bytes.Equal(got, r.want(0)) {
				t.Error("the stream has the wrong bytes")
			}
		})
	}
}
