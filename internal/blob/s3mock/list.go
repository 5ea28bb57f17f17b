package s3mock

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// pageSize is the most entries that S3 puts in one reply.
const pageSize = 1000

// page cuts a listing to the size that the named parameter asks for.
func page[T any](c *call, parameter string, entries []T) (first []T, truncated bool) {
	size := pageSize
	if asked, err := strconv.Atoi(c.query.Get(parameter)); err == nil && asked > 0 {
		size = min(size, asked)
	}
	return entries[:min(size, len(entries))], len(entries) > size
}

func (c *call) listObjects() error {
	prefix, delimiter := c.query.Get("prefix"), c.query.Get("delimiter")
	// A name is a key, or the common prefix that stands for several.
	var names []string
	isCommon := map[string]bool{}
	for key := range c.bucket.objects {
		rest, ok := strings.CutPrefix(key, prefix)
		if !ok || key <= c.query.Get("start-after") {
			continue
		}
		if folder, _, found := strings.Cut(rest, delimiter); found && delimiter != "" {
			key = prefix + folder + delimiter
			isCommon[key] = true
		}
		if key > c.query.Get("continuation-token") {
			names = append(names, key)
		}
	}
	slices.Sort(names)

	type commonPrefix struct{ Prefix string }
	result := struct {
		Name, Prefix          string
		KeyCount              int
		IsTruncated           bool
		NextContinuationToken string `xml:",omitempty"`
		Contents              []entry
		CommonPrefixes        []commonPrefix
	}{Name: c.bucketName, Prefix: prefix}
	names, result.IsTruncated = page(c, "max-keys", slices.Compact(names))
	if result.KeyCount = len(names); result.IsTruncated {
		result.NextContinuationToken = names[len(names)-1]
	}
	for _, name := range names {
		if isCommon[name] {
			result.CommonPrefixes = append(result.CommonPrefixes, commonPrefix{name})
			continue
		}
		listed := c.bucket.objects[name].describe()
		listed.Key = name
		result.Contents = append(result.Contents, listed)
	}
	return c.answer("ListBucketResult", result)
}

func (b *bucket) sortedUploads() []*upload {
	return slices.SortedFunc(maps.Values(b.uploads), func(u, v *upload) int {
		return cmp.Or(strings.Compare(u.key, v.key), strings.Compare(u.id, v.id))
	})
}

func (c *call) listUploads() error {
	type listed struct {
		Key       string
		ID        string `xml:"UploadId"`
		Initiated time.Time
	}
	var result struct {
		IsTruncated   bool
		NextKeyMarker string `xml:",omitempty"`
		NextIDMarker  string `xml:"NextUploadIdMarker,omitempty"`
		Upload        []listed
	}
	afterKey, afterID := c.query.Get("key-marker"), c.query.Get("upload-id-marker")
	for _, u := range c.bucket.sortedUploads() {
		isLater := u.key > afterKey || u.key == afterKey && afterID != "" && u.id > afterID
		if isLater && strings.HasPrefix(u.key, c.query.Get("prefix")) {
			result.Upload = append(result.Upload, listed{u.key, u.id, u.initiated})
		}
	}
	if result.Upload, result.IsTruncated = page(c, "max-uploads", result.Upload); result.IsTruncated {
		last := result.Upload[len(result.Upload)-1]
		result.NextKeyMarker, result.NextIDMarker = last.Key, last.ID
	}
	return c.answer("ListMultipartUploadsResult", result)
}

func (c *call) listParts(u *upload) error {
	var result struct {
		IsTruncated          bool
		NextPartNumberMarker int `xml:",omitempty"`
		Part                 []entry
	}
	after, _ := strconv.Atoi(c.query.Get("part-number-marker")) // With no marker, it is 0.
	for _, number := range slices.Sorted(maps.Keys(u.parts)) {
		if number > after {
			listed := u.parts[number].describe()
			listed.PartNumber = number
			result.Part = append(result.Part, listed)
		}
	}
	if result.Part, result.IsTruncated = page(c, "max-parts", result.Part); result.IsTruncated {
		result.NextPartNumberMarker = result.Part[len(result.Part)-1].PartNumber
	}
	return c.answer("ListPartsResult", result)
}
