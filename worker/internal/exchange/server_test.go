package exchange

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

func TestARequestForManyMapsIsHeldOnlyAsItArrived(t *testing.T) {
	var list wire.WinnerList
	for attempt := range uint32(50_000) {
		list.Winners = append(list.Winners, &wire.Winner{Attempt: attempt, Digest: make([]byte, 32)})
	}
	body, err := proto.Marshal(&list)
	if err != nil {
		t.Fatal(err)
	}
	liveBytes := func() int64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, during := liveBytes(), int64(0)
	shelf, mux := Shelf(t.TempDir()), http.NewServeMux()
	mux.Handle(Pattern, Server{Served: new(atomic.Int64), Find: func(id.Job) (Shelf, bool) {
		during = liveBytes()
		return shelf, true
	}})
	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/shuffle/job/0", bytes.NewReader(body)))
	t.Logf("a request of %d bytes took %d bytes of memory", len(body), during-before)
	if during-before > int64(len(body))*3/2 || response.Body.Len() != 8*len(list.GetWinners()) {
		t.Errorf("that is too much, or the answer of %d bytes is wrong", response.Body.Len())
	}
	runtime.KeepAlive(body)
}
