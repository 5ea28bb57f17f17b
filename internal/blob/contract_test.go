package blob_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/blob/s3test"
)

func TestMain(m *testing.M) {
	defer s3test.Stop()
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// place is an empty folder in one of the stores.
type place struct {
	blob.Store
	root string
	put  func(path, content string)
}

func eachStore(t *testing.T, test func(*testing.T, place)) {
	t.Run("files", func(t *testing.T) {
		root := t.TempDir()
		test(t, place{blob.Local{}, root, func(path, content string) {
			path = filepath.Join(root, path)
			check(t, os.MkdirAll(filepath.Dir(path), 0o777))
			check(t, os.WriteFile(path, []byte(content), 0o666))
		}})
	})
	t.Run("s3", func(t *testing.T) {
		bucket := s3test.New(t)
		test(t, place{s3, bucket.URL, func(path, content string) { bucket.Put(path, []byte(content)) }})
	})
}

var s3 blob.S3

func stat(t *testing.T, location string) blob.Info {
	t.Helper()
	info, err := blob.Stat(t.Context(), location)
	check(t, err)
	return info
}

func read(ctx context.Context, file blob.Info, offset, expect int64) (string, error) {
	r, err := blob.Open(ctx, file, offset, expect)
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	return string(data), err
}

func TestStatTellsFilesFoldersAndNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, p place) {
		p.put("logs/a", "abc")
		p.put("empty", "")
		for path, want := range map[string]blob.Kind{"logs": blob.Folder, "logs/": blob.Folder, "logs/a": blob.File, "empty": blob.File} {
			if got := stat(t, p.root+"/"+path); got.Kind != want {
				t.Errorf("%s: %+v", path, got)
			}
		}
		for _, path := range []string{"log", "logs/b", "logs/a/b", "logs/a/"} {
			if info, err := p.Stat(t.Context(), p.root+"/"+path); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s: %+v, %v", path, info, err)
			}
		}
	})
}

func TestWalkAgreesWithStat(t *testing.T) {
	eachStore(t, func(t *testing.T, p place) {
		want := []string{"a b+c%20&d", "a/deep/é?#", "a[1]"}
		for _, path := range append([]string{"b", "a/skipped/x", "../in2/a"}, want...) {
			p.put(filepath.Join("in", path), path)
		}
		var got []string
		filter := blob.Filter{Prefix: "a", Keep: func(path string) bool { return path != "a/skipped" }}
		check(t, p.Walk(t.Context(), p.root+"/in", filter, func(path string, info blob.Info) error {
			got = append(got, path)
			if content, err := read(t.Context(), info, 0, 0); content != path || info != stat(t, p.root+"/in/"+path) {
				t.Errorf("%+v holds %q, %v", info, content, err)
			}
			return nil
		}))
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("walked %q, want %q", got, want)
		}
	})
}

func TestCancelledWalkIsNotACompleteOne(t *testing.T) {
	eachStore(t, func(t *testing.T, p place) {
		p.put("a", "")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := p.Walk(ctx, p.root, blob.Filter{}, func(string, blob.Info) error { return nil }); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestReadGoesToTheEndWhateverWasExpected(t *testing.T) {
	eachStore(t, func(t *testing.T, p place) {
		content := strings.Repeat("0123456789", 100_000)
		p.put("a", content)
		size := int64(len(content))
		for _, offset := range []int64{0, 1, size - 1, size, size + 1} {
			for _, expect := range []int64{0, 1, size, 1 << 62} {
				got, err := read(t.Context(), stat(t, p.root+"/a"), offset, expect)
				if want := content[min(offset, size):]; got != want || err != nil {
					t.Errorf("from %d, expecting %d: %d bytes, %v", offset, expect, len(got), err)
				}
			}
		}
	})
}

func TestReadNeverEndsOnAnotherVersion(t *testing.T) {
	eachStore(t, func(t *testing.T, p place) {
		p.put("a", "first version")
		listed := stat(t, p.root+"/a")
		r, err := p.Open(t.Context(), listed, 0, 1)
		check(t, err)
		defer r.Close()
		_, err = r.Read(make([]byte, 1))
		check(t, err)

		p.put("a", "the second version")
		if _, err := io.ReadAll(r); !errors.Is(err, blob.ErrChanged) {
			t.Errorf("changed while open: %v", err)
		}
		if _, err := read(t.Context(), listed, 0, 0); !errors.Is(err, blob.ErrChanged) {
			t.Errorf("changed before opening: %v", err)
		}
		listed.Location += "-removed"
		if _, err := read(t.Context(), listed, 0, 0); !errors.Is(err, blob.ErrChanged) {
			t.Errorf("removed: %v", err)
		}
		if _, err := read(t.Context(), blob.Info{Location: listed.Location}, 0, 0); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("never listed: %v", err)
		}
	})
}

func TestResolve(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	check(t, os.MkdirAll(root+"/real/deep", 0o777))
	check(t, os.Symlink("real/deep", root+"/link"))
	for typed, want := range map[string]string{
		"a/./b/":          root + "/link/a/b",
		"../out":          root + "/real/out",
		"/abs":            "/abs",
		"file:///abs":     "/abs",
		"odd:name":        root + "/link/odd:name",
		"s3a://b/x//y/":   "s3://b/x//y",
		"":                "",
		"s3:///x":         "",
		"file://host/x":   "",
		"hdfs://nn/x":     "",
		"https://x.org/y": "",
	} {
		if got, err := blob.Resolve(root+"/link", typed); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: %q, %v; want %q", typed, got, err, want)
		}
	}
}
