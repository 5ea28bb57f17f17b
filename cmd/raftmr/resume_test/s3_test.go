package resume_test

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/raftmr/raftmr/internal/blob/s3test"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestAJobThatDiesInItsCommitToS3Resumes(t *testing.T) {
	bucket, s := s3test.NewMock(t), newSite(t, 3)
	// On S3 a copy is slower, so a task must be too before it gets a checkpoint.
	line := with(mapper(0.3), "--reducer", `echo reduce >> "$DIR/ran"; sleep 0.3; uniq -c`)
	onS3 := with(line, "--resume", "--output", bucket.URL+"/out")
	var died atomic.Bool
	committing := make(chan struct{}, 1)
	bucket.Intercept(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !died.Load() && r.Method == http.MethodPost && r.URL.Query().Has("uploadId") && strings.HasSuffix(r.URL.Path, "/out/_SUCCESS") {
			committing <- struct{}{}
			_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that the client has gone.
			<-r.Context().Done()
			return
		}
		server.ServeHTTP(w, r)
	})
	cmd := s.command(onS3)
	wait := ct.Begin(t, cmd)
	select {
	case <-committing:
	case <-ct.Context(t).Done():
		t.Fatal("the job never committed")
	}
	ct.Must(t, cmd.Process.Kill())
	wait()
	died.Store(true)
	if _, found := bucket.Objects()["out/part-00000"]; !found {
		t.Fatal("the commit had not begun")
	}
	s.takeRan()
	result := s.run(onS3)
	s.wantRan()
	s.run(onS3).Expect(t, 0, "Nothing to do")
	objects := bucket.Objects()
	if names := slices.Sorted(maps.Keys(objects)); len(names) != 3 || len(bucket.Uploads()) > 0 {
		t.Errorf("the bucket holds %q, and the uploads %q", names, bucket.Uploads())
	}
	for name, content := range objects {
		s.write(name, content)
	}
	s.wantClean(result, line)
}

func TestACacheOnS3ServesInputOnS3(t *testing.T) {
	bucket, s := s3test.NewMock(t), newSite(t, 0)
	line := with(nightly(), "--input", bucket.URL+"/in/")
	bucket.Put("in/a", []byte("a\n"))
	bucket.Put("in/b", []byte("b\n"))
	s.run(line, "--cache", bucket.URL+"/cache").Expect(t, 0)
	s.takeRan()
	bucket.Put("in/b", []byte("c\n"))
	result := s.run(line, "--cache", bucket.URL+"/cache", "--overwrite")
	s.wantRan("c")
	s.wantCleanCached(result, line)
}
