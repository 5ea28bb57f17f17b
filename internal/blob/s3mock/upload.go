package s3mock

import (
	"crypto/md5"
	"encoding/xml"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// These are S3's limits on the parts of an upload. The last part may be smaller.
const (
	maxParts     = 10_000
	minPartBytes = 5 << 20
)

// upload is an open multipart upload.
type upload struct {
	key, id   string
	initiated time.Time
	metadata  http.Header
	parts     map[int]*object
}

func (c *call) createUpload() error {
	c.server.uploadCount++
	u := &upload{c.key, fmt.Sprintf("upload-%08d", c.server.uploadCount), now(), c.metadata(), map[int]*object{}}
	c.bucket.uploads[u.id] = u
	return c.answer("InitiateMultipartUploadResult", struct {
		Bucket, Key string
		ID          string `xml:"UploadId"`
	}{c.bucketName, c.key, u.id})
}

func (c *call) routeUpload(method string) error {
	u := c.bucket.uploads[c.query.Get("uploadId")]
	if u == nil || u.key != c.key {
		return errNoSuchUpload
	}
	switch method {
	case http.MethodGet:
		return c.listParts(u)
	case http.MethodPut:
		return c.putPart(u)
	case http.MethodPost:
		return c.completeUpload(u)
	case http.MethodDelete:
		delete(c.bucket.uploads, u.id)
		c.reply.WriteHeader(http.StatusNoContent)
		return nil
	}
	return errNotImplemented
}

func (c *call) putPart(u *upload) error {
	number, err := strconv.Atoi(c.query.Get("partNumber"))
	if err != nil || number < 1 || number > maxParts {
		return Error{http.StatusBadRequest, "InvalidArgument", "A part's number is from 1 to 10,000."}
	}
	part, err := c.receive("CopyPartResult")
	if err == nil {
		u.parts[number] = part
	}
	return err
}

// completeUpload leaves the upload open if it fails.
func (c *call) completeUpload(u *upload) error {
	var request struct{ Part []entry }
	if err := xml.Unmarshal(c.body, &request); err != nil || len(request.Part) == 0 {
		return Error{http.StatusBadRequest, "MalformedXML", "The request lists no parts."}
	}
	var content, sums []byte
	for i, wanted := range request.Part {
		part := u.parts[wanted.PartNumber]
		switch {
		case part == nil || wanted.ETag == "" || !part.matches(wanted.ETag):
			return Error{http.StatusBadRequest, "InvalidPart", "A listed part was not uploaded."}
		case i > 0 && wanted.PartNumber <= request.Part[i-1].PartNumber:
			return Error{http.StatusBadRequest, "InvalidPartOrder", "The parts are not in ascending order."}
		case i < len(request.Part)-1 && len(part.content) < minPartBytes:
			return Error{http.StatusBadRequest, "EntityTooSmall", "Only the last part may be under 5 MiB."}
		}
		sum := md5.Sum(part.content)
		content, sums = append(content, part.content...), append(sums, sum[:]...)
	}
	if err := c.checkConditions(); err != nil {
		return err
	}
	o := &object{content, fmt.Sprintf(`"%x-%d"`, md5.Sum(sums), len(request.Part)), now(), u.metadata}
	c.bucket.objects[c.key] = o
	delete(c.bucket.uploads, u.id)
	return c.answer("CompleteMultipartUploadResult", struct{ Bucket, Key, ETag string }{c.bucketName, c.key, o.etag})
}
