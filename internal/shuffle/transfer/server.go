package transfer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/shuffle"
	"github.com/raftmr/raftmr/internal/wire"
)

// Pattern is the route of a Server.
const Pattern = "POST /shuffle/{job}/{first}/{count}"

const (
	// lacking is sent in place of the length of an output that is lost or damaged.
	lacking = -1
	// maxRequestBytes has room for every task of the largest stage.
	maxRequestBytes = wire.MaxMaps * outputIDBytes
	// flushEvery bounds the time for which small fragments wait in the buffer, so
	// that a slow disk doesn't look like a worker that has stopped responding.
	flushEvery = 250 * time.Millisecond
)

// Server serves this worker's stage output. Its caller checks who is asking.
type Server struct {
	// Find returns a job's store, if the worker has one.
	Find func(id.Job) (*Store, bool)
	// Served counts the bytes sent.
	Served *atomic.Int64
}

func (s Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	partitions, outputs, err := parseRequest(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	store, ok := s.Find(id.Job(r.PathValue("job")))
	if !ok {
		http.Error(w, "this worker keeps nothing of that job", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	conn, _ := r.Context().Value(connKey{}).(*gatheringConn)
	out := newCopier(func(b []byte) (err error) {
		s.Served.Add(int64(len(b)))
		if conn != nil && r.ProtoMajor == 1 {
			send := conn.gather()
			defer func() { err = errors.Join(err, send()) }()
		}
		_, err = w.Write(b)
		return err
	})
	defer out.release()
	if send(out, http.NewResponseController(w), store, outputs, partitions) != nil {
		panic(http.ErrAbortHandler) // This is how net/http cuts a response short.
	}
}

// parseRequest leaves the list of outputs encoded.
func parseRequest(w http.ResponseWriter, r *http.Request) (partitions shuffle.Range, outputs []byte, err error) {
	if partitions.First, err = strconv.Atoi(r.PathValue("first")); err != nil {
		return partitions, nil, err
	}
	if partitions.Count, err = strconv.Atoi(r.PathValue("count")); err != nil {
		return partitions, nil, err
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), maxRequestBytes)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxRequestBytes)); err != nil {
		return partitions, nil, err
	}
	if body.Len()%outputIDBytes != 0 {
		return partitions, nil, errors.New("the list of outputs is cut short")
	}
	return partitions, body.Bytes(), nil
}

func send(out *copier, response *http.ResponseController, store *Store, outputs []byte, partitions shuffle.Range) error {
	var header [8]byte
	flushed, complete := time.Now(), true
	for encoded := range slices.Chunk(outputs, outputIDBytes) {
		fragment, err := store.open(decodeOutputID(encoded), partitions)
		if err != nil {
			fragment.Length, complete = lacking, false
		} else if !complete {
			fragment.Fragment = shuffle.Fragment{}
		}
		binary.BigEndian.PutUint64(header[:], uint64(fragment.Length))
		out.header(header[:])
		if fragment.file != nil {
			err := out.copyFragment(fragment)
			fragment.file.release()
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
