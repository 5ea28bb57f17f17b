package job

import (
	"encoding/hex"
	"os"
	"path/filepath"

	"github.com/raftmr/raftmr/worker/internal/quota"
)

// CodeCache keeps the executables of recent jobs by SHA-256. Each job runs its
// own hard link, so making room never takes code from under a job. The cache is
// in scratch: nothing in it has been through a crash, so a hit needs no check.
type CodeCache struct {
	dir   string
	files *quota.Set
}

// NewCodeCache does no I/O.
func NewCodeCache(scratch string, limitBytes int64) *CodeCache {
	return &CodeCache{dir: filepath.Join(scratch, "code"), files: quota.New(limitBytes)}
}

// install puts the code at path. On a miss, fetch must write and verify it there.
func (c *CodeCache) install(sha256 []byte, path string, fetch func() error) error {
	for _, dir := range []string{c.dir, filepath.Dir(path)} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	cached := filepath.Join(c.dir, hex.EncodeToString(sha256))
	if os.Link(cached, path) != nil {
		if err := fetch(); err != nil {
			_ = os.Remove(path) // which fetch may not have made
			return err
		}
		_ = os.Link(path, cached) // another job may have been first
	}
	info, err := os.Stat(path)
	if err == nil {
		c.files.Use(cached, info.Size())
	}
	return err
}
