package checkpoint

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/internal/blob"
)

// namePattern matches the files of checkpoints. A cache's folder may hold others, which are left alone.
var namePattern = regexp.MustCompile(`^(?:_plan|_stage-([0-9]+))/([0-9a-f]{64})(\.[.0-9a-z]+)?$`)

// Entry is a checkpoint, as a listing shows it.
type Entry struct {
	Key
	// HasFiles means that there is more than a record.
	HasFiles bool
	Bytes    int64
	// Used is when it was last written or touched.
	Used  time.Time
	names []string
}

// List returns all the store's checkpoints. A store that doesn't exist has none.
func (s *Store) List(ctx context.Context) ([]*Entry, error) { return s.list(ctx, "") }

// ListStage is List for one stage, or for [Planning].
func (s *Store) ListStage(ctx context.Context, stage int) ([]*Entry, error) {
	return s.list(ctx, stageFolder(stage))
}

func (s *Store) list(ctx context.Context, folder string) (entries []*Entry, err error) {
	byKey := map[Key]*Entry{}
	add := func(name string, size int64, modified time.Time) {
		match := namePattern.FindStringSubmatch(name)
		if match == nil {
			return
		}
		key := Key{Stage: Planning}
		if match[1] != "" {
			key.Stage, _ = strconv.Atoi(match[1])
		}
		_, _ = hex.Decode(key.Fingerprint[:], []byte(match[2]))
		entry := byKey[key]
		if entry == nil {
			entry = &Entry{Key: key}
			byKey[key], entries = entry, append(entries, entry)
		}
		entry.HasFiles, entry.Bytes, entry.names = entry.HasFiles || match[3] != "", entry.Bytes+size, append(entry.names, name)
		if modified.After(entry.Used) {
			entry.Used = modified
		}
	}
	if s.OnS3() {
		err = s.s3.List(ctx, s.path(folder), "", func(name string, object blob.Info) error {
			add(path.Join(folder, name), object.Size, object.Modified)
			return nil
		})
		return entries, err
	}
	err = fs.WalkDir(os.DirFS(s.dir), filepath.Clean(folder), func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && entry.IsDir() && name != "." && !strings.HasPrefix(name, "_") {
			return fs.SkipDir
		} else if err == nil {
			info, err = entry.Info()
		}
		if errors.Is(err, fs.ErrNotExist) { // Another job is removing it.
			return nil
		} else if err == nil {
			add(name, info.Size(), info.ModTime())
		}
		return errors.Join(err, ctx.Err())
	})
	return entries, err
}

// Visit loads the entries' records, several at a time, and passes them to visit, one
// call at a time, until it returns false. It skips records that are gone or damaged.
func (s *Store) Visit(ctx context.Context, entries []*Entry, visit func(Key, []*Record) bool) error {
	errEnough := errors.New("enough")
	var mu sync.Mutex
	loads, ended := errgroup.WithContext(ctx)
	loads.SetLimit(blob.ParallelRequests)
	for _, entry := range entries {
		if ended.Err() != nil {
			break
		}
		loads.Go(func() error {
			records, err := s.Load(ended, entry.Key)
			if Missing(err) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			if err == nil && !visit(entry.Key, records) {
				return errEnough
			}
			return err
		})
	}
	if err := loads.Wait(); !errors.Is(err, errEnough) {
		return errors.Join(err, ctx.Err())
	}
	return nil
}

// Missing reports whether an error says that a checkpoint is gone or damaged, and not that its storage failed.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrDamaged) || errors.Is(err, blob.ErrChanged)
}

// DropOutputs removes the stage outputs of a stage. Its records stay, so that a run
// that resumes can still follow the graph to the later checkpoints.
func (s *Store) DropOutputs(ctx context.Context, stage int) error {
	entries, err := s.ListStage(ctx, stage)
	var names []string
	for _, entry := range entries {
		if name := entry.name() + outputSuffix; slices.Contains(entry.names, name) {
			names = append(names, name)
		}
	}
	return errors.Join(err, s.removeAll(ctx, names))
}

// CacheTerm is how long a cache keeps an entry that no job uses.
const CacheTerm = 30 * 24 * time.Hour

// Expire removes the checkpoints that have not been used since a given time.
func (s *Store) Expire(ctx context.Context, before time.Time) error {
	entries, err := s.List(ctx)
	var names []string
	for _, entry := range entries {
		if entry.Used.Before(before) {
			names = append(names, entry.names...)
		}
	}
	return errors.Join(err, s.removeAll(ctx, names))
}

func (s *Store) removeAll(ctx context.Context, names []string) error {
	var removals errgroup.Group
	removals.SetLimit(blob.ParallelRequests)
	for _, name := range names {
		removals.Go(func() error {
			if s.OnS3() {
				return s.s3.Remove(ctx, s.path(name))
			} else if err := os.Remove(s.path(name)); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil
		})
	}
	return removals.Wait()
}
