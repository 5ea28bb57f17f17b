package blob

import (
	"os"

	"golang.org/x/sys/unix"
)

// pipeBytes lets both ends work in large steps, yet keeps hundreds of pipes
// within Linux's default allowance of 64 MiB for a user.
const pipeBytes = 256 << 10

func newPipe(ends []int) error {
	if err := unix.Pipe2(ends, unix.O_CLOEXEC); err != nil {
		return err
	}
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, pipeBytes) // The default size works too.
	return nil
}

// StartWriteback asks the kernel to begin writing a range of f to disk, so
// that a later Sync has less to wait for. It promises nothing.
func StartWriteback(f *os.File, offset, length int64) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SyncFileRange(int(fd), offset, length, unix.SYNC_FILE_RANGE_WRITE)
		})
	}
}
