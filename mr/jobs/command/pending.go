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
	_, _, _ = syscall.Syscall(syscall.SYS_IOCTL, pipe.Fd(), request, uintptr(unsafe.Pointer(&n))) // can't fail on an open pipe
	return int(n)
}
