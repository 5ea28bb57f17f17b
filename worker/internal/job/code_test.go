package job

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestTheCodeCacheDropsTheLeastRecentlyUsedButNotFromUnderAJob(t *testing.T) {
	const size = 100 << 10
	scratch := t.TempDir()
	cache, fetched := NewCodeCache(scratch, 2*size), ""
	uses := "abacab"
	pathOf := func(job int) string { return filepath.Join(scratch, strconv.Itoa(job), "code") }
	for job, code := range []byte(uses) {
		err := cache.install([]byte{code}, pathOf(job), func() error {
			fetched += string(code)
			return os.WriteFile(pathOf(job), make([]byte, size), 0o700)
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if kept, err := os.ReadDir(cache.dir); err != nil || len(kept) != 2 || fetched != "abcb" {
		t.Errorf("fetched %q and kept %v, %v", fetched, kept, err)
	}
	for job := range len(uses) {
		if _, err := os.Stat(pathOf(job)); err != nil {
			t.Error(err)
		}
	}
}
