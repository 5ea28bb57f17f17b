package exchange

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/shuffle"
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

func parseRequest(w http.ResponseWriter, r *http.Request) (partition int, outputs encodedOutputs, err error) {
	if partition, err = strconv.Atoi(r.PathValue("partition")); err != nil {
		return 0, nil, err
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), maxRequestBytes)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxRequestBytes)); err != nil {
		return 0, nil, err
	}
	outputs = body.Bytes()
	return partition, outputs, outputs.each(func(*wire.Winner) error { return nil })
}

// encodedOutputs is a wire.WinnerList as it arrived. Decoding all of it would
// take several times the memory, for every reducer that is being served.
type encodedOutputs []byte

var winnersField = new(wire.WinnerList).ProtoReflect().Descriptor().Fields().ByName("winners").Number()

// each calls use with one winner at a time, and stops at an error.
func (list encodedOutputs) each(use func(*wire.Winner) error) error {
	var winner wire.Winner
	for len(list) > 0 {
		number, kind, size := protowire.ConsumeField(list)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if number == winnersField && kind == protowire.BytesType {
			_, _, tagBytes := protowire.ConsumeTag(list)
			message, _ := protowire.ConsumeBytes(list[tagBytes:])
			if err := proto.Unmarshal(message, &winner); err != nil {
				return err
			}
			if err := use(&winner); err != nil {
				return err
			}
		}
		list = list[size:]
	}
	return nil
}

func send(out *sink, response *http.ResponseController, shelf Shelf, outputs encodedOutputs, partition int) error {
	var header [8]byte
	flushed, whole := time.Now(), true
	err := outputs.each(func(output *wire.Winner) error {
		p, err := shelf.open(output, partition)
		if err != nil {
			p.length, whole = lacking, false
		} else if !whole {
			p.length, p.index = 0, shuffle.Part{}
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
		return nil
	})
	if err != nil {
		return err
	}
	return out.flush()
}
