package staging

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/blob/s3test"
	"github.com/raftmr/raftmr/internal/id"
)

const (
	childVariable = "RAFTMR_TEST_CHILD"
	crashed       = 9
	testCluster   = id.Cluster("c1")
)

func TestMain(m *testing.M) {
	if order := os.Getenv(childVariable); order != "" {
		if err := runChild(order); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	defer s3test.Stop()
	m.Run()
}

// child is an order for another process, which can crash or be another user.
type child struct {
	Do      string
	Created Created
	// CrashAt counts the steps before the process exits; 0 means never.
	CrashAt int32
	Umask   int
}

func runChild(order string) error {
	var c child
	if err := json.Unmarshal([]byte(order), &c); err != nil {
		return err
	}
	var steps atomic.Int32
	step = func(string) {
		if steps.Add(1) == c.CrashAt {
			syscall.Exit(crashed)
		}
	}
	syscall.Umask(c.Umask)
	ctx, area := context.Background(), c.Created.Area
	switch c.Do {
	case "create": // It then exits, as a client that dies or detaches.
		request := Request{Cluster: testCluster, Job: id.NewJob(), Output: area.Output}
		created, err := Create(ctx, request)
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(created)
	case "attempts":
		job, err := area.Open(ctx, c.Created.ManifestSHA256)
		if err != nil {
			return err
		}
		return runAttempts(ctx, job, "")
	case "commit":
		return area.Commit(ctx, winners)
	case "cleanup":
		return area.Cleanup(ctx, false)
	}
	return fmt.Errorf("unknown order %q", c.Do)
}

func (c child) command(t *testing.T, executable string) *exec.Cmd {
	order, err := json.Marshal(c)
	check(t, err)
	cmd := exec.CommandContext(t.Context(), executable)
	cmd.Env = append(os.Environ(), childVariable+"="+string(order), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// crashes reports whether the child got as far as its crash.
func (c child) crashes(t *testing.T) bool {
	t.Helper()
	cmd := c.command(t, os.Args[0])
	output, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState.ExitCode() != crashed {
		t.Fatalf("%s: %v: %s", c.Do, err, output)
	}
	return err != nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q doesn't mention %q", err, word)
		}
	}
}

// place is an empty folder in one of the stores.
type place struct {
	t    *testing.T
	root string
	// bucket is nil for local files.
	bucket *s3test.Bucket
}

func localPlace(t *testing.T) place { return place{t: t, root: t.TempDir()} }

func s3Place(t *testing.T) place {
	bucket := s3test.New(t)
	return place{t, bucket.URL, bucket}
}

func mockPlace(t *testing.T) place {
	bucket := s3test.NewMock(t)
	return place{t, bucket.URL, bucket}
}

// eachStore gives test a way to make fresh places.
func eachStore(t *testing.T, test func(t *testing.T, fresh func(*testing.T) place)) {
	t.Run("files", func(t *testing.T) { test(t, localPlace) })
	t.Run("s3", func(t *testing.T) { test(t, s3Place) })
}

func (p place) put(path, content string) {
	if p.bucket != nil {
		p.bucket.Put(path, []byte(content))
		return
	}
	path = filepath.Join(p.root, path)
	check(p.t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(p.t, os.WriteFile(path, []byte(content), 0o666))
}

type tree map[string]string

// files returns the contents of the files whose paths have the prefix.
func (p place) files(prefix string) tree {
	p.t.Helper()
	store := blob.For(p.root)
	files := tree{}
	check(p.t, store.Walk(p.t.Context(), p.root, blob.Filter{Prefix: prefix}, func(path string, info blob.Info) error {
		r, err := store.Open(p.t.Context(), info, 0, 0)
		if err != nil {
			return err
		}
		defer r.Close()
		data, err := io.ReadAll(r)
		files[path] = string(data)
		return err
	}))
	return files
}

// holdsOnly also looks for empty folders and unfinished uploads.
func (p place) holdsOnly(want tree) {
	p.t.Helper()
	if got := p.files(""); !maps.Equal(got, want) {
		p.t.Errorf("got  %q\nwant %q", got, want)
	}
	if p.bucket != nil {
		if uploads := p.bucket.Uploads(); len(uploads) > 0 {
			p.t.Errorf("unfinished uploads: %q", uploads)
		}
		return
	}
	check(p.t, filepath.WalkDir(p.root, func(path string, _ fs.DirEntry, err error) error {
		if entries, notFolder := os.ReadDir(path); notFolder == nil && len(entries) == 0 && path != p.root {
			p.t.Errorf("empty folder: %s", path)
		}
		return err
	}))
}

func (p place) request() Request {
	return Request{Cluster: testCluster, Job: id.NewJob(), Output: p.root + "/out"}
}

func (p place) stage(request Request) (*Created, *Job) {
	p.t.Helper()
	created, err := Create(p.t.Context(), request)
	check(p.t, err)
	p.t.Cleanup(created.Release)
	job, err := created.Open(p.t.Context(), created.ManifestSHA256)
	check(p.t, err)
	return created, job
}

// finished stages a job and runs its attempts, so that it is ready to commit.
func (p place) finished(mark string) (*Created, *Job) {
	p.t.Helper()
	created, job := p.stage(p.request())
	check(p.t, runAttempts(p.t.Context(), job, mark))
	return created, job
}

var winners = []id.Attempt{1, 3, 4}

// runAttempts writes outputOf(mark) as the winners, and something else as attempt 2.
func runAttempts(ctx context.Context, job *Job, mark string) error {
	return errors.Join(
		attempt(ctx, job, 1, tree{"part-0": "a" + mark, "errors/part-0": "b" + mark}),
		attempt(ctx, job, 2, tree{"part-1": "the loser's"}),
		attempt(ctx, job, 3, tree{"part-1": "", "errors/part-1": "c" + mark}),
		attempt(ctx, job, 4, nil),
	)
}

func outputOf(mark string) tree {
	return tree{
		"out/part-0": "a" + mark, "out/errors/part-0": "b" + mark,
		"out/part-1": "", "out/errors/part-1": "c" + mark, "out/_SUCCESS": "",
	}
}

func attempt(ctx context.Context, job *Job, attempt id.Attempt, files tree) error {
	output := job.NewOutput(ctx, attempt, blob.Unwatched)
	for name, content := range files {
		if f, err := output.Create(name); err == nil {
			_, _ = f.WriteString(content)
			f.Close()
		}
	}
	err := output.Finish()
	if err != nil {
		_ = output.Discard()
	}
	return err
}

func settle(t *testing.T, area Area) bool {
	t.Helper()
	published, err := area.Settle(t.Context())
	check(t, err)
	return published
}
