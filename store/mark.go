package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/raftmr/raftmr/store/internal/boltfile"
)

// markSyncDelay is how long the mark may go unsynced. Waiting lets one sync
// cover many commits, and keeps it out of the way of the log's own.
const markSyncDelay = 100 * time.Millisecond

// commitMark is a small file that holds the number of the log file's last
// transaction. The seal can't show that the whole log file has gone back to an
// earlier transaction, which is what bbolt does when its newer meta page is bad.
//
// The mark is written after the transaction is synced and before anything is
// acknowledged, but it is synced in the background. So it is never ahead of a
// whole log file, and only a power loss can leave it behind.
type commitMark struct {
	file *os.File

	mu      sync.Mutex
	syncDue bool
	syncErr error
}

// openCommitMark opens or creates the mark in dir, and records a transaction.
// If durable is set, a new file's name is synced.
func openCommitMark(dir string, transaction uint64, durable bool) (*commitMark, error) {
	path := filepath.Join(dir, markFile)
	_, missing := os.Stat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	m := &commitMark{file: file}
	if err = m.record(transaction); err == nil && missing != nil && durable {
		err = syncDir(dir)
	}
	if err != nil {
		return nil, errors.Join(err, m.close())
	}
	return m, nil
}

func (m *commitMark) record(transaction uint64) error {
	number := encodeUint64(transaction)
	if _, err := m.file.WriteAt(binary.BigEndian.AppendUint32(number, crc32.Checksum(number, castagnoli)), 0); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.syncDue {
		m.syncDue = true
		time.AfterFunc(markSyncDelay, m.sync)
	}
	return m.syncErr
}

func (m *commitMark) sync() {
	m.mu.Lock()
	m.syncDue = false
	m.mu.Unlock()
	if err := m.file.Sync(); err != nil {
		m.mu.Lock()
		m.syncErr = err
		m.mu.Unlock()
	}
}

func (m *commitMark) close() error { return m.file.Close() }

// storedMark is a commit mark as it was found at the start.
type storedMark struct {
	// present is false in a folder that was written before there were marks
	// and seals. Its log file gets both when it is opened.
	present bool
	// transaction is zero if the mark is garbled, as a power loss may leave it.
	transaction uint64
}

func readMark(dir string) (storedMark, error) {
	b, err := os.ReadFile(filepath.Join(dir, markFile))
	if errors.Is(err, fs.ErrNotExist) {
		return storedMark{}, nil
	}
	if err != nil || len(b) < 8+crc32.Size || binary.BigEndian.Uint32(b[8:]) != crc32.Checksum(b[:8], castagnoli) {
		return storedMark{present: true}, err
	}
	return storedMark{true, binary.BigEndian.Uint64(b)}, nil
}

// checkRollback returns an error if the log file has lost a transaction that
// may have been acknowledged.
//
// A bad meta page is not enough for that. If the mark has not passed the other
// page, a power loss interrupted the commit, and nothing was acknowledged. A
// cluster that lost power may have such a page on every node, and must start.
func (m storedMark) checkRollback(meta boltfile.Meta) error {
	if m.transaction > meta.Transaction {
		return fmt.Errorf("it ends at transaction %d, but transaction %d was written", meta.Transaction, m.transaction)
	}
	if meta.OtherFlipped || meta.OtherInvalid && !m.present {
		return errors.New("a meta page fails its checksum")
	}
	return nil
}
