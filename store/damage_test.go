package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

// metaEnd is where the meaningful part of a meta page ends.
const metaEnd = 80

// editLog changes a log file behind the store's back, and leaves a valid bbolt file.
func editLog(t *testing.T, path string, edit func(*bbolt.Tx) error) {
	db, err := bbolt.Open(path, 0, &bbolt.Options{NoFreelistSync: true})
	check(t, err)
	check(t, errors.Join(db.Update(edit), db.Close()))
}

// Two of three nodes hold the last entry. One of them is down, and the other
// has lost the entry, so it must not help the third to lead.
func TestNodeThatLostTheEndOfItsLogDoesNotVote(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(t *testing.T, path string, earlier []byte){
		"a bit of the meta page": func(t *testing.T, path string, _ []byte) {
			file := readFile(t, path)
			at := newerMeta(file) + 64
			overwrite(t, path, at, []byte{file[at] ^ 1})
		},
		"an earlier file": func(t *testing.T, path string, earlier []byte) { overwrite(t, path, 0, earlier) },
		"the last entry": func(t *testing.T, path string, _ []byte) {
			editLog(t, path, func(tx *bbolt.Tx) error {
				last, _ := tx.Bucket(entriesBucket).Cursor().Last()
				return tx.Bucket(entriesBucket).Delete(last)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, 3, noTimers)
			leader, _ := c.leader(c.hosts...)
			victim, behind := c.except(leader)[0], c.except(leader)[1]
			path := victim.stateFile(logFile)
			behind.kill()
			earlier := readFile(t, path)
			c.write(1, leader)
			victim.kill()
			leader.kill()
			damage(t, path, earlier)

			c.start(victim, behind)
			victim.awaitReason("no leader to admit")
			behind.awaitReason("1 of 3 voters are in reach")
			c.start(leader)
			c.awaitMembers(c.hosts...)
		})
	}
}

// lastCommit is a state folder's files before and after one more commit.
type lastCommit struct {
	dir                   string
	logBefore, logAfter   []byte
	markBefore, markAfter []byte
}

func commitOnce(t *testing.T, dir string) lastCommit {
	d, err := openDisk(dir)
	check(t, err)
	c := lastCommit{dir: dir, logBefore: readFile(t, filepath.Join(dir, logFile)), markBefore: readFile(t, filepath.Join(dir, markFile))}
	end := d.status().end
	check(t, d.StoreLog(&raft.Log{Index: end.Index + 1, Term: end.Term, Type: raft.LogNoop}))
	check(t, d.Close())
	c.logAfter, c.markAfter = readFile(t, filepath.Join(dir, logFile)), readFile(t, filepath.Join(dir, markFile))
	return c
}

// leave puts the given meta page and mark in the folder. All other pages are
// those after the commit, because bbolt syncs them before it writes the meta page.
func (c lastCommit) leave(t *testing.T, meta, mark []byte) {
	overwrite(t, filepath.Join(c.dir, logFile), newerMeta(c.logAfter), meta)
	check(t, os.Truncate(filepath.Join(c.dir, markFile), int64(len(mark))))
	overwrite(t, filepath.Join(c.dir, markFile), 0, mark)
}

// tornMeta returns the meta page as it is when only the first bytes were written.
func (c lastCommit) tornMeta(written int) []byte {
	at := newerMeta(c.logAfter)
	return append(bytes.Clone(c.logAfter[at:at+written]), c.logBefore[at+written:at+metaEnd]...)
}

func TestInterruptedCommitIsNotDamageButALostOneIs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeHistory(t, dir, 8, 100)
	c := commitOnce(t, dir)
	whole := c.tornMeta(metaEnd)
	metas := [][]byte{make([]byte, metaEnd), bytes.Repeat([]byte("garbage "), metaEnd/8)}
	metas = append(metas, whole)
	// A write that lacks only the end of its checksum may look like a flipped bit.
	for written := range metaEnd - 3 {
		metas = append(metas, c.tornMeta(written))
	}
	for _, meta := range metas {
		wantEnd := uint64(8)
		if bytes.Equal(meta, whole) {
			wantEnd++
		}
		for _, mark := range [][]byte{c.markBefore, nil, c.markAfter[:5], make([]byte, len(c.markAfter))} {
			c.leave(t, meta, mark)
			if got, err := readState(dir); err != nil || got.end().Index != wantEnd {
				t.Fatalf("with the meta page %x and the mark %x, the log ends at %d (%v), want %d", meta, mark, got.end().Index, err, wantEnd)
			}
		}
		if c.leave(t, meta, c.markAfter); !bytes.Equal(meta, whole) {
			_, err := readState(dir)
			wantError(t, err, ErrDamaged, "was written")
		}
	}

	// A power loss left the mark behind, and a bit of the meta page flipped as well.
	for at := 16; at < metaEnd; at++ {
		meta := bytes.Clone(whole)
		meta[at] ^= 1 << (at % 8)
		c.leave(t, meta, c.markBefore)
		_, err := readState(dir)
		wantError(t, err, ErrDamaged, "meta page")
	}
}

func TestClusterThatLostPowerInTheMiddleOfAWriteStartsAgain(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, nil)
	c.write(10, c.hosts...)
	for _, h := range c.hosts {
		h.kill()
	}
	for _, h := range c.hosts {
		commit := commitOnce(t, h.core().disk.dir)
		commit.leave(t, commit.tornMeta(70), commit.markBefore)
	}
	c.start(c.hosts...)
	c.write(1, c.hosts...)
	c.awaitAgreement(c.hosts...)
}

func TestPageThatGoesBadWhileTheNodeRunsIsAnError(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeHistory(t, dir, 24, pageSize)
	path := filepath.Join(dir, logFile)
	kinds := pageKinds(t, path)
	d, err := openDisk(dir)
	check(t, err)
	defer d.Close()
	for number, kind := range kinds {
		if kind == "branch" {
			overwrite(t, path, number*pageSize, make([]byte, pageSize))
		}
	}
	wantError(t, d.logDB.GetLog(1, new(raft.Log)), nil, "bad page")
}

// stoppedFollower returns a cluster, and a stopped member that has a snapshot and a log.
func stoppedFollower(t *testing.T, inSnapshot, inLog string) (*cluster, *host) {
	c := startCluster(t, 3, nil)
	leader, term := c.leader(c.hosts...)
	h := c.except(leader)[0]
	apply := func(entry string) {
		_, err := term.Apply(t.Context(), []byte(entry))
		check(t, err)
		c.awaitAgreement(c.hosts...)
	}
	apply(inSnapshot)
	check(t, h.core().raft.Snapshot().Error())
	apply(inLog)
	h.kill()
	return c, h
}

func TestWhatIsNotDamageIsRefusedAndChangesNothing(t *testing.T) {
	t.Parallel()
	outdate := func(_ *testing.T, h *host) func() {
		h.outdated = true
		return func() { h.outdated = false }
	}
	for name, test := range map[string]struct {
		inSnapshot, inLog, cause string
		obstruct                 func(*testing.T, *host) (undo func())
	}{
		"newer state": {inSnapshot: fromTheFuture, cause: fromTheFuture, obstruct: outdate},
		"newer entry": {inLog: fromTheFuture, cause: fromTheFuture, obstruct: outdate},
		"newer snapshot file": {cause: "run a newer raftmr", obstruct: func(t *testing.T, h *host) func() {
			path := h.stateFile(snapshotFile)
			replaceInFile(t, path, `"Format":1`, `"Format":2`)
			return func() { replaceInFile(t, path, `"Format":2`, `"Format":1`) }
		}},
		"locked log": {cause: "in use by another process", obstruct: func(t *testing.T, h *host) func() {
			db, err := bbolt.Open(h.stateFile(logFile), 0, &bbolt.Options{ReadOnly: true})
			check(t, err)
			return func() { check(t, db.Close()) }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, h := stoppedFollower(t, test.inSnapshot, test.inLog)
			before := h.identity.Get().ID
			undo := test.obstruct(t, h)
			untouched(t, h.dir, func() {
				err := h.open(c.hosts...)
				wantError(t, err, nil, test.cause)
				check(t, unless(!errors.Is(err, ErrDamaged), "%v is called damage", err))
			})
			undo()
			c.start(h)
			if c.awaitAgreement(c.hosts...); h.identity.Get().ID != before {
				t.Fatal("the node took a new id")
			}
		})
	}
}

// A power loss can take away the evidence of a lost write, after the leader has removed the node's old id.
func TestANodeThatHasAskedForANewIDNeverReturnsToItsOld(t *testing.T) {
	t.Parallel()
	c, h := stoppedFollower(t, "first", "second")
	leader, _ := c.leader(c.except(h)...)
	before, path := h.identity.Get().ID, h.stateFile(logFile)
	intact, err := os.ReadFile(path)
	check(t, err)
	check(t, os.Truncate(path, 100))
	c.network.cut(h, leader)
	c.start(h)
	eventually(t, func() error {
		who, err := h.dataDir.identity()
		return errors.Join(err, unless(who.Replaced, "the node has not asked to join"))
	})
	h.kill()
	check(t, os.WriteFile(path, intact, 0o600))
	c.network.heal()
	c.start(h)
	if c.awaitAgreement(c.hosts...); h.identity.Get().ID == before {
		t.Fatal("the node has its old id")
	}
}

func TestEntryOfANewerFormatStopsARunningNode(t *testing.T) {
	t.Parallel()
	c, h := stoppedFollower(t, "first", "second")
	h.outdated = true
	c.start(h)
	c.awaitAgreement(c.hosts...)
	_, term := c.leader(c.except(h)...)
	for _, entry := range []string{fromTheFuture, "later"} {
		_, err := term.Apply(t.Context(), []byte(entry))
		check(t, err)
	}
	wantError(t, h.failure(), nil, fromTheFuture)
	if check(t, h.Close()); len(h.state.all()) != 2 {
		t.Fatalf("the node applied %q", h.state.all())
	}
}

// The limit is the whole process's, so this test is not parallel.
func TestLackOfDescriptorsIsNotDamage(t *testing.T) {
	dir := t.TempDir()
	check(t, createState(dir, nil, nil))
	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	_, err := readState(dir)
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	wantError(t, err, syscall.EMFILE, logFile)
	check(t, unless(!errors.Is(err, ErrDamaged), "%v is called damage", err))
}

func TestOnlyEvidenceOfLossCountsAsDamage(t *testing.T) {
	t.Parallel()
	for cause, want := range map[syscall.Errno]bool{
		syscall.ENOENT: true, syscall.EIO: true,
		syscall.EACCES: false, syscall.EROFS: false, syscall.ENOMEM: false, syscall.ENFILE: false, syscall.ESTALE: false,
	} {
		err := readFailure(logFile, &fs.PathError{Op: "open", Path: logFile, Err: cause})
		if errors.Is(err, ErrDamaged) != want || !errors.Is(err, cause) {
			t.Errorf("%v gives %q", cause, err)
		}
		if cause == syscall.EROFS {
			wantError(t, err, cause, "must be writable")
		}
	}
}
