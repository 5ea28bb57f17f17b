package pipe

import (
	"os"
	"syscall"
)

// maxBytes is the most that Linux gives an ordinary user by default.
const maxBytes = 1 << 20

// enlarge avoids File.Fd, which would make the pipe blocking and so deaf to Close.
func enlarge(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		// A small pipe works too, only slower.
		_ = raw.Control(func(fd uintptr) { _, _, _ = syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_SETPIPE_SZ, maxBytes) })
	}
}
