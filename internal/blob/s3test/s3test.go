// Package s3test gives tests a real S3 server: SeaweedFS, on loopback. A test
// that plays another service, or needs no real server, takes one in memory.
//
// The tests of one package share a server, which starts on first use. Their
// TestMain calls [Stop].
package s3test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/raftmr/raftmr/internal/blob/s3mock"
	"github.com/raftmr/raftmr/internal/id"
)

// The server's only credentials.
const (
	AccessKey = "test-access-key"
	SecretKey = "test-secret-key"
)

var shared struct {
	once   sync.Once
	server *server
	err    error
}

// Stop ends the server, if any test started it.
func Stop() {
	if shared.server != nil {
		shared.server.stop()
	}
}

// Bucket is a test's own empty folder on the server.
type Bucket struct {
	// URL is its s3:// address, with no final slash.
	URL string
	// Mock is the server, if it is in memory.
	Mock *s3mock.Server

	t      testing.TB
	server *server
}

// New returns an empty folder, and points the AWS variables of this process,
// and so of its children, at the server. The test can't be parallel. It is
// skipped if weed is not on PATH, unless RAFTMR_TEST_ALL=1.
func New(t testing.TB) *Bucket {
	t.Helper()
	weed, err := exec.LookPath("weed")
	if err != nil && os.Getenv("RAFTMR_TEST_ALL") != "1" {
		t.Skip("needs SeaweedFS: weed is not on PATH")
	} else if err != nil {
		t.Fatal(err)
	}
	shared.once.Do(func() { shared.server, shared.err = start(weed) })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return newBucket(t, shared.server)
}

// NewMock is like [New], with a server of the test's own in memory.
func NewMock(t testing.TB) *Bucket {
	mock := s3mock.New(bucketName)
	listener := httptest.NewServer(mock)
	t.Cleanup(listener.Close)
	address := listener.Listener.Addr().String()
	bucket := newBucket(t, &server{address: address, client: newClient(address)})
	bucket.Mock = mock
	return bucket
}

// Unsetenv removes variables until the test ends.
func Unsetenv(t testing.TB, names ...string) {
	for _, name := range names {
		t.Setenv(name, "") // This has it restored afterwards.
		_ = os.Unsetenv(name)
	}
}

func newBucket(t testing.TB, s *server) *Bucket {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			Unsetenv(t, name)
		}
	}
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL":            "http://" + s.address,
		"AWS_ENDPOINT_URL_STS":        "http://" + s.address,
		"AWS_ACCESS_KEY_ID":           AccessKey,
		"AWS_SECRET_ACCESS_KEY":       SecretKey,
		"AWS_REGION":                  region,
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_EC2_METADATA_DISABLED":   "true",
	} {
		t.Setenv(name, value)
	}
	return &Bucket{URL: "s3://" + bucketName + "/" + id.Random(6), t: t, server: s}
}

func key(location string) string { return strings.TrimPrefix(location, "s3://"+bucketName+"/") }

// Put writes the object at a path below URL.
func (b *Bucket) Put(path string, data []byte) {
	b.t.Helper()
	_, err := b.server.client.PutObject(b.t.Context(),
		&s3.PutObjectInput{Bucket: new(bucketName), Key: new(key(b.URL) + "/" + path), Body: bytes.NewReader(data)})
	if err != nil {
		b.t.Fatal(err)
	}
}

// Objects returns the content of every object below URL, by path.
func (b *Bucket) Objects() map[string]string {
	b.t.Helper()
	objects, prefix, client := map[string]string{}, key(b.URL)+"/", b.server.client
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: new(bucketName), Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(b.t.Context())
		if err != nil {
			b.t.Fatal(err)
		}
		for _, listed := range page.Contents {
			object, err := client.GetObject(b.t.Context(), &s3.GetObjectInput{Bucket: new(bucketName), Key: listed.Key})
			if err != nil {
				b.t.Fatal(err)
			}
			content, err := io.ReadAll(object.Body)
			if err := errors.Join(err, object.Body.Close()); err != nil {
				b.t.Fatal(err)
			}
			objects[strings.TrimPrefix(*listed.Key, prefix)] = string(content)
		}
	}
	return objects
}

// Uploads returns the keys of the unfinished multipart uploads below URL.
func (b *Bucket) Uploads() []string {
	b.t.Helper()
	result, err := b.server.client.ListMultipartUploads(b.t.Context(), &s3.ListMultipartUploadsInput{Bucket: new(bucketName), MaxUploads: new(int32(10_000))})
	if err != nil {
		b.t.Fatal(err)
	}
	var keys []string
	for _, upload := range result.Uploads {
		if strings.HasPrefix(*upload.Key, key(b.URL)+"/") {
			keys = append(keys, *upload.Key)
		}
	}
	return keys
}

// Intercept sends the test's S3 requests through handle, to count, delay or
// break them. Handle passes a request on by calling server.
func (b *Bucket) Intercept(handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.server.address})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, proxy) }))
	b.t.Cleanup(front.Close)
	b.t.Setenv("AWS_ENDPOINT_URL", front.URL)
}

// Refuse answers the test's next n requests with an error.
func (b *Bucket) Refuse(n int32, refusal s3mock.Error) {
	var requests atomic.Int32
	b.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if requests.Add(1) <= n {
			server = refusal
		}
		server.ServeHTTP(w, r)
	})
}

// Replay sends an answer that a handler of [Bucket.Intercept] recorded and changed.
func Replay(w http.ResponseWriter, answer *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), answer.Header())
	if answer.Body.Len() > 0 {
		w.Header().Set("Content-Length", strconv.Itoa(answer.Body.Len()))
	}
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w) // The client may have gone.
}
