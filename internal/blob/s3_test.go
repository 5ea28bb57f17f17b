package blob_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/blob/s3test"
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func send(t *testing.T, location, owner string, data []byte) *blob.Upload {
	t.Helper()
	upload, err := s3.Begin(t.Context(), location, owner)
	check(t, err)
	check(t, blob.DefaultPartSizes.Cut(bytes.NewReader(data), nil, func(part []byte) error { return s3.SendPart(t.Context(), upload, part) }))
	return upload
}

func TestUploadAppearsOnlyWhenCompleted(t *testing.T) {
	bucket := s3test.New(t)
	for size, parts := range map[int]int{0: 1, 5: 1, 8 << 20: 1, 16<<20 + 1: 3} {
		location, data := fmt.Sprint(bucket.URL, "/", size), randomBytes(size)
		upload := send(t, location, "me", data)
		if _, err := blob.Stat(t.Context(), location); !errors.Is(err, fs.ErrNotExist) || len(upload.ETags) != parts {
			t.Errorf("%d bytes in %d parts, before completing: %v", size, len(upload.ETags), err)
		}
		check(t, s3.Complete(t.Context(), upload))
		check(t, s3.Complete(t.Context(), upload))
		check(t, s3.Abort(t.Context(), upload))
		if got, err := read(t.Context(), stat(t, location), 0, 0); got != string(data) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
	}
}

func TestUploadReplacesNothingAndStaysAborted(t *testing.T) {
	bucket := s3test.New(t)
	mine, theirs := send(t, bucket.URL+"/a", "me", []byte("mine")), send(t, bucket.URL+"/a", "them", []byte("theirs"))
	check(t, s3.Complete(t.Context(), theirs))
	if err := s3.Complete(t.Context(), mine); !errors.Is(err, fs.ErrExist) {
		t.Errorf("completing over another's object: %v", err)
	}
	if got, err := read(t.Context(), stat(t, bucket.URL+"/a"), 0, 0); got != "theirs" {
		t.Errorf("the object holds %q, %v", got, err)
	}
	check(t, s3.Remove(t.Context(), theirs.Location))
	if len(bucket.Uploads()) != 1 {
		t.Errorf("uploads: %q", bucket.Uploads())
	}
	check(t, s3.Abort(t.Context(), mine))
	if err := s3.Complete(t.Context(), mine); !errors.Is(err, blob.ErrUploadGone) || len(bucket.Uploads()) != 0 {
		t.Errorf("completing an aborted upload: %v", err)
	}
}

func TestListingTakesEveryPage(t *testing.T) {
	bucket := s3test.New(t)
	const objects = 1005 // A page holds at most 1,000.
	for i := range objects {
		bucket.Put(fmt.Sprint(i%7, "/", i), []byte("x"))
	}
	seen := make(map[string]bool)
	check(t, s3.Walk(t.Context(), bucket.URL, blob.Filter{}, func(path string, _ blob.Info) error {
		seen[path] = true
		return nil
	}))
	if len(seen) != objects {
		t.Errorf("listed %d of %d", len(seen), objects)
	}
}

func TestTransfersSurviveErrorsAndBrokenConnections(t *testing.T) {
	bucket := s3test.New(t)
	var requests, cuts atomic.Int32
	bucket.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if requests.Add(1)%2 == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		if r.Method != http.MethodGet || cuts.Add(1) > 2 {
			server.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		for name, values := range answer.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes()[:answer.Body.Len()/2])
	})
	data := randomBytes(1 << 20)
	check(t, s3.Complete(t.Context(), send(t, bucket.URL+"/a", "me", data)))
	if got, err := read(t.Context(), stat(t, bucket.URL+"/a"), 0, 0); got != string(data) || cuts.Load() != 3 {
		t.Errorf("read %d bytes in %d downloads: %v", len(got), cuts.Load(), err)
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	bucket := s3test.New(t)
	t.Setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	_, err := blob.Stat(t.Context(), bucket.URL+"/a")
	if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "AWS_SECRET_ACCESS_KEY") || strings.Contains(err.Error(), "a-wrong-secret") {
		t.Errorf("wrong key: %v", err)
	}
	t.Setenv("AWS_ENDPOINT_URL", "localhost:9000")
	if _, err := s3.Endpoint(t.Context()); err == nil || !strings.Contains(err.Error(), "AWS_ENDPOINT_URL") {
		t.Errorf("endpoint with no scheme: %v", err)
	}
}
