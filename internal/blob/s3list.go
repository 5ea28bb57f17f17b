package blob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

// hadoopMarker ends the name of the empty object with which EMR and older
// Hadoop mark a folder.
const hadoopMarker = "_$folder$"

// Stat implements [Store]. Where an object and a folder share a name it
// describes the object, unless that is empty or the location ends in a slash.
func (s S3) Stat(ctx context.Context, location string) (Info, error) {
	var empty *Info
	if _, key := bucketAndKey(location); key != "" && !strings.HasSuffix(key, "/") {
		switch object, err := head(ctx, location); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return Info{}, err
		case aws.ToInt64(object.ContentLength) > 0:
			info := objectInfo(location, object.ContentLength, object.ETag)
			if isArchiveClass(string(object.StorageClass)) || object.ArchiveStatus != "" {
				return s.checkArchived(ctx, info)
			}
			return info, nil
		case !strings.Contains(aws.ToString(object.ContentType), "directory"):
			empty = new(objectInfo(location, object.ContentLength, object.ETag))
		}
	}
	errFound := errors.New("found")
	err := listPages(ctx, Join(location, ""), new(int32(1)), func([]listed) error { return errFound })
	switch {
	case errors.Is(err, errFound):
		return Info{Location: location, Kind: Folder}, nil
	case empty != nil && (err == nil || errors.Is(err, fs.ErrPermission)):
		return *empty, nil
	case err != nil:
		return Info{}, err
	}
	return Info{}, fmt.Errorf("%s: %w", location, fs.ErrNotExist)
}

func objectInfo(location string, size *int64, etag *string) Info {
	return Info{Location: location, Size: aws.ToInt64(size), Version: unquote(etag)}
}

func unquote(etag *string) string { return strings.Trim(aws.ToString(etag), `"`) }

func isArchiveClass(class string) bool {
	return class == string(types.StorageClassGlacier) || class == string(types.StorageClassDeepArchive)
}

// checkArchived tries to read an object. Its storage class doesn't tell, since
// an object keeps its class when it is restored.
func (s S3) checkArchived(ctx context.Context, object Info) (Info, error) {
	r, err := s.Open(ctx, object, 0, 1)
	if err != nil {
		return Info{}, err
	}
	defer r.Close()
	if _, err = r.Read(make([]byte, 1)); errors.Is(err, ErrArchived) {
		object.Kind, err = Archived, nil
	}
	return object, err
}

// Walk implements [Store], with one listing however deep the folders go. It
// leaves out the empty objects with which other programs mark folders.
func (s S3) Walk(ctx context.Context, folder string, filter Filter, visit func(string, Info) error) error {
	prefix := Join(folder, "")
	return listPages(ctx, prefix+filter.Prefix, nil, func(page []listed) error {
		var closerLooks errgroup.Group
		closerLooks.SetLimit(ParallelRequests)
		for i := range page {
			switch object := &page[i]; {
			case !filter.keepsWholePath(strings.TrimPrefix(object.Location, prefix)),
				object.Size == 0 && strings.HasSuffix(object.Location, hadoopMarker):
				object.Kind = Folder
			case object.Kind == File && (object.Size == 0 || isArchiveClass(object.class)):
				// A listing doesn't show whether this is a marker, or can be read.
				closerLooks.Go(func() (err error) {
					if object.Info, err = s.Stat(ctx, object.Location); errors.Is(err, fs.ErrNotExist) {
						object.Kind, err = Folder, nil
					}
					return err
				})
			}
		}
		if err := closerLooks.Wait(); err != nil {
			return err
		}
		return visitObjects(page, prefix, visit)
	})
}

// List visits the objects in a folder whose paths start with prefix, as the
// server lists them. Unlike Walk, it makes no request about any one of them.
func (S3) List(ctx context.Context, folder, prefix string, visit func(path string, object Info) error) error {
	folder = Join(folder, "")
	return listPages(ctx, folder+prefix, nil, func(page []listed) error {
		for i := range page {
			page[i].Modified = page[i].modified
		}
		return visitObjects(page, folder, visit)
	})
}

func visitObjects(page []listed, folder string, visit func(string, Info) error) error {
	for _, object := range page {
		if object.Kind == Folder {
			continue
		}
		if err := visit(strings.TrimPrefix(object.Location, folder), object.Info); err != nil {
			return err
		}
	}
	return nil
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

// listed is an entry of a listing. A key that ends in a slash is a Folder.
type listed struct {
	Info
	class    string
	modified time.Time
}

// listPages calls visit with each page of the objects whose locations start
// with prefix, unless the page is empty.
func listPages(ctx context.Context, prefix string, pageSize *int32, visit func([]listed) error) error {
	bucket, _ := bucketAndKey(prefix)
	for token := (*string)(nil); ; {
		// The transport's own limit ends with the header, and a page may stall after that.
		ctx, cancel := context.WithTimeout(ctx, s3Tries*stallTimeout)
		result, err := request(ctx, prefix, func(t target) (*s3.ListObjectsV2Output, error) {
			// XML can't hold every character that a key can, so keys come encoded.
			return t.ListObjectsV2(ctx, &s3.ListObjectsV2Input{
				Bucket: t.bucket, Prefix: t.key, MaxKeys: pageSize, ContinuationToken: token, EncodingType: types.EncodingTypeUrl,
			}, t.inRegion)
		})
		if cancel(); err != nil {
			return err
		}
		page := make([]listed, len(result.Contents))
		for i, object := range result.Contents {
			key := aws.ToString(object.Key)
			if result.EncodingType == types.EncodingTypeUrl {
				if key, err = url.QueryUnescape(key); err != nil {
					return fmt.Errorf("listing %s: %w", prefix, err)
				}
			}
			page[i] = listed{objectInfo(s3Scheme+bucket+"/"+key, object.Size, object.ETag), string(object.StorageClass), aws.ToTime(object.LastModified)}
			if strings.HasSuffix(key, "/") {
				page[i].Kind = Folder
			}
		}
		if len(page) > 0 {
			if err := visit(page); err != nil {
				return err
			}
		}
		if token = result.NextContinuationToken; !aws.ToBool(result.IsTruncated) {
			return nil
		} else if aws.ToString(token) == "" {
			return fmt.Errorf("listing %s: the server cut the listing short, and gave no way to continue it", prefix)
		}
	}
}
