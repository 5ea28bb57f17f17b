package blob

import (
	"bytes"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	ownerMetadata = "raftmr-owner"
	labelMetadata = "raftmr-label"
)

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
func (s S3) Begin(ctx context.Context, location, owner string) (*Upload, error) {
	metadata := map[string]string{ownerMetadata: owner}
	if s.Label != "" {
		metadata[labelMetadata] = s.Label
	}
	begun, err := request(ctx, location, func(t target) (*s3.CreateMultipartUploadOutput, error) {
		return t.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
			Bucket: t.bucket, Key: t.key, Metadata: metadata,
			ServerSideEncryption: types.ServerSideEncryption(s.Encryption), SSEKMSKeyId: optional(s.KMSKey),
		}, t.inRegion)
	})
	if err != nil {
		return nil, err
	}
	return &Upload{Location: location, ID: aws.ToString(begun.UploadId), Owner: owner}, nil
}

// SendPart adds the next part to an upload.
func (S3) SendPart(ctx context.Context, upload *Upload, data []byte) error {
	sum := md5.Sum(data)
	ctx, cancel := sendingContext(ctx, int64(len(data)))
	defer cancel()
	part, err := request(ctx, upload.Location, func(t target) (*s3.UploadPartOutput, error) {
		return t.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: t.bucket, Key: t.key, UploadId: &upload.ID, PartNumber: new(int32(len(upload.ETags) + 1)),
			Body: bytes.NewReader(data), ContentMD5: contentMD5(sum[:]),
		}, t.inRegion, unsignedPayload)
	})
	if err == nil {
		upload.ETags = append(upload.ETags, aws.ToString(part.ETag))
	}
	return err
}

// CopyParts has the server copy whole objects to be the parts of a new upload.
func (S3) CopyParts(ctx context.Context, upload *Upload, sources []string) error {
	upload.ETags = make([]string, len(sources))
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(ParallelRequests)
	for i, source := range sources {
		// Servers disagree on whether a plus sign stands for a space.
		escaped := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(strings.TrimPrefix(source, s3Scheme)))
		copies.Go(func() error {
			part, err := request(ctx, upload.Location, func(t target) (*s3.UploadPartCopyOutput, error) {
				return t.UploadPartCopy(ctx, &s3.UploadPartCopyInput{
					Bucket: t.bucket, Key: t.key, UploadId: &upload.ID, PartNumber: new(int32(i + 1)), CopySource: &escaped,
				}, t.inRegion)
			})
			if err == nil && part.CopyPartResult != nil {
				upload.ETags[i] = aws.ToString(part.CopyPartResult.ETag)
			}
			return err
		})
	}
	return copies.Wait()
}

// Gone reports whether an upload is no longer open: it has expired, or was
// aborted or completed. Credentials that may not list parts get false, and
// learn the truth from Complete.
func (S3) Gone(ctx context.Context, upload *Upload) (bool, error) {
	parts, err := request(ctx, upload.Location, func(t target) (*s3.ListPartsOutput, error) {
		input := &s3.ListPartsInput{Bucket: t.bucket, Key: t.key, UploadId: &upload.ID, MaxParts: new(int32(1))}
		parts, err := t.ListParts(ctx, input, t.inRegion, func(o *s3.Options) { o.Retryer = aws.NopRetryer{}; o.RetryMaxAttempts = 0 })
		switch {
		case answerIn(err).status == http.StatusForbidden:
			return nil, nil
		case err != nil && worthRetrying(err):
			return t.ListParts(ctx, input, t.inRegion)
		}
		return parts, err
	})
	if errors.Is(err, ErrUploadGone) || errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	// Some servers list no parts, rather than refuse, for an upload that they don't have.
	return err == nil && parts != nil && len(parts.Parts) == 0, err
}

// Complete makes the object appear, and may be repeated. It fails with
// [fs.ErrExist] if another owner's object is there, and with [ErrUploadGone]
// if the upload was aborted or has expired.
func (s S3) Complete(ctx context.Context, upload *Upload) error {
	return s.completeOnce(ctx, upload, new("*"))
}

// Replace is like Complete, but it replaces any object that is there.
func (s S3) Replace(ctx context.Context, upload *Upload) error {
	return s.completeOnce(ctx, upload, nil)
}

func (s S3) completeOnce(ctx context.Context, upload *Upload, ifNoneMatch *string) error {
	err := complete(ctx, upload, ifNoneMatch)
	if err == nil {
		return nil
	}
	// Whatever the error, an earlier try may have succeeded.
	switch owner, ownerErr := s.Owner(ctx, upload.Location); {
	case errors.Is(ownerErr, fs.ErrNotExist):
		return err
	case ownerErr != nil:
		return ownerErr
	case owner == upload.Owner:
		return nil
	case ifNoneMatch != nil:
		return fmt.Errorf("%s: %w", upload.Location, fs.ErrExist)
	}
	return err
}

func complete(ctx context.Context, upload *Upload, ifNoneMatch *string) error {
	parts := make([]types.CompletedPart, len(upload.ETags))
	for i := range parts {
		parts[i] = types.CompletedPart{PartNumber: new(int32(i + 1)), ETag: &upload.ETags[i]}
	}
	_, err := request(ctx, upload.Location, func(t target) (*s3.CompleteMultipartUploadOutput, error) {
		return t.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
			Bucket: t.bucket, Key: t.key, UploadId: &upload.ID, IfNoneMatch: ifNoneMatch,
			MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		}, t.inRegion)
	})
	return err
}

// Abort discards an upload, unless it is complete or already discarded.
func (S3) Abort(ctx context.Context, upload *Upload) error {
	_, err := request(ctx, upload.Location, func(t target) (*s3.AbortMultipartUploadOutput, error) {
		return t.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: t.bucket, Key: t.key, UploadId: &upload.ID}, t.inRegion)
	})
	if errors.Is(err, ErrUploadGone) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Owner returns the owner of the upload that made an object, or "" if it was
// made some other way.
func (S3) Owner(ctx context.Context, location string) (string, error) {
	return metadataOf(ctx, location, ownerMetadata)
}

// LabelOf returns the Label with which an object was uploaded, or "".
func (S3) LabelOf(ctx context.Context, location string) (string, error) {
	return metadataOf(ctx, location, labelMetadata)
}

func metadataOf(ctx context.Context, location, name string) (string, error) {
	object, err := head(ctx, location)
	if err != nil {
		return "", err
	}
	return object.Metadata[name], nil
}
