package blob

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

// S3 takes at most 10,000 parts, each but the last from 5 MiB to 5 GiB. Parts
// start small and double every 1,250, so an upload's two buffers stay a small
// fraction of what it has sent and the largest object is about 2.4 TiB.
const (
	maxParts         = 10_000
	firstPartBytes   = 8 << 20
	partsPerDoubling = 1_250
)

// slowestBytesPerSecond tells a slow upload from one that is stuck.
const slowestBytesPerSecond = 16 << 10

const ownerMetadata = "Raftmr-Owner"

func partBytes(index int) int64 { return firstPartBytes << (index / partsPerDoubling) }

// Upload is a multipart upload: an object that nobody can see until Complete.
// Any process may complete or abort it.
type Upload struct {
	Location string
	ID       string
	// Owner stays with the object, so that a retry can recognise it.
	Owner string
	// ETags are those of the parts, in order.
	ETags []string
}

// Begin starts an upload.
func (s *S3) Begin(ctx context.Context, location, owner string) (*Upload, error) {
	bucket, key := bucketAndKey(location)
	options := minio.PutObjectOptions{UserMetadata: map[string]string{ownerMetadata: owner}}
	uploadID, err := s.core.NewMultipartUpload(ctx, bucket, key, options)
	if err != nil {
		return nil, s.explain(location, err)
	}
	return &Upload{Location: location, ID: uploadID, Owner: owner}, nil
}

// Send uploads all of content, reading one part while it sends the one before.
func (s *S3) Send(ctx context.Context, upload *Upload, content io.Reader) error {
	var buffers [2]bytes.Buffer
	var sending errgroup.Group
	for index := 0; ; index++ {
		part := &buffers[index%2]
		part.Reset()
		n, readErr := readPart(part, content, partBytes(index))
		if err := errors.Join(readErr, sending.Wait()); err != nil {
			return err
		}
		if n == 0 && index > 0 { // An empty object still needs one part.
			return nil
		}
		if index == maxParts {
			return fmt.Errorf("%s is larger than one upload can be; use more reducers", upload.Location)
		}
		sending.Go(func() error { return s.sendPart(ctx, upload, part.Bytes()) })
		if n < partBytes(index) {
			return sending.Wait()
		}
	}
}

// readPart spares a small object a whole part's buffer, and a large one the
// waste of a buffer that doubles.
func readPart(part *bytes.Buffer, content io.Reader, size int64) (int64, error) {
	const smallBytes = 256 << 10
	n, err := part.ReadFrom(io.LimitReader(content, smallBytes))
	if err != nil || n < smallBytes {
		return n, err
	}
	part.Grow(int(size-n) + bytes.MinRead)
	more, err := part.ReadFrom(io.LimitReader(content, size-n))
	return n + more, err
}

func (s *S3) sendPart(ctx context.Context, upload *Upload, data []byte) error {
	bucket, key := bucketAndKey(upload.Location)
	// The server checks the MD5, which spares hashing the part again to sign it.
	sum := md5.Sum(data)
	options := minio.PutObjectPartOptions{Md5Base64: base64.StdEncoding.EncodeToString(sum[:]), DisableContentSha256: true}
	ctx, cancel := context.WithTimeout(ctx, stallTimeout+time.Duration(len(data)/slowestBytesPerSecond)*time.Second)
	defer cancel()
	size := int64(len(data))
	return s.explain(upload.Location, sendBody(ctx, bytes.NewReader(data), size, func(body io.Reader) error {
		part, err := s.core.PutObjectPart(ctx, bucket, key, upload.ID, len(upload.ETags)+1, body, size, options)
		if err == nil {
			upload.ETags = append(upload.ETags, part.ETag)
		}
		return err
	}))
}

// Complete makes the object appear, and may be repeated. It fails with
// [fs.ErrExist] if another owner's object is there, and with [fs.ErrNotExist]
// if the upload was aborted.
func (s *S3) Complete(ctx context.Context, upload *Upload) error {
	parts := make([]minio.CompletePart, len(upload.ETags))
	for i, etag := range upload.ETags {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: etag}
	}
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	bucket, key := bucketAndKey(upload.Location)
	_, err := s.core.CompleteMultipartUpload(ctx, bucket, key, upload.ID, parts, options)
	if err == nil {
		return nil
	}
	// Whatever the error, an earlier try may have succeeded.
	owner, ownerErr := s.Owner(ctx, upload.Location)
	switch {
	case errors.Is(ownerErr, fs.ErrNotExist):
		return s.explain(upload.Location, err)
	case ownerErr != nil:
		return ownerErr
	case owner != upload.Owner:
		return fmt.Errorf("%s: %w", upload.Location, fs.ErrExist)
	}
	return nil
}

// Abort discards an upload, unless it is complete or already discarded.
func (s *S3) Abort(ctx context.Context, upload *Upload) error {
	bucket, key := bucketAndKey(upload.Location)
	err := s.explain(upload.Location, s.core.AbortMultipartUpload(ctx, bucket, key, upload.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Owner returns the owner of the upload that made an object, or "" if it was
// made some other way.
func (s *S3) Owner(ctx context.Context, location string) (string, error) {
	bucket, key := bucketAndKey(location)
	object, err := s.core.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
	return object.UserMetadata[ownerMetadata], s.explain(location, err)
}
