// Package exchange moves map output to reducers.
//
// A reducer's worker asks each host once, for one partition of all the maps
// that won there, and joins the answers into one stream in map order:
//
//	POST /shuffle/JOB/PARTITION, with a wire.WinnerList of attempts and digests
//
// The answer has, for each attempt in turn, a big-endian 64-bit length and that
// many bytes. A length of -1 means that the host lacks that output. After the
// first of those it sends no more data, only -1 or 0, so that one try finds all
// that is lost.
//
// Output is stored by attempt and opened by digest. A map that runs again never
// reuses a file, and a reducer never gets other content than the log names. The
// bytes themselves are checked by the reducer.
package exchange

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/shuffle"
	"github.com/raftmr/raftmr/internal/wire"
)

// Shelf is the folder that holds one job's map output on this worker.
type Shelf string

func (s Shelf) path(attempt id.Attempt) string {
	return filepath.Join(string(s), "map-"+strconv.FormatUint(uint64(attempt), 10))
}

// Create returns the empty file for an attempt's output.
func (s Shelf) Create(attempt id.Attempt) (*os.File, error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return nil, err
	}
	return open(s.path(attempt), syscall.O_RDWR|syscall.O_CREAT|syscall.O_EXCL)
}

// Discard deletes an attempt's output.
func (s Shelf) Discard(attempt id.Attempt) {
	_ = os.Remove(s.path(attempt)) // what stays goes with the job's scratch
}

// open spares the five system calls with which os.OpenFile finds that a regular
// file can't be polled. A job opens maps × reducers of them.
func open(path string, flags int) (*os.File, error) {
	for {
		fd, err := syscall.Open(path, flags|syscall.O_CLOEXEC, 0o600)
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if err != syscall.EINTR {
			return nil, &os.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

// part is one partition of one map's output. Its user closes the file.
type part struct {
	file   *os.File
	index  shuffle.Part
	length int64
	// uncached is set if the file is to be read with readUncached.
	uncached bool
}

func (s Shelf) open(output *wire.Winner, partition int) (part, error) {
	file, err := open(s.path(id.Attempt(output.GetAttempt())), syscall.O_RDONLY)
	if err != nil {
		return part{}, err
	}
	p := part{file: file}
	if p.index, err = shuffle.Partition(file, output.GetDigest(), partition); err != nil {
		file.Close()
		return part{}, err
	}
	p.length = p.index.Length
	// Small extents gain more from the kernel's reading ahead, for other reducers.
	// A long index is read again from the file, which needs the cache.
	if p.length > p.index.Extents*spliceBytes && p.index.Extents <= shuffle.MaxHeldExtents {
		info, err := file.Stat()
		p.uncached = err == nil && info.Mode() == evictedMode && bypassCache(file) == nil
	}
	return p, nil
}

func (s Shelf) has(output *wire.Winner, partition int) bool {
	p, err := s.open(output, partition)
	if err == nil {
		p.file.Close()
	}
	return err == nil
}

// bufferBytes is large enough to make system calls rare, and small enough to
// stay in a core's cache.
const bufferBytes = 256 << 10

var buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}
