package staging

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// A client holds a lease on its staging folder, so that other clients don't
// sweep the folder away. On the client's own host, a file lock shows at once
// whether it is alive. Other hosts can't rely on that lock, and S3 has none, so
// they look at when the lease was last renewed.
const (
	renewEvery = 10 * time.Minute
	// LeaseTerm is long, because a client that is suspended renews nothing.
	LeaseTerm = 7 * 24 * time.Hour
)

// BucketLease is the content of a lease on S3.
type BucketLease struct {
	Output  string
	Renewed time.Time
}

// keepRenewing calls renew at intervals, until stop returns.
func keepRenewing(renew func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(renewEvery):
				renew(ctx)
			}
		}
	})
	return func() {
		cancel()
		renewer.Wait()
	}
}

func holdLease(path string) (release func(), err error) {
	// Only this file gets the client's umask. Workers derive the output's permissions from it.
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, FileBits)
	if err != nil {
		return nil, err
	}
	// The host's name in the lease file says that the lock is held, so the lock is taken first.
	if host, err := os.Hostname(); err == nil && syscall.Flock(int(f.Fd()), syscall.LOCK_EX) == nil {
		_, _ = f.WriteString(host)
	}
	stop := keepRenewing(func(context.Context) { _ = os.Chtimes(path, time.Time{}, time.Now()) })
	return func() {
		stop()
		f.Close()
	}, nil
}

// LeaseHeld reports whether the client of a lease on a file system may be alive,
// and when it last renewed the lease. If it can't tell, it reports true. A lease
// that the client has not finished taking gives [fs.ErrNotExist].
func LeaseHeld(path string) (held bool, renewed time.Time, err error) {
	f, err := os.Open(path)
	if err != nil {
		return true, time.Time{}, err
	}
	defer f.Close()
	stat, err := f.Stat()
	if err != nil {
		return true, time.Time{}, err
	}
	holder, err := io.ReadAll(io.LimitReader(f, 1024))
	if host, _ := os.Hostname(); len(holder) > 0 && string(holder) == host {
		return tryLock(f) != nil, stat.ModTime(), nil
	}
	// The lease file is empty while the client is taking the lease. It stays empty on a
	// file system with no locks, but there the client goes on to stage its files.
	if len(holder) == 0 {
		if staged, _ := os.ReadDir(filepath.Dir(path)); len(staged) == 1 {
			return true, time.Time{}, fs.ErrNotExist
		}
	}
	return time.Since(stat.ModTime()) < LeaseTerm, stat.ModTime(), err
}

// LeaseLocked reports whether the client of a lease is certainly alive. Across hosts
// that needs a file system that shares its locks.
func LeaseLocked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return errors.Is(tryLock(f), syscall.EWOULDBLOCK)
}

func tryLock(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) }
