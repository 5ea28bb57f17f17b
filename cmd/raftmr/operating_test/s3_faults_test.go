package operating_test

import (
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/raftmr/raftmr/internal/blob/s3mock"
	"github.com/raftmr/raftmr/internal/blob/s3test"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestAnEncryptedJobCommitsDespiteExpiredUploadsAndA403(t *testing.T) {
	bucket := s3test.NewMock(t)
	var expire sync.Once
	var asked atomic.Int32
	bucket.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		// A commit begins by looking for _SUCCESS.
		if r.Method == http.MethodHead && strings.HasSuffix(r.URL.Path, "/_SUCCESS") {
			expire.Do(func() { bucket.Mock.ExpireUploads() })
			if asked.Add(1) <= 2 {
				server = s3mock.ErrAccessDenied
			}
		}
		if r.URL.Query().Has("uploads") && r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id") != "alias/mine" {
			t.Errorf("%s is not encrypted with the job's key", r.URL.Path)
		}
		server.ServeHTTP(w, r)
	})
	input := ct.WriteFiles(t, map[string]string{"a": "a b a\n"})
	job := ct.Run(t, ct.Command(t, "run", "wordcount", "--json", "--input", input, "--output", bucket.URL+"/out", "--reducers", "1",
		"--sse", "aws:kms", "--sse-kms-key-id", "alias/mine")).Expect(t, 0).Job(t)
	want := map[string]string{"out/part-00000": "a\t2\nb\t1\n", "out/_SUCCESS": ""}
	if got := bucket.Objects(); !maps.Equal(got, want) || len(bucket.Uploads()) > 0 || job.Reduces.Attempts != 2 {
		t.Errorf("after %d reduce attempts, the bucket holds %q and the uploads %q", job.Reduces.Attempts, got, bucket.Uploads())
	}
}
