package staging

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/internal/blob"
)

// settledName is the object that fences a job: once it exists, or the manifest
// doesn't, no attempt adds anything.
const settledName = "settled"

// bucket stages on S3.
//
// An attempt first writes to staging and then looks for the fence; Settle and
// Cleanup first raise the fence and then list staging. So either the listing
// shows what the attempt wrote, or the attempt sees the fence and takes it back.
type bucket struct {
	Area
	s3 blob.S3
	// owner marks the objects that this job's uploads make.
	owner string
}

// bucketLease is the content of the lease.
type bucketLease struct {
	Output  string
	Renewed time.Time
}

func (b *bucket) create(ctx context.Context) (release func(), err error) {
	if taken, err := exists(ctx, b.Output); err != nil {
		return nil, err
	} else if taken {
		return nil, errExists(b.Output)
	}
	if taken, err := exists(ctx, b.claim()); err != nil {
		return nil, err
	} else if taken {
		return nil, b.errClaimed()
	}
	renew := func(ctx context.Context) error {
		return b.putJSON(ctx, leaseName, bucketLease{b.Output, time.Now()})
	}
	if err := renew(ctx); err != nil {
		return nil, fmt.Errorf("can't write beside the output: %w", err)
	}
	return keepRenewing(func(ctx context.Context) {
		if renew(ctx) == nil {
			_ = b.keepIfOpen(ctx, leaseName)
		}
	}), nil
}

func (b *bucket) put(ctx context.Context, name string, write func(io.Writer) error) error {
	// S3 needs the size first.
	spool, err := namelessFile("")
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
	err = b.s3.Put(ctx, b.path(name), spool, size)
	if err != nil || name == codeName || name == filesName || name == manifestName {
		return err
	}
	return b.keepIfOpen(ctx, name)
}

func (*bucket) sync(...string) error { return nil }

func (b *bucket) putJSON(ctx context.Context, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return b.s3.Put(ctx, b.path(name), bytes.NewReader(data), int64(len(data)))
}

func getJSON[T any](ctx context.Context, object blob.Info) (value T, err error) {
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

// checkOpen returns errSettled once the fence is up. It looks in the reverse
// of the order in which Cleanup removes the two objects.
func (b *bucket) checkOpen(ctx context.Context) error {
	if _, err := b.s3.Owner(ctx, b.path(settledName)); err == nil {
		return errSettled
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err := b.s3.Owner(ctx, b.path(manifestName))
	if errors.Is(err, fs.ErrNotExist) {
		return errSettled
	}
	return err
}

// keepIfOpen takes back an object that was written behind the fence. It
// outlives ctx, since the end of a job is what cancels its attempts.
func (b *bucket) keepIfOpen(ctx context.Context, name string) error {
	ctx, cancel := undoContext(ctx)
	defer cancel()
	err := b.checkOpen(ctx)
	if errors.Is(err, errSettled) {
		_ = b.s3.Remove(ctx, b.path(name))
	}
	return err
}

func undoContext(ctx context.Context) (context.Context, context.CancelFunc) {
	const undoTimeout = 30 * time.Second
	return context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
}

// forEach calls f, several at a time, with each staged object whose name has the prefix.
func (b *bucket) forEach(ctx context.Context, prefix string, f func(name string, object blob.Info) error) error {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	err := b.s3.List(ctx, b.Staging, prefix, func(name string, object blob.Info) error {
		group.Go(func() error { return f(name, object) })
		return nil
	})
	return errors.Join(err, group.Wait())
}
