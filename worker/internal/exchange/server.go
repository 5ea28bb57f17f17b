package exchange

import (
	"encoding/binary"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// Pattern is the route of a Server.
const Pattern = "POST /shuffle/{job}/{partition}"

const (
	// lacking stands in place of a length.
	lacking = -1
	// maxRequestBytes has room for every map of the largest job.
	maxRequestBytes = wire.MaxMaps * 48
	// flushEvery keeps a slow disk with many small outputs from looking like a stall.
	flushEvery = 250 * time.Millisecond
)

// Server serves this worker's map output. Its caller checks who is asking.
type Server struct {
	// Find returns a job's shelf, if the worker keeps anything of that job.
	Find func(id.Job) (Shelf, bool)
	// Served counts the bytes sent.
	Served *atomic.Int64
}

func (s Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	partition, outputs, err := parseRequest(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	shelf, ok := s.Find(id.Job(r.PathValue("job")))
	if !ok {
		http.Error(w, "this worker keeps nothing of that job", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	out := newSink(func(b []byte) error {
		s.Served.Add(int64(len(b)))
		_, err := w.Write(b)
		return err
	})
	defer out.release()
	if send(out, http.NewResponseController(w), shelf, outputs, partition) != nil {
		panic(http.ErrAbortHandler) // the way to cut a response short
	}
}

func parseRequest(w http.ResponseWriter, r *http.Request) (partition int, outputs []*wire.Winner, err error) {
	if partition, err = strconv.Atoi(r.PathValue("partition")); err != nil {
		return 0, nil, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		return 0, nil, err
	}
	var list wire.WinnerList
	err = proto.Unmarshal(body, &list)
	return partition, list.GetWinners(), err
}

func send(out *sink, response *http.ResponseController, shelf Shelf, outputs []*wire.Winner, partition int) error {
	var header [8]byte
	flushed, whole := time.Now(), true
	for _, output := range outputs {
		p, err := shelf.open(output, partition)
		if err != nil {
			p.length, whole = lacking, false
		} else if !whole {
			p.length, p.extents = 0, nil
		}
		binary.BigEndian.PutUint64(header[:], uint64(p.length))
		out.header(header[:])
		if p.file != nil {
			err := out.copyPart(p)
			p.file.Close()
			if err != nil {
				return err
			}
		}
		if time.Since(flushed) > flushEvery {
			if out.flush() != nil || response.Flush() != nil {
				return io.ErrClosedPipe
			}
			flushed = time.Now()
		}
	}
	return out.flush()
}
