// Package s3mock is an S3 server that keeps everything in memory, for tests
// that must need nothing but Go.
//
// It speaks the path-style REST API, and has only the calls that raftmr makes.
// It checks no signatures. To inject a fault, wrap the [Server] in another
// handler, and answer with an [Error].
package s3mock

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
)

// Server is an [http.Handler]. It is safe for concurrent use, and each request
// takes effect at one instant.
type Server struct {
	mu      sync.Mutex
	buckets map[string]*bucket
	// uploadCount numbers the uploads, so that an id is never used twice.
	uploadCount int
}

type bucket struct {
	objects map[string]*object // by key
	uploads map[string]*upload // by id
}

// New returns a server with these empty buckets.
func New(buckets ...string) *Server {
	s := &Server{buckets: map[string]*bucket{}}
	for _, name := range buckets {
		s.buckets[name] = &bucket{objects: map[string]*object{}, uploads: map[string]*upload{}}
	}
	return s
}

// Env returns the environment variables that send an S3 client to the server
// at endpoint. They also keep the client away from the user's own profile and
// from the metadata service of EC2.
func Env(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_S3=" + endpoint, "AWS_ENDPOINT_URL_STS=" + endpoint,
		"AWS_ACCESS_KEY_ID=mock", "AWS_SECRET_ACCESS_KEY=mock", "AWS_REGION=us-east-1",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
	}
}

// Put stores an object.
func (s *Server) Put(bucket, key, content string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buckets[bucket].objects[key] = newObject([]byte(content), nil)
}

// Delete removes an object, if it exists.
func (s *Server) Delete(bucket, key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.buckets[bucket].objects, key)
}

// Objects returns the content of each object whose key starts with prefix, by
// the rest of its key.
func (s *Server) Objects(bucket, prefix string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := map[string]string{}
	for key, o := range s.buckets[bucket].objects {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = string(o.content)
		}
	}
	return found
}

// Uploads returns the keys of a bucket's open multipart uploads, in order.
func (s *Server) Uploads(bucket string) (keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, u := range s.buckets[bucket].sortedUploads() {
		keys = append(keys, u.key)
	}
	return keys
}

// ExpireUploads discards every open multipart upload, as a lifecycle rule does
// with old ones, and returns their keys.
func (s *Server) ExpireUploads() (keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.buckets {
		for _, u := range b.sortedUploads() {
			keys = append(keys, u.key)
		}
		clear(b.uploads)
	}
	return keys
}

// Error is an error as S3 reports it. As a handler, it answers any request.
type Error struct {
	Status        int `xml:"-"`
	Code, Message string
}

// Errors that tests often inject.
var (
	ErrSlowDown     = Error{http.StatusServiceUnavailable, "SlowDown", "Too many requests."}
	ErrAccessDenied = Error{http.StatusForbidden, "AccessDenied", "Access is denied."}
)

var (
	errNoSuchBucket   = Error{http.StatusNotFound, "NoSuchBucket", "There is no such bucket."}
	errNoSuchKey      = Error{http.StatusNotFound, "NoSuchKey", "There is no such key."}
	errNoSuchUpload   = Error{http.StatusNotFound, "NoSuchUpload", "There is no such upload."}
	errPrecondition   = Error{http.StatusPreconditionFailed, "PreconditionFailed", "A precondition does not hold."}
	errNotImplemented = Error{http.StatusNotImplemented, "NotImplemented", "The mock does not have this call."}
)

func (e Error) Error() string { return fmt.Sprintf("%s (%s)", e.Message, e.Code) }

func (e Error) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(e.Status)
	_ = xml.NewEncoder(w).Encode(e) // The client may have gone.
}

// call is one request, whose body has been read.
type call struct {
	server *Server
	bucket *bucket
	// key is empty in a call on the bucket itself.
	bucketName, key string
	header          http.Header
	query           url.Values
	body            []byte
	// reply is buffered, so that a client that stops reading holds no lock.
	reply *httptest.ResponseRecorder
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{server: s, header: r.Header, query: r.URL.Query(), reply: httptest.NewRecorder()}
	c.bucketName, c.key, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	var err error
	if c.body, err = readBody(r); err == nil {
		s.mu.Lock()
		err = c.route(r.Method)
		s.mu.Unlock()
	}
	if err != nil {
		refusal, ok := errors.AsType[Error](err)
		if !ok {
			refusal = Error{http.StatusBadRequest, "InvalidRequest", err.Error()}
		}
		refusal.ServeHTTP(w, r)
		return
	}
	maps.Copy(w.Header(), c.reply.Header())
	w.WriteHeader(c.reply.Code)
	_, _ = io.Copy(w, c.reply.Body) // The client may have gone.
}

func (c *call) route(method string) error {
	if c.bucket = c.server.buckets[c.bucketName]; c.bucket == nil {
		return errNoSuchBucket
	}
	has := c.query.Has
	switch {
	case c.key == "" && method == http.MethodHead:
		return nil
	case c.key == "" && method == http.MethodGet && has("list-type"):
		return c.listObjects()
	case c.key == "" && method == http.MethodGet && has("uploads"):
		return c.listUploads()
	case c.key == "" && method == http.MethodPost && has("delete"):
		return c.deleteObjects()
	case c.key == "":
		return errNotImplemented
	case has("uploadId"):
		return c.routeUpload(method)
	case method == http.MethodPost && has("uploads"):
		return c.createUpload()
	case method == http.MethodGet, method == http.MethodHead:
		return c.getObject()
	case method == http.MethodPut:
		return c.putObject()
	case method == http.MethodDelete:
		return c.deleteObject()
	}
	return errNotImplemented
}

// answer replies with an XML document whose root element has this name.
func (c *call) answer(root string, document any) error {
	c.reply.Header().Set("Content-Type", "application/xml")
	return xml.NewEncoder(c.reply).EncodeElement(document, xml.StartElement{Name: xml.Name{Local: root}})
}
