package build

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
)

// maxCached bounds the cache, in executables.
const maxCached = 16

// cached is where a job's last executable is kept. Go caches compiled packages
// but links anew unless the output file is already up to date, so that file is
// put back before each build. The cache only saves time, so its errors are dropped.
type cached string

// cacheHeader comes before the executable. They share a file so that they are replaced together.
type cacheHeader struct{ Stamp *stamp }

func cacheEntry(sourcePath, platform string) cached {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	key := sha256.Sum256([]byte(platform + " " + sourcePath))
	return cached(filepath.Join(dir, "raftmr", "jobs", fmt.Sprintf("%x.stamped", key[:16])))
}

// restore puts the last executable at out, and returns its stamp, if it has one.
func (c cached) restore(out string) *stamp {
	file, err := os.Open(string(c))
	if err != nil {
		return nil
	}
	defer file.Close()
	// The decoder reads no further than it must from a buffered reader.
	content, header := bufio.NewReader(file), cacheHeader{}
	if gob.NewDecoder(content).Decode(&header) != nil {
		return nil
	}
	executable, err := os.OpenFile(out, os.O_WRONLY|os.O_CREATE, 0o755)
	if err != nil {
		return nil
	}
	if _, err := content.WriteTo(executable); errors.Join(err, executable.Close()) != nil {
		_ = os.Remove(out) // Go would take the start of a file for the whole.
		return nil
	}
	_ = os.Chtimes(string(c), time.Time{}, time.Now())
	return header.Stamp
}

func (c cached) save(out string, inputs *stamp) {
	var content bytes.Buffer
	executable, err := os.ReadFile(out)
	if err != nil || c == "" || gob.NewEncoder(&content).Encode(cacheHeader{inputs}) != nil {
		return
	}
	content.Write(executable)
	if old, _ := os.ReadFile(string(c)); bytes.Equal(old, content.Bytes()) {
		return
	}
	dir := filepath.Dir(string(c))
	if os.MkdirAll(dir, 0o700) == nil && renameio.WriteFile(string(c), content.Bytes(), 0o600, renameio.WithTempDir(dir)) == nil {
		evict(dir)
	}
}

// evict removes all but the executables last used.
func evict(dir string) {
	entries, _ := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files[min(maxCached, len(files)):] {
		_ = os.Remove(filepath.Join(dir, file.Name()))
	}
}
