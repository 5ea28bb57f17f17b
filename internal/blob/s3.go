package blob

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// S3 is the S3 server that the AWS variables and profile describe. A folder is
// a prefix, ending in a slash, that some key has.
type S3 struct {
	// Encryption is the server-side encryption that writes ask for, such as
	// "aws:kms". If it is empty, the bucket's default applies.
	Encryption string
	// KMSKey is the key for it, if not the default one.
	KMSKey string
	// Label, if set, is stored with each object that an upload makes; see [S3.LabelOf].
	Label string
}

// Endpoint returns the configured endpoint, or "" for AWS.
func (S3) Endpoint(ctx context.Context) (string, error) {
	c, err := connect(ctx)
	if err != nil {
		return "", err
	}
	return c.endpoint, nil
}

// Put writes an object, replacing any that is there.
func (s S3) Put(ctx context.Context, location string, content io.ReaderAt, size int64) error {
	hash := md5.New()
	if _, err := io.Copy(hash, io.NewSectionReader(content, 0, size)); err != nil {
		return err
	}
	ctx, cancel := sendingContext(ctx, size)
	defer cancel()
	_, err := request(ctx, location, func(t target) (*s3.PutObjectOutput, error) {
		return t.PutObject(ctx, &s3.PutObjectInput{
			Bucket: t.bucket, Key: t.key, Body: io.NewSectionReader(content, 0, size), ContentMD5: contentMD5(hash.Sum(nil)),
			ServerSideEncryption: types.ServerSideEncryption(s.Encryption), SSEKMSKeyId: optional(s.KMSKey),
		}, t.inRegion, unsignedPayload)
	})
	return err
}

// Remove deletes an object, if it is there.
func (S3) Remove(ctx context.Context, location string) error {
	_, err := request(ctx, location, func(t target) (*s3.DeleteObjectOutput, error) {
		return t.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: t.bucket, Key: t.key}, t.inRegion)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func head(ctx context.Context, location string) (*s3.HeadObjectOutput, error) {
	return request(ctx, location, func(t target) (*s3.HeadObjectOutput, error) {
		return t.HeadObject(ctx, &s3.HeadObjectInput{Bucket: t.bucket, Key: t.key}, t.inRegion)
	})
}

// contentMD5 makes the header with which the server checks a body. Buckets
// with Object Lock refuse writes that lack it.
func contentMD5(sum []byte) *string { return new(base64.StdEncoding.EncodeToString(sum)) }

// unsignedPayload avoids hashing a body a second time to sign it. The signature
// covers its MD5 instead.
func unsignedPayload(o *s3.Options) {
	o.APIOptions = append(o.APIOptions, v4.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware)
}

// sendingContext bounds the time for sending size bytes, which tells a slow
// upload from one that is stuck.
func sendingContext(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	const slowestBytesPerSecond = 16 << 10
	return context.WithTimeout(ctx, stallTimeout+time.Duration(size/slowestBytesPerSecond)*time.Second)
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
