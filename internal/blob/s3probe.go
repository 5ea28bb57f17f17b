package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
)

// minPartBytes is the least that S3 allows for a part that is not the last.
const minPartBytes = 5 << 20

// CheckConditionalWrites fails unless the server honours If-None-Match when it
// completes an upload, which [S3.Complete] relies on. It tries to overwrite the
// object at location, which must exist and be expendable. It also fails if the
// upload may not be aborted.
func (s S3) CheckConditionalWrites(ctx context.Context, location string) (err error) {
	upload, err := s.Begin(ctx, location, "probe")
	if err != nil {
		return err
	}
	defer func() {
		// Any other failure to abort leaves an empty upload at worst.
		if refusal := s.Abort(context.WithoutCancel(ctx), upload); err == nil && errors.Is(refusal, fs.ErrPermission) {
			err = fmt.Errorf("a job needs the permission s3:AbortMultipartUpload: %w", refusal)
		}
	}()
	if err := s.SendPart(ctx, upload, nil); err != nil {
		return err
	}
	const consequence = "If-None-Match when it completes a multipart upload, so two jobs could overwrite each other's output; " +
		"write the output to a file system or to another S3 server"
	switch err := complete(ctx, upload, new("*")); {
	case errors.Is(err, errPrecondition):
		return nil
	case err == nil:
		return errors.New("the S3 server ignores " + consequence)
	case isRejection(err):
		return fmt.Errorf("the S3 server doesn't support %s (%w)", consequence, err)
	default:
		return err
	}
}

// TakesUnequalParts reports whether the server completes a new upload whose
// parts grow. Cloudflare's R2 doesn't. It sends 10 MiB to find out.
func (s S3) TakesUnequalParts(ctx context.Context, upload *Upload) (bool, error) {
	zeros := make([]byte, minPartBytes+1)
	for _, size := range []int{minPartBytes, minPartBytes + 1, 1} {
		if err := s.SendPart(ctx, upload, zeros[:size]); err != nil {
			return false, err
		}
	}
	err := s.Complete(ctx, upload)
	if isRejection(err) {
		return false, s.Abort(ctx, upload)
	}
	return err == nil, err
}

// isRejection reports whether the server will never accept the request that caused err.
func isRejection(err error) bool {
	e, ok := errors.AsType[*s3Error](err)
	return ok && !e.transient && (e.status == http.StatusBadRequest || e.status == http.StatusNotImplemented)
}
