package transfer

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/shuffle"
)

// keepOpenFor is how long a store keeps files open. Every reader of a shuffle takes
// a fragment of every file, and opening one costs ten times as much as reading a
// small fragment. The time is short, so that a deleted file soon frees its space.
const keepOpenFor = time.Second

// keptFiles has an element for each file that any store keeps open. Its capacity
// bounds their memory, and leaves most of the process's descriptors for other uses.
var keptFiles = func() chan struct{} {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // If this fails, no files are kept.
	return make(chan struct{}, min(1024, limit.Cur/4))
}()

// Store is the folder that holds one job's stage output on this worker. It is safe
// for concurrent use.
type Store struct {
	dir string

	mu   sync.Mutex
	kept map[id.Attempt]*openFile
	// expiring is set while a timer is running that will close the kept files.
	expiring bool
}

// NewStore does no I/O. The folder is made when it is first needed.
func NewStore(dir string) *Store { return &Store{dir: dir, kept: map[id.Attempt]*openFile{}} }

// Path returns where an attempt's output is.
func (s *Store) Path(attempt id.Attempt) string {
	return filepath.Join(s.dir, "output-"+strconv.FormatUint(uint64(attempt), 10))
}

// Create returns the empty file for an attempt's output.
func (s *Store) Create(attempt id.Attempt) (*os.File, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	return openRegular(s.Path(attempt), syscall.O_RDWR|syscall.O_CREAT|syscall.O_EXCL)
}

// Discard deletes an attempt's output.
func (s *Store) Discard(attempt id.Attempt) {
	_ = os.Remove(s.Path(attempt)) // If this fails, the file goes when the job's folder is deleted.
	s.forget(attempt)
}

// openFragment is a fragment and the file that it is in, which its user releases.
type openFragment struct {
	shuffle.Fragment
	file *openFile
}

func (s *Store) open(output outputID, partitions shuffle.Range) (openFragment, error) {
	file, err := s.acquire(output.attempt)
	if err != nil {
		return openFragment{}, err
	}
	fragment, err := shuffle.Locate(file, file.size, output.digest[:], partitions)
	if err != nil {
		file.release()
		return openFragment{}, err
	}
	return openFragment{fragment, file}, nil
}

func (s *Store) has(output outputID, partitions shuffle.Range) bool {
	fragment, err := s.open(output, partitions)
	if err == nil {
		fragment.file.release()
	}
	return err == nil
}

// acquire returns an attempt's file for the caller to release. The first files to
// be opened are the ones kept. Readers go round all the files in turn, so keeping
// the latest instead would always close the one that is needed next.
func (s *Store) acquire(attempt id.Attempt) (*openFile, error) {
	s.mu.Lock()
	file := s.kept[attempt]
	if file != nil {
		file.users.Add(1)
	}
	s.mu.Unlock()
	if file != nil {
		return file, nil
	}
	file, err := openOutput(s.Path(attempt))
	if err == nil {
		s.keep(attempt, file)
	}
	return file, err
}

func (s *Store) keep(attempt id.Attempt, file *openFile) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept[attempt] != nil {
		return
	}
	select {
	case keptFiles <- struct{}{}:
	default:
		return
	}
	file.users.Add(1)
	s.kept[attempt] = file
	if !s.expiring {
		s.expiring = true
		time.AfterFunc(keepOpenFor, s.CloseFiles)
	}
}

func (s *Store) forget(attempt id.Attempt) {
	s.mu.Lock()
	file := s.kept[attempt]
	delete(s.kept, attempt)
	s.mu.Unlock()
	if file != nil {
		<-keptFiles
		file.release()
	}
}

// CloseFiles closes the files that the store keeps open, as soon as no fetch is
// reading them. The store does so by itself within a second, and stays usable.
func (s *Store) CloseFiles() {
	s.mu.Lock()
	attempts := slices.Collect(maps.Keys(s.kept))
	s.expiring = false
	s.mu.Unlock()
	for _, attempt := range attempts {
		s.forget(attempt)
	}
}
