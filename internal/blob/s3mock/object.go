package s3mock

import (
	"cmp"
	"crypto/md5"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// object is an object or a part of an upload. It never changes once stored.
type object struct {
	content  []byte
	etag     string
	modified time.Time
	// metadata holds the headers that are sent back with the object.
	metadata http.Header
}

func newObject(content []byte, metadata http.Header) *object {
	return &object{content, fmt.Sprintf(`"%x"`, md5.Sum(content)), now(), metadata}
}

// now has whole seconds, so that a listing and a Last-Modified header agree.
func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// metadata picks the request's headers that stay with an object.
func (c *call) metadata() http.Header {
	kept := http.Header{}
	for name, values := range c.header {
		if strings.HasPrefix(name, "X-Amz-Meta-") || name == "Content-Type" || name == "Expires" {
			kept[name] = values
		}
	}
	return kept
}

func (o *object) matches(etag string) bool {
	return etag == "" || etag == "*" || strings.Trim(etag, `"`) == strings.Trim(o.etag, `"`)
}

// checkConditions applies the If-Match and If-None-Match headers of a write.
func (c *call) checkConditions() error {
	existing, ifMatch := c.bucket.objects[c.key], c.header.Get("If-Match")
	switch {
	case existing == nil && ifMatch != "":
		return errNoSuchKey
	case existing != nil && (c.header.Get("If-None-Match") == "*" || !existing.matches(ifMatch)):
		return errPrecondition
	}
	return nil
}

// byteRange returns the bounds of a range such as "bytes=5-9", "bytes=5-" or
// "bytes=-5". An empty range stands for the whole object.
func (o *object) byteRange(header string) (start, end int, err error) {
	size := len(o.content)
	if header == "" {
		return 0, size, nil
	}
	firstText, lastText, _ := strings.Cut(strings.TrimPrefix(header, "bytes="), "-")
	first, firstErr := strconv.Atoi(cmp.Or(firstText, "0"))
	last, lastErr := strconv.Atoi(cmp.Or(lastText, strconv.Itoa(size)))
	if firstText == "" {
		first, last = max(0, size-last), size
	}
	if firstErr != nil || lastErr != nil || first >= size || last < first {
		return 0, 0, Error{http.StatusRequestedRangeNotSatisfiable, "InvalidRange", "The range is not in the object."}
	}
	return first, min(last, size-1) + 1, nil
}

func (c *call) getObject() error {
	o := c.bucket.objects[c.key]
	if o == nil {
		return errNoSuchKey
	}
	if !o.matches(c.header.Get("If-Match")) {
		return errPrecondition
	}
	start, end, err := o.byteRange(c.header.Get("Range"))
	if err != nil {
		return err
	}
	header := c.reply.Header()
	header.Set("Content-Type", "binary/octet-stream")
	maps.Copy(header, o.metadata)
	header.Set("ETag", o.etag)
	header.Set("Last-Modified", o.modified.Format(http.TimeFormat))
	header.Set("Content-Length", strconv.Itoa(end-start))
	if c.header.Get("Range") != "" {
		header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", start, end-1, len(o.content)))
		c.reply.WriteHeader(http.StatusPartialContent)
	}
	_, err = c.reply.Write(o.content[start:end])
	return err
}

func (c *call) putObject() error {
	if err := c.checkConditions(); err != nil {
		return err
	}
	o, err := c.receive("CopyObjectResult")
	if err == nil {
		c.bucket.objects[c.key] = o
	}
	return err
}

// receive returns the object or part that a PUT sends or copies, and replies
// with its ETag. The reply to a copy is a document with the given root.
func (c *call) receive(copyRoot string) (*object, error) {
	from := c.header.Get("X-Amz-Copy-Source")
	if from == "" {
		o := newObject(c.body, c.metadata())
		c.reply.Header().Set("ETag", o.etag)
		return o, nil
	}
	path, err := url.PathUnescape(strings.TrimPrefix(from, "/"))
	if err != nil {
		return nil, err
	}
	bucket, key, _ := strings.Cut(path, "/")
	if c.server.buckets[bucket] == nil {
		return nil, errNoSuchBucket
	}
	source := c.server.buckets[bucket].objects[key]
	if source == nil {
		return nil, errNoSuchKey
	}
	if !source.matches(c.header.Get("X-Amz-Copy-Source-If-Match")) {
		return nil, errPrecondition
	}
	start, end, err := source.byteRange(c.header.Get("X-Amz-Copy-Source-Range"))
	if err != nil {
		return nil, err
	}
	o := newObject(source.content[start:end], source.metadata)
	if c.header.Get("X-Amz-Metadata-Directive") == "REPLACE" {
		o.metadata = c.metadata()
	}
	return o, c.answer(copyRoot, o.describe())
}

// entry describes an object or a part in a reply.
type entry struct {
	Key          string `xml:",omitempty"`
	PartNumber   int    `xml:",omitempty"`
	ETag         string
	Size         int
	LastModified time.Time
}

func (o *object) describe() entry {
	return entry{ETag: o.etag, Size: len(o.content), LastModified: o.modified}
}

func (c *call) deleteObject() error {
	if err := c.checkConditions(); err != nil {
		return err
	}
	delete(c.bucket.objects, c.key)
	c.reply.WriteHeader(http.StatusNoContent)
	return nil
}

func (c *call) deleteObjects() error {
	type named struct{ Key string }
	var request struct {
		Object []named
		Quiet  bool
	}
	if err := xml.Unmarshal(c.body, &request); err != nil {
		return err
	}
	if len(request.Object) == 0 || len(request.Object) > pageSize {
		return Error{http.StatusBadRequest, "MalformedXML", "A request deletes from 1 to 1,000 objects."}
	}
	var result struct{ Deleted []named }
	for _, o := range request.Object {
		delete(c.bucket.objects, o.Key)
	}
	if !request.Quiet {
		result.Deleted = request.Object
	}
	return c.answer("DeleteResult", result)
}
