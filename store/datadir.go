package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/hashicorp/raft"

	"github.com/raftmr/raftmr/internal/id"
)

const (
	// dataDirFormat rises whenever an earlier release would misread anything in
	// the folder, the state machine's entries and snapshots included.
	dataDirFormat = 2
	identityFile  = "node.json"
	statePrefix   = "raft-"
)

// identity is the content of identityFile. Replacing that file is the one atomic
// step that forms, joins, restores or recovers a cluster. The state folder that it
// names is complete beforehand, and any other state folder is a leftover.
type identity struct {
	Format  int           `json:"format"`
	ID      raft.ServerID `json:"id"`
	Cluster id.Cluster    `json:"cluster,omitempty"` // empty until the node has joined
	// JoinedIndex is the log index of a committed configuration that includes ID.
	JoinedIndex uint64 `json:"seated,omitempty"`
	// Founders is the cluster's first configuration, if this node is in it.
	Founders configuration `json:"founders,omitempty"`
	// Replaced means that the state was damaged, and that the node has asked to join under another ID.
	Replaced bool `json:"replaced,omitempty"`
}

// dataDir is a coordinator's data folder, which this process has locked.
type dataDir struct {
	path string
	lock *flock.Flock
}

// lockDataDir locks the folder itself, so that a refusal leaves no file behind.
func lockDataDir(path string) (*dataDir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder %s: %w", path, err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is %w: stop that one first, or check --data", path, ErrInUse)
	}
	return &dataDir{path, lock}, nil
}

func (f *dataDir) unlock() { _ = f.lock.Close() } // Even a close that fails releases the lock.

// identity reads which node the folder belongs to. It returns the zero value for an
// unused folder.
func (f *dataDir) identity() (identity, error) {
	var who identity
	data, err := os.ReadFile(filepath.Join(f.path, identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		if len(f.stateDirs()) > 0 {
			return who, fmt.Errorf("the data folder %s holds a log but no %s: put that file back, or empty the folder", f.path, identityFile)
		}
		return who, nil
	}
	if err != nil {
		return who, fmt.Errorf("read the data folder: %w", err)
	}
	err = json.Unmarshal(data, &who)
	if who.Format > dataDirFormat {
		return who, fmt.Errorf("the data folder %s has format %d, and this raftmr reads format %d: run a newer raftmr", f.path, who.Format, dataDirFormat)
	}
	if err != nil || who.Format < 1 || who.ID == "" {
		return who, fmt.Errorf("%s in the data folder %s is %w: if the other coordinators are running, empty the folder and start again", identityFile, f.path, ErrDamaged)
	}
	return who, nil
}

// loadOrCreateIdentity returns the folder's identity. It gives an unused folder the
// id fresh, and fails if the folder belongs to a node with another name.
func (f *dataDir) loadOrCreateIdentity(fresh raft.ServerID) (identity, error) {
	who, err := f.identity()
	name := nameOf(fresh)
	switch {
	case err != nil:
		return who, err
	case who.ID == "":
		who.ID = fresh
		return who, errors.Join(f.save(who), syncDir(filepath.Dir(filepath.Clean(f.path))))
	case nameOf(who.ID) != name:
		return who, fmt.Errorf("the data folder %s belongs to coordinator %s, not %s: check --id and --data", f.path, nameOf(who.ID), name)
	}
	return who, nil
}

func (f *dataDir) save(who identity) error {
	who.Format = dataDirFormat
	data, err := json.MarshalIndent(who, "", "\t")
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(f.path, identityFile), append(data, '\n'), 0o600, renameio.WithTempDir(f.path)); err != nil {
		return fmt.Errorf("write to the data folder: %w", err)
	}
	return syncDir(f.path)
}

// markReplaced keeps the node from ever starting under its present ID again. A leader is
// about to remove that ID, and a power loss could hide the damage from the next start.
func (f *dataDir) markReplaced() error {
	who, err := f.identity()
	if err != nil || who.Replaced {
		return err
	}
	who.Replaced = true
	return f.save(who)
}

func (f *dataDir) stateDir(server raft.ServerID) string {
	return filepath.Join(f.path, statePrefix+string(server))
}

func (f *dataDir) stateDirs() []string {
	entries, _ := os.ReadDir(f.path) // It was readable when it was locked.
	var dirs []string
	for _, e := range entries {
		if e.IsDir() && strings.HasPrefix(e.Name(), statePrefix) && strings.Contains(e.Name(), "+") {
			dirs = append(dirs, filepath.Join(f.path, e.Name()))
		}
	}
	return dirs
}

// switchTo gives the folder a new identity and a new state, which starts from a
// snapshot if there is one. A crash leaves either the old identity and state, or the
// new ones.
func (f *dataDir) switchTo(who identity, start *snapshot) error {
	dir := f.stateDir(who.ID)
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return fmt.Errorf("write to the data folder: %w", err)
	}
	if err := createState(dir, who.Founders, start); err != nil {
		return fmt.Errorf("write to the data folder %s: %w", f.path, err)
	}
	if err := errors.Join(syncDir(dir), syncDir(f.path)); err != nil {
		return err
	}
	if err := f.save(who); err != nil {
		return err
	}
	for _, old := range f.stateDirs() {
		if old != dir {
			if err := os.RemoveAll(old); err != nil {
				return err
			}
		}
	}
	return nil
}

func syncDir(path string) error {
	d, err := os.Open(path)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync()
}
