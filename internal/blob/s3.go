package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// S3 is an S3 server. A folder is a prefix, ending in a slash, that some key has.
type S3 struct {
	core     *minio.Core
	endpoint string
}

func bucketAndKey(location string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(location, s3Scheme), "/")
	return bucket, key
}

// Stat implements [Store]. Where an object and a folder share a name it
// describes the object, unless the location ends in a slash.
func (s *S3) Stat(ctx context.Context, location string) (Info, error) {
	bucket, key := bucketAndKey(location)
	if key != "" && !strings.HasSuffix(key, "/") {
		object, err := s.core.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
		// Some servers answer for a folder as for an empty object.
		if err == nil && (object.Size > 0 || !strings.Contains(object.ContentType, "directory")) {
			return Info{Location: location, Size: object.Size, Version: object.ETag}, nil
		}
		if err = s.explain(location, err); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Info{}, err
		}
	}
	options := minio.ListObjectsOptions{Prefix: Join(key, ""), Recursive: true, MaxKeys: 1}
	for object := range s.core.ListObjectsIter(ctx, bucket, options) {
		return Info{Location: location, Kind: Folder}, s.explain(location, object.Err)
	}
	if err := ctx.Err(); err != nil {
		return Info{}, err
	}
	return Info{}, fmt.Errorf("%s: %w", location, fs.ErrNotExist)
}

// Walk implements [Store], with one listing however deep the folders go.
func (s *S3) Walk(ctx context.Context, folder string, filter Filter, visit func(string, Info) error) error {
	bucket, key := bucketAndKey(folder)
	prefix := Join(key, "")
	options := minio.ListObjectsOptions{Prefix: prefix + filter.Prefix, Recursive: true}
	for object := range s.core.ListObjectsIter(ctx, bucket, options) {
		if object.Err != nil {
			return s.explain(folder, object.Err)
		}
		// Consoles mark a folder with an empty object whose key ends in a slash.
		path := strings.TrimPrefix(object.Key, prefix)
		if strings.HasSuffix(object.Key, "/") || !filter.keepsWholePath(path) {
			continue
		}
		info := Info{Location: s3Scheme + bucket + "/" + object.Key, Size: object.Size, Version: object.ETag}
		if err := visit(path, info); err != nil {
			return err
		}
	}
	return ctx.Err() // The library ends a cancelled listing as if it were complete.
}

func (f Filter) keepsWholePath(path string) bool {
	if f.Keep == nil {
		return true
	}
	for i := range len(path) {
		if path[i] == '/' && !f.Keep(path[:i]) {
			return false
		}
	}
	return f.Keep(path)
}

// Put writes an object, replacing any that is there.
func (s *S3) Put(ctx context.Context, location string, content io.ReaderAt, size int64) error {
	bucket, key := bucketAndKey(location)
	return s.explain(location, sendBody(ctx, content, size, func(body io.Reader) error {
		_, err := s.core.PutObject(ctx, bucket, key, body, size, "", "", minio.PutObjectOptions{})
		return err
	}))
}

// sendBody retries a request, with a new reader each time. The library would
// rewind one reader while the failed request may still be reading it, so it
// gets one that can't seek, and then tries only once.
func sendBody(ctx context.Context, content io.ReaderAt, size int64, send func(body io.Reader) error) error {
	for try := 1; ; try++ {
		err := send(struct{ io.Reader }{io.NewSectionReader(content, 0, size)})
		response := minio.ToErrorResponse(err)
		refused := response.StatusCode/100 == 4 && response.StatusCode != http.StatusTooManyRequests && response.Code != "RequestTimeout"
		if err == nil || refused || try == s3Tries {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(rand.N(minio.DefaultRetryUnit << (try - 1))):
		}
	}
}

// Remove deletes an object, if it is there.
func (s *S3) Remove(ctx context.Context, location string) error {
	bucket, key := bucketAndKey(location)
	err := s.explain(location, s.core.RemoveObject(ctx, bucket, key, minio.RemoveObjectOptions{}))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// s3Error is the server's answer, matching the fs error that means the same.
type s3Error struct {
	location string
	response minio.ErrorResponse
}

func (e *s3Error) Error() string {
	message := fmt.Sprintf("%s: %s (%s)", e.location, strings.TrimSuffix(e.response.Error(), "."), e.response.Code)
	if e.Is(fs.ErrPermission) {
		message += "; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	}
	return message
}

func (e *s3Error) Is(target error) bool {
	switch e.response.StatusCode {
	case http.StatusNotFound:
		return target == fs.ErrNotExist
	case http.StatusForbidden:
		return target == fs.ErrPermission
	case http.StatusPreconditionFailed:
		return target == errPrecondition
	}
	return target == fs.ErrNotExist && e.response.Code == minio.NoSuchUpload
}

// Transient reports whether an error is one that S3 may soon stop giving:
// throttling, a server error, a timeout, a failed connection, or a 403.
func Transient(err error) bool {
	if answer, ok := errors.AsType[*s3Error](err); ok {
		status := answer.response.StatusCode
		return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusForbidden
	}
	return errors.As(err, new(*url.Error))
}

var errPrecondition = errors.New("precondition failed")

func (s *S3) explain(location string, err error) error {
	if err == nil {
		return nil
	}
	if response, ok := errors.AsType[minio.ErrorResponse](err); ok {
		return &s3Error{location, response}
	}
	return fmt.Errorf("%s at %s: %w", location, s.endpoint, err)
}
