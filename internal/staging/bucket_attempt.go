package staging

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
)

// uploadPrefix starts the name of the record of each upload begun, which lets
// Cleanup abort those of attempts that lost or died.
const uploadPrefix = "upload-"

// begin starts an upload that Settle and Cleanup will know of.
func (b *bucket) begin(ctx context.Context, location string) (*blob.Upload, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// Cancelling half way would leave an upload that nobody knows of.
	ctx, cancel := undoContext(ctx)
	defer cancel()
	upload, err := b.s3.Begin(ctx, location, b.owner)
	if err != nil {
		return nil, err
	}
	record := uploadPrefix + id.Random(8)
	if err = b.putJSON(ctx, record, upload); err == nil {
		err = b.keepIfOpen(ctx, record)
	}
	if err != nil {
		return nil, errors.Join(err, b.s3.Abort(ctx, upload))
	}
	return upload, nil
}

// bucketAttempt uploads an attempt's files to their final keys, where they
// stay invisible until Commit completes them.
type bucketAttempt struct {
	*bucket
	ctx     context.Context
	attempt id.Attempt
	uploads []*blob.Upload
	writers []*io.PipeWriter
	senders errgroup.Group
}

func (b *bucket) newAttempt(ctx context.Context, attempt id.Attempt, _ blob.Wait) attemptFiles {
	return &bucketAttempt{bucket: b, ctx: ctx, attempt: attempt}
}

func (a *bucketAttempt) create(name string) (io.Writer, error) {
	upload, err := a.begin(a.ctx, blob.Join(a.Output, name))
	if err != nil {
		return nil, err
	}
	r, w := io.Pipe()
	a.uploads, a.writers = append(a.uploads, upload), append(a.writers, w)
	a.senders.Go(func() error {
		err := blob.DefaultPartSizes.Cut(r, func() (bool, error) { return true, nil }, func(part []byte) error { return a.s3.SendPart(a.ctx, upload, part) })
		r.CloseWithError(err)
		return err
	})
	return w, nil
}

func (a *bucketAttempt) finish() error {
	if err := a.close(nil); err != nil {
		return err
	}
	if err := a.putJSON(a.ctx, attemptName(a.attempt), a.uploads); err != nil {
		return err
	}
	return a.keepIfOpen(a.ctx, attemptName(a.attempt))
}

func (a *bucketAttempt) close(cause error) error {
	for _, w := range a.writers {
		w.CloseWithError(cause)
	}
	return a.senders.Wait()
}

func (a *bucketAttempt) discard() {
	_ = a.close(context.Canceled)
	ctx, cancel := undoContext(a.ctx)
	defer cancel()
	for _, upload := range a.uploads {
		_ = a.s3.Abort(ctx, upload) // Cleanup tries again.
	}
}
