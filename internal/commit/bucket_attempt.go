package commit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/staging"
)

// An attempt normally uploads each file to its final key and leaves the upload
// open, so that a commit moves no data. But servers discard old uploads: MinIO
// does after a day, and so may a lifecycle rule. So once a job is old, or has
// lost an upload, its attempts write their files as chunks, which are ordinary
// objects in staging. The commit then has the server copy those into place.
// A job that overwrites always writes chunks; see bucket_overwrite.go.
const (
	// expiredName is the object that says that an upload of the job has gone.
	expiredName = "expired"
	// chunkAfter is the age at which a job switches to chunks. It bounds the work
	// that is lost if uploads expire after a day, and spares most jobs the copy.
	chunkAfter = 6 * time.Hour
)

// partSizes is a variable so that tests can reach its limits.
var partSizes = blob.DefaultPartSizes

// stagedFile is an output file in the record of a finished attempt.
type stagedFile struct {
	// Upload has no ID if the file is in chunks.
	blob.Upload
	// Chunks is their number, and ChunkPrefix starts their names in staging.
	Chunks      int    `json:",omitempty"`
	ChunkPrefix string `json:",omitempty"`
}

func (f *stagedFile) chunkName(i int) string { return fmt.Sprint(f.ChunkPrefix, i) }

// bucketAttempt sends an attempt's files to S3, where they stay invisible until Publish.
type bucketAttempt struct {
	*bucket
	ctx     context.Context
	attempt id.Attempt
	// chunked is decided with the first file.
	chunked bool
	files   []*stagedFile
	writers []*io.PipeWriter
	senders errgroup.Group
}

func (b *bucket) newAttempt(ctx context.Context, attempt id.Attempt, _ blob.Wait) Attempt {
	return &bucketAttempt{bucket: b, ctx: ctx, attempt: attempt}
}

func (a *bucketAttempt) Create(name string) (_ io.Writer, err error) {
	if len(a.files) == 0 {
		if a.chunked = a.Overwrite || time.Since(a.Created) > chunkAfter; !a.chunked {
			if a.chunked, err = a.Has(a.ctx, expiredName); err != nil {
				return nil, err
			}
		}
	}
	file := &stagedFile{Upload: blob.Upload{Location: blob.Join(a.Output, name), Owner: a.ownerFor(a.attempt)}}
	send := a.sendChunk
	if a.chunked {
		file.ChunkPrefix = fmt.Sprintf("chunk-%d-%d-", a.attempt, len(a.files))
	} else {
		upload, err := a.beginUpload(a.ctx, file.Location, file.Owner, attemptUploads(a.attempt))
		if err != nil {
			return nil, err
		}
		file.Upload, send = *upload, a.sendPart
	}
	r, w := io.Pipe()
	a.files, a.writers = append(a.files, file), append(a.writers, w)
	a.senders.Go(func() error {
		err := partSizes.Cut(r, a.takesUnequalParts, func(part []byte) error { return send(file, part) })
		if errors.Is(err, blob.ErrTooLarge) {
			err = fmt.Errorf("%w: %s %w", staging.ErrDamaged, name, err)
		}
		r.CloseWithError(err)
		return err
	})
	return w, nil
}

func (a *bucketAttempt) sendPart(file *stagedFile, part []byte) error {
	return a.noteExpiry(a.S3.SendPart(a.ctx, &file.Upload, part))
}

// noteExpiry returns err. If that says that an upload has gone, later attempts will write chunks.
func (a *bucketAttempt) noteExpiry(err error) error {
	if errors.Is(err, blob.ErrUploadGone) {
		_ = a.PutJSON(a.ctx, expiredName, true) // The next attempt to lose an upload tries again.
	}
	return err
}

func (a *bucketAttempt) sendChunk(file *stagedFile, part []byte) error {
	name := file.chunkName(file.Chunks)
	file.Chunks++
	err := a.S3.Put(a.ctx, a.Path(name), bytes.NewReader(part), int64(len(part)))
	return errors.Join(err, a.KeepUnlessFenced(a.ctx, name))
}

func (a *bucketAttempt) takesUnequalParts() (bool, error) {
	upload, err := a.beginUpload(a.ctx, a.Path("probe-"+id.Random(8)), a.Owner, attemptUploads(a.attempt))
	if err != nil {
		return false, err
	}
	takes, err := a.S3.TakesUnequalParts(a.ctx, upload)
	return takes, errors.Join(err, a.S3.Remove(context.WithoutCancel(a.ctx), upload.Location))
}

func (a *bucketAttempt) Finish() error {
	if err := a.close(nil); err != nil {
		return err
	}
	return a.PutJSON(a.ctx, attemptName(a.attempt), a.files)
}

func (*bucketAttempt) LocalPath(string) string { return "" }

func (a *bucketAttempt) close(cause error) error {
	for _, w := range a.writers {
		w.CloseWithError(cause)
	}
	return a.senders.Wait()
}

// Discard leaves chunks, and any upload that it fails to abort, to Cleanup.
func (a *bucketAttempt) Discard() {
	_ = a.close(context.Canceled)
	ctx, cancel := staging.UndoContext(a.ctx)
	defer cancel()
	for _, file := range a.files {
		if file.ID != "" {
			_ = a.S3.Abort(ctx, &file.Upload)
		}
	}
}
