package staging

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/tempfile"
)

const settingsName = "settings"

// Bucket is a staging folder on S3. A folder there is only a prefix of keys, so
// removing it doesn't keep a late attempt out. The fence in fence.go does that.
type Bucket struct {
	Area
	// Owner is stored with each object that this job's uploads make.
	Owner string
	// S3 and the settings are set by Create or Open.
	S3 blob.S3
	bucketSettings
	// creating is set in the client, whose writes come before any attempt and need no fence.
	creating bool
	// pastFence is set by PastFence.
	pastFence bool
}

// bucketSettings is the content of the settings object.
type bucketSettings struct {
	Settings
	// Created is when the job was staged.
	Created time.Time
}

func (b *Bucket) apply(settings bucketSettings) {
	b.bucketSettings, b.S3 = settings, blob.S3{Encryption: settings.Encryption.Method, KMSKey: settings.Encryption.KMSKey, Label: b.Identity}
}

// Open implements [Folder].
func (b *Bucket) Open(ctx context.Context) error {
	settings, err := GetJSON[bucketSettings](ctx, blob.Info{Location: b.Path(settingsName)})
	if errors.Is(err, fs.ErrNotExist) { // The folder is being removed, which the next write will find out.
		return nil
	}
	b.apply(settings)
	return err
}

// Create implements [Folder].
func (b *Bucket) Create(ctx context.Context, settings Settings) (release func(), err error) {
	b.creating = true
	b.apply(bucketSettings{settings, time.Now()})
	renew := func(ctx context.Context) error {
		return b.putJSON(ctx, LeaseName, BucketLease{b.Output, time.Now()})
	}
	// A removal is tried first. A job without permission to delete would otherwise leave
	// its lease behind for ever.
	if err := b.S3.Remove(ctx, b.Path(LeaseName)); errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("a job needs the permissions s3:PutObject and s3:DeleteObject beside its output: %w", err)
	}
	if err := renew(ctx); errors.Is(err, fs.ErrPermission) && settings.Encryption.Method == "" {
		return nil, fmt.Errorf("can't write beside the output (if the bucket's policy demands encryption, give --sse): %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("can't write beside the output: %w", err)
	}
	if err := b.putJSON(ctx, settingsName, b.bucketSettings); err != nil {
		_ = b.Remove(context.WithoutCancel(ctx)) // A later sweep removes what this can't.
		return nil, fmt.Errorf("can't write beside the output: %w", err)
	}
	return keepRenewing(func(ctx context.Context) {
		if renew(ctx) == nil {
			_ = b.KeepUnlessFenced(ctx, LeaseName)
		}
	}), nil
}

// Put implements [Folder].
func (b *Bucket) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	// S3 must be told the size before the content.
	spool, err := tempfile.Unlinked("")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := write(spool); err != nil {
		return err
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if err := b.S3.Put(ctx, b.Path(name), spool, size); err != nil || b.creating {
		return err
	}
	return b.KeepUnlessFenced(ctx, name)
}

// Sync implements [Folder]. An object is durable as soon as it is written.
func (*Bucket) Sync(...string) error { return nil }

// PutJSON writes an object in the folder, unless the folder is fenced.
func (b *Bucket) PutJSON(ctx context.Context, name string, value any) error {
	// A write that failed, or was cancelled, may have taken effect all the same.
	return cmp.Or(b.putJSON(ctx, name, value), b.KeepUnlessFenced(ctx, name))
}

func (b *Bucket) putJSON(ctx context.Context, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return b.S3.Put(ctx, b.Path(name), bytes.NewReader(data), int64(len(data)))
}

// GetJSON reads an object. One that has changed since it was listed counts as missing.
func GetJSON[T any](ctx context.Context, object blob.Info) (value T, err error) {
	r, err := blob.Open(ctx, object, 0, 0)
	if err != nil {
		return value, err
	}
	defer r.Close()
	if err = json.NewDecoder(r).Decode(&value); errors.Is(err, blob.ErrChanged) {
		err = fmt.Errorf("%s: %w", object.Location, fs.ErrNotExist)
	}
	return value, err
}

// Has reports whether the folder holds an object.
func (b *Bucket) Has(ctx context.Context, name string) (bool, error) {
	_, err := b.S3.Owner(ctx, b.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// CheckVisible returns an error that matches ErrNotVisible if the manifest is missing.
func (b *Bucket) CheckVisible(ctx context.Context) error {
	if visible, err := b.Has(ctx, ManifestName); visible || err != nil {
		return err
	}
	return b.NotVisible()
}

// ForEach calls f, several at a time, with each object in a folder whose name
// has the prefix. It stops at the first error.
func (b *Bucket) ForEach(ctx context.Context, folder, prefix string, f func(name string, object blob.Info) error) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(blob.ParallelRequests)
	err := b.S3.List(ctx, folder, prefix, func(name string, object blob.Info) error {
		group.Go(func() error { return f(name, object) })
		return failed.Err()
	})
	return cmp.Or(group.Wait(), err)
}

// Remove deletes every object in the folder. The lease goes last, because a
// sweep finds an abandoned folder by its lease.
func (b *Bucket) Remove(ctx context.Context) error {
	err := b.ForEach(ctx, b.Staging, "", func(name string, object blob.Info) error {
		if name == LeaseName {
			return nil
		}
		return b.S3.Remove(ctx, object.Location)
	})
	if err != nil {
		return err
	}
	return b.S3.Remove(ctx, b.Path(LeaseName))
}

// RemoveCheckpoints implements [Folder].
func (b *Bucket) RemoveCheckpoints(ctx context.Context, _ bool) error {
	return b.ForEach(ctx, b.Checkpoints(), "", func(_ string, object blob.Info) error { return b.S3.Remove(ctx, object.Location) })
}
