package sorter

import (
	"errors"

	"github.com/raftmr/raftmr/internal/shuffle"
	"github.com/raftmr/raftmr/mr/internal/memory"
)

// Sorter sorts any amount of pairs.
type Sorter struct {
	// Pairs counts what was added. Spills and SpilledBytes count sorted runs
	// written, those of merge passes too.
	Pairs, Spills, SpilledBytes int64

	arena    *memory.Arena
	buffer   *Buffer
	dir      string
	progress func()
	runs     *runFile
	// large holds a block that is larger than the buffer.
	large []byte
}

// New returns a sorter that takes size bytes of arena and spills into dir. It
// calls progress for each block that it spills.
func New(arena *memory.Arena, size int, dir string, progress func()) *Sorter {
	return &Sorter{arena: arena, buffer: NewBuffer(arena.Take(size)), dir: dir, progress: progress}
}

// Add copies in a pair that is small beside the sorter's memory.
func (s *Sorter) Add(key, value []byte) error {
	for !s.buffer.Add(key, value) {
		if s.buffer.Len() == 0 {
			return errors.New("a pair is larger than the memory for sorting")
		}
		if err := s.spill(); err != nil {
			return err
		}
	}
	return nil
}

// AddBlock has read fill size bytes with pairs, where they will be sorted.
func (s *Sorter) AddBlock(size int, read func([]byte) error) error {
	b := s.buffer
	if !b.fits(size) {
		if err := s.spill(); err != nil {
			return err
		}
		if !b.fits(size) {
			return s.addLargeBlock(size, read)
		}
	}
	at := b.used
	b.used += size
	if err := read(b.data[at:b.used]); err != nil {
		return err
	}
	for {
		stop, err := b.index(at)
		if err != nil || stop == b.used {
			return err
		}
		rest := b.data[stop:b.used]
		if err := s.spill(); err != nil {
			return err
		}
		at, b.used = 0, copy(b.data, rest)
	}
}

// addLargeBlock takes a block that doesn't fit the empty buffer. Such a block is
// a single pair, unless it was made with another budget.
func (s *Sorter) addLargeBlock(size int, read func([]byte) error) error {
	if s.large == nil {
		s.large = s.arena.TakeBeyond(shuffle.MaxPairBytes + shuffle.PairOverheadBytes)
	}
	pairs := s.large[:size]
	if err := read(pairs); err != nil {
		return err
	}
	for at := 0; at < size; {
		keyStart, keyEnd := shuffle.Field(pairs, at)
		if _, at = shuffle.Field(pairs, keyEnd); at > size {
			return ErrMalformed
		}
		s.Pairs++
		single := &Cursor{data: pairs, entries: []entry{{0, uint32(keyStart), uint32(keyEnd - keyStart)}}}
		if err := s.writeRun(single); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sorter) spill() error {
	if s.buffer.Len() == 0 {
		return nil
	}
	s.Pairs += int64(s.buffer.Len())
	return s.writeRun(s.buffer.Drain())
}

func (s *Sorter) writeRun(pairs *Cursor) (err error) {
	if s.runs == nil {
		if s.runs, err = newRunFile(s.dir, len(s.buffer.data)); err != nil {
			return err
		}
	}
	before := s.runs.size
	err = s.runs.write(pairs, s.progress)
	s.Spills++
	s.SpilledBytes += s.runs.size - before
	return err
}

// Sort ends the adding and returns all the pairs in order.
func (s *Sorter) Sort() (*Cursor, error) {
	if s.runs == nil {
		s.Pairs += int64(s.buffer.Len())
		return s.buffer.Drain(), nil
	}
	if err := s.spill(); err != nil {
		return nil, err
	}
	for fanIn(s.runs.runs, len(s.buffer.data)) < len(s.runs.runs) {
		if err := s.mergePass(); err != nil {
			return nil, err
		}
	}
	return newMerge(s.runs.file, s.runs.runs, s.mergeSpace(s.runs.runs)), nil
}

// mergePass merges neighbouring runs, which keeps equal keys in order, into a new file.
func (s *Sorter) mergePass() error {
	old := s.runs
	defer old.file.Close()
	s.runs = nil
	for runs := old.runs; len(runs) > 0; {
		n := fanIn(runs, len(s.buffer.data))
		if err := s.writeRun(newMerge(old.file, runs[:n], s.mergeSpace(runs[:n]))); err != nil {
			return err
		}
		runs = runs[n:]
	}
	return nil
}

// mergeSpace is the buffer's memory, unless even two runs' pairs don't fit there.
func (s *Sorter) mergeSpace(runs []run) []byte {
	need := mergeBytes(runs)
	if need <= len(s.buffer.data) {
		return s.buffer.data
	}
	if need > len(s.large) {
		s.large = s.arena.TakeBeyond(2 * need)
	}
	return s.large
}

// Close deletes the scratch file.
func (s *Sorter) Close() {
	if s.runs != nil {
		s.runs.file.Close()
	}
}
