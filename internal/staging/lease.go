package staging

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// A client holds a lease on its staging. On its own host a file lock shows at
// once whether it lives. Other hosts can't rely on that lock, and S3 has none,
// so they go by when the lease was last renewed.
const (
	renewEvery = 10 * time.Minute
	// leaseTerm is long, as a suspended client renews nothing.
	leaseTerm = 7 * 24 * time.Hour
)

// keepRenewing calls renew at intervals, until stop returns.
func keepRenewing(renew func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var renewer sync.WaitGroup
	renewer.Go(func() { every(ctx, renewEvery, func() { renew(ctx) }) })
	return func() {
		cancel()
		renewer.Wait()
	}
}

func holdLease(path string) (release func(), err error) {
	// The umask applies here alone, and tells workers the client's wishes.
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileBits)
	if err != nil {
		return nil, err
	}
	// The host's name says that the lock is held, so it is written second.
	if host, err := os.Hostname(); err == nil && syscall.Flock(int(f.Fd()), syscall.LOCK_EX) == nil {
		_, _ = f.WriteString(host)
	}
	stop := keepRenewing(func(context.Context) { _ = os.Chtimes(path, time.Time{}, time.Now()) })
	return func() {
		stop()
		f.Close()
	}, nil
}

// leaseHeld reports whether the client of a lease may be alive, and when it
// last showed so. A sweep that can't tell takes it to be. A lease that its client
// has not finished taking does not exist yet.
func leaseHeld(path string) (held bool, renewed time.Time, err error) {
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
		return syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil, stat.ModTime(), nil
	}
	// A client that has no lock leaves its lease empty too, but goes on to stage its files.
	if staged, _ := os.ReadDir(filepath.Dir(path)); len(holder) == 0 && len(staged) == 1 {
		return true, time.Time{}, fs.ErrNotExist
	}
	return time.Since(stat.ModTime()) < leaseTerm, stat.ModTime(), err
}
