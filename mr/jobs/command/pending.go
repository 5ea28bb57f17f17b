package command

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

// pending returns how many bytes wait in a pipe.
func pending(pipe *os.File) int {
	// FIONREAD, which package syscall doesn't name.
	request := uintptr(0x4004667f)
	if runtime.GOOS == "linux" {
		request = 0x541b
	}
	var n int32
	// File.Fd would make the pipe blocking, so that Close could not interrupt a read.
	if raw, err := pipe.SyscallConn(); err == nil {
		// This fails only on a closed pipe, which has nothing waiting.
		_ = raw.Control(func(fd uintptr) {
			_, _, _ = syscall.Syscall(syscall.SYS_IOCTL, fd, request, uintptr(unsafe.Pointer(&n)))
		})
	}
	return int(n)
}
