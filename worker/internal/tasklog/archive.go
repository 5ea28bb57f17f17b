package tasklog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/worker/internal/quota"
)

// Archive keeps the logs of ended attempts as files named JOB-ATTEMPT.log.
type Archive struct {
	dir   string
	files *quota.Set
}

const logPattern = "????????????????-*.log"

// OpenArchive takes over the logs that earlier runs left in dir.
func OpenArchive(dir string, limitBytes int64) (*Archive, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var logs []fs.FileInfo
	for _, e := range entries {
		if ours, _ := filepath.Match(logPattern, e.Name()); ours {
			if info, err := e.Info(); err == nil {
				logs = append(logs, info)
			}
		}
	}
	slices.SortFunc(logs, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	a := &Archive{dir: dir, files: quota.New(limitBytes)}
	for _, info := range logs {
		a.files.Use(filepath.Join(dir, info.Name()), info.Size())
	}
	return a, nil
}

// Save keeps an attempt's log, unless it is empty.
func (a *Archive) Save(job id.Job, attempt id.Attempt, l *Log) error {
	text := l.Text()
	if len(text) == 0 {
		return nil
	}
	if err := os.MkdirAll(a.dir, 0o700); err != nil {
		return err
	}
	path := a.path(job, attempt)
	a.files.Use(path, int64(len(text)))
	return os.WriteFile(path, text, 0o600)
}

// Read returns nothing for an attempt that was silent, or whose log has made
// room for newer ones.
func (a *Archive) Read(job id.Job, attempt id.Attempt) ([]byte, error) {
	if !job.Valid() {
		return nil, fmt.Errorf("%q is not a job id", job)
	}
	text, err := os.ReadFile(a.path(job, attempt))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

func (a *Archive) path(job id.Job, attempt id.Attempt) string {
	return filepath.Join(a.dir, fmt.Sprintf("%s-%d.log", job, attempt))
}
