package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/staging"
)

// Store is a folder of checkpoints, on a file system or on S3. A local folder must
// exist, and what is made in it gets its permissions. A Store is safe for concurrent use.
type Store struct {
	dir string
	s3  blob.S3
	// job is nil for a cache.
	job *staging.Area
}

// ForJob returns the store of a job's own checkpoints.
func ForJob(area staging.Area, encryption manifest.Encryption) *Store {
	store := ForCache(area.Checkpoints(), encryption)
	store.job = &area
	return store
}

// ForCache returns the store that --cache names.
func ForCache(location string, encryption manifest.Encryption) *Store {
	return &Store{dir: location, s3: blob.S3{Encryption: encryption.Method, KMSKey: encryption.KMSKey}}
}

// OnS3 reports whether the store is on S3.
func (s *Store) OnS3() bool { return blob.IsS3(s.dir) }

// Location returns the store's folder.
func (s *Store) Location() string { return s.dir }

func (s *Store) path(name string) string { return blob.Join(s.dir, name) }

// Explain returns the cause of an error, without the paths in it. They differ from
// one checkpoint to the next, and a job's paths have its secret name.
func (s *Store) Explain(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err.Error()
	}
	words := strings.Fields(err.Error())
	for i, word := range words {
		if strings.Contains(word, staging.CheckpointsSuffix) || strings.Contains(word, "/_") {
			words[i] = "the store:"
		}
	}
	return strings.Join(words, " ")
}

// prepare makes a folder of the store. It never makes the store itself, so a late
// attempt can't bring back one that was removed.
func (s *Store) prepare(folder string) error {
	if s.OnS3() {
		return nil
	}
	top, err := os.Stat(s.dir)
	if err == nil {
		err = staging.MakeFolder(s.path(folder), top.Mode().Perm())
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// finishWriting removes the objects that were just written if writing failed, or if
// the job has ended meanwhile. Only S3 needs the second test; see [staging.Bucket.Fence].
func (s *Store) finishWriting(ctx context.Context, err error, names ...string) error {
	ctx, cancel := staging.UndoContext(ctx)
	defer cancel()
	if err == nil && s.job != nil && s.OnS3() {
		if fenced := (&staging.Bucket{Area: *s.job}).CheckVisible(ctx); errors.Is(fenced, staging.ErrNotVisible) {
			err = staging.ErrFenced
		}
	}
	if err != nil {
		_ = s.removeAll(ctx, names) // What stays goes with the store, or expires.
	}
	return err
}

// putFile sets the file's size and checksum. A job's own part is linked where it
// can be, since it will be on that file system anyway.
func (s *Store) putFile(ctx context.Context, file *File, moved func()) error {
	source, err := os.Open(cmp.Or(file.From, os.DevNull))
	if err != nil {
		return err
	}
	defer source.Close()
	stat, err := source.Stat()
	if err != nil {
		return err
	}
	sum := checksum{moved: moved}
	read := func(to io.Writer) error {
		_, err := io.CopyBuffer(io.MultiWriter(to, &sum), struct{ io.Reader }{source}, copyBuffer(stat.Size()))
		return err
	}
	switch {
	case s.OnS3():
		if err = read(io.Discard); err == nil {
			err = s.s3.Put(ctx, s.path(file.Stored), reportingReader{source, moved}, sum.size)
		}
	case s.job != nil && file.Name != "" && os.Link(file.From, s.path(file.Stored)) == nil:
		err = read(io.Discard)
	default:
		err = s.putLocal(file.Stored, read)
	}
	file.From, file.Size, file.Checksum = "", sum.size, sum.value()
	return err
}

type reportingReader struct {
	source io.ReaderAt
	moved  func()
}

func (r reportingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.moved()
	return r.source.ReadAt(p, offset)
}

// putLocal replaces a file in one step, since another job may be reading it.
func (s *Store) putLocal(name string, write func(io.Writer) error) error {
	top, err := os.Stat(s.dir)
	if err != nil {
		return err
	}
	partial := s.path(name + ".partial" + id.Random(8))
	f, err := staging.MakeFile(partial, top.Mode())
	if err != nil {
		return err
	}
	if err = cmp.Or(write(f), f.Close()); err == nil {
		err = os.Rename(partial, s.path(name))
	}
	if err != nil {
		_ = os.Remove(partial)
	}
	return err
}

// putValue stores a value, followed by the SHA-256 of its name and its encoding.
func (s *Store) putValue(ctx context.Context, name string, value any) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return err
	}
	encoded.Write(seal(name, encoded.Bytes()))
	if s.OnS3() {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// A request that is cancelled on its way may still take effect, after the writer has tried to undo it.
		ctx, cancel := staging.UndoContext(ctx)
		defer cancel()
		return s.s3.Put(ctx, s.path(name), bytes.NewReader(encoded.Bytes()), int64(encoded.Len()))
	}
	return s.putLocal(name, func(w io.Writer) error {
		_, err := encoded.WriteTo(w)
		return err
	})
}

func seal(name string, encoded []byte) []byte {
	sum := sha256.Sum256(append([]byte(name), encoded...))
	return sum[:]
}

func getValue[T any](ctx context.Context, s *Store, name string) (value T, err error) {
	r, err := blob.Open(ctx, blob.Info{Location: s.path(name)}, 0, 0)
	if err != nil {
		return value, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return value, err
	}
	end := max(len(data)-sha256.Size, 0)
	if !bytes.Equal(seal(name, data[:end]), data[end:]) || gob.NewDecoder(bytes.NewReader(data[:end])).Decode(&value) != nil {
		return value, ErrDamaged
	}
	return value, nil
}

// Touch marks a checkpoint as used now, which puts off its expiry from a cache.
func (s *Store) Touch(ctx context.Context, key Key, records []*Record) error {
	// Only a file's owner may set its time, and S3 can't, so the record is written again.
	if !s.OnS3() && os.Chtimes(s.path(key.name()), time.Time{}, time.Now()) == nil {
		return nil
	}
	return s.putValue(ctx, key.name(), records)
}
