package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// A state folder holds two files.
const (
	logFile      = "log.db"
	snapshotFile = "snapshot"
)

var (
	keyTerm = []byte("CurrentTerm") // the library's own key
	// keySnapshot holds the index that the snapshot has reached, by which a
	// missing snapshot is noticed even when the log is empty.
	keySnapshot = []byte("SnapshotIndex")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checkedLog adds a checksum to each entry, which bbolt lacks.
type checkedLog struct{ *raftboltdb.BoltStore }

func openLog(dir string, options bbolt.Options) (checkedLog, error) {
	options.Timeout = time.Second // the default waits for the lock for ever
	// The file never shrinks, so after a compaction its list of free pages
	// is long, and would be written out with every entry.
	options.NoFreelistSync, options.FreelistType = true, bbolt.FreelistMapType
	options.InitialMmapSize = 1 << 20
	db, err := raftboltdb.New(raftboltdb.Options{Path: filepath.Join(dir, logFile), BoltOptions: &options, NoSync: options.NoSync})
	return checkedLog{db}, err
}

func checksum(e *raft.Log) uint32 {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(e.Type)}, e.Index), e.Term)
	return crc32.Update(crc32.Checksum(append(head, e.Extensions...), castagnoli), castagnoli, e.Data)
}

func (l checkedLog) StoreLog(e *raft.Log) error { return l.StoreLogs([]*raft.Log{e}) }

func (l checkedLog) StoreLogs(entries []*raft.Log) error {
	sealed := make([]*raft.Log, len(entries))
	for i, e := range entries {
		sealed[i] = new(*e)
		sealed[i].Extensions = binary.BigEndian.AppendUint32(slices.Clip(e.Extensions), checksum(e))
	}
	return l.BoltStore.StoreLogs(sealed)
}

func (l checkedLog) GetLog(index uint64, e *raft.Log) error {
	*e = raft.Log{}
	if err := l.BoltStore.GetLog(index, e); err != nil {
		return err
	}
	if end := len(e.Extensions) - crc32.Size; end >= 0 {
		sum := binary.BigEndian.Uint32(e.Extensions[end:])
		if e.Extensions = e.Extensions[:end]; sum == checksum(e) && e.Index == index {
			return nil
		}
	}
	return fmt.Errorf("log entry %d fails its checksum", index)
}

// createState fills a new state folder. Nothing reads it until the identity
// file names it, so its writes need not be atomic, and share one sync.
func createState(dir string, founders roster, start *snapshot) (err error) {
	log, err := openLog(dir, bbolt.Options{NoSync: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Sync(), log.Close()) }()
	if start != nil {
		return errors.Join(start.save(dir), log.SetUint64(keySnapshot, start.Index), log.SetUint64(keyTerm, start.Term))
	}
	if founders != nil {
		err = log.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(founders.configuration())})
	}
	return errors.Join(err, log.SetUint64(keySnapshot, 0), log.SetUint64(keyTerm, 1))
}

// storedState is what a state folder holds.
type storedState struct {
	term     uint64
	snapshot *snapshot   // nil if none was ever taken
	entries  []*raft.Log // those after the snapshot
	// staleLog is set if a crash came between installing a leader's snapshot
	// and dropping the log that it replaced.
	staleLog bool
}

// readState reads and checks all of a state folder, and changes nothing. The
// library would start on whatever it could read, and vote as if it had never
// acknowledged the rest.
func readState(dir string) (s storedState, err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil { // how bbolt reports a bad page
			err = fmt.Errorf("%s: %v", logFile, p)
		}
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			err = fmt.Errorf("%s is %w: %w", dir, ErrDamaged, err)
		}
	}()
	log, err := openLog(dir, bbolt.Options{ReadOnly: true})
	if err != nil {
		return s, err
	}
	defer log.Close()
	term, termErr := log.GetUint64(keyTerm)
	promised, promisedErr := log.GetUint64(keySnapshot)
	first, firstErr := log.FirstIndex()
	last, lastErr := log.LastIndex()
	if err := errors.Join(termErr, promisedErr, firstErr, lastErr); err != nil {
		return s, err
	}
	s.term = term

	var base position
	if s.snapshot, err = loadSnapshot(dir); err == nil {
		base = s.snapshot.position
	} else if !errors.Is(err, os.ErrNotExist) {
		return s, err
	}
	if base.Index < promised || first > base.Index+1 {
		return s, errors.New("the latest snapshot is missing")
	}
	s.staleLog = last != 0 && last < base.Index
	for index := first; index != 0 && index <= last && !s.staleLog; index++ {
		e := new(raft.Log)
		if err := log.GetLog(index, e); err != nil {
			return s, err
		}
		if index > base.Index {
			s.entries = append(s.entries, e)
		}
		s.staleLog = index == base.Index && e.Term != base.Term
	}
	return s, nil
}

// end is the position of the last entry.
func (s storedState) end() position {
	if len(s.entries) > 0 {
		return positionOf(s.entries[len(s.entries)-1])
	}
	if s.snapshot != nil {
		return s.snapshot.position
	}
	return position{}
}

func (s storedState) roster() roster {
	for _, e := range slices.Backward(s.entries) {
		if e.Type == raft.LogConfiguration {
			return rosterOf(raft.DecodeConfiguration(e.Data))
		}
	}
	if s.snapshot != nil {
		return s.snapshot.Roster.Seats
	}
	return nil
}

// position identifies a log entry.
type position struct{ Term, Index uint64 }

func positionOf(e *raft.Log) position { return position{e.Term, e.Index} }

// after is the comparison by which Raft grants votes.
func (p position) after(q position) bool {
	return p.Term > q.Term || p.Term == q.Term && p.Index > q.Index
}
