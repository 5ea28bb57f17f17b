package host

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

var scopeCalls = map[Scope][]uint32{
	Syncs: {unix.SYS_FSYNC, unix.SYS_FDATASYNC},
	FileCalls: {
		unix.SYS_FSYNC, unix.SYS_FDATASYNC,
		// Each of these has a path as its second argument.
		unix.SYS_OPENAT, unix.SYS_MKDIRAT, unix.SYS_LINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_UNLINKAT,
	},
}

// Interceptor shows a handler the system calls of the processes that it starts,
// and of their descendants. It uses seccomp_unotify(2), which needs Linux 5.8
// but neither root nor any change to the program.
//
// A seccomp filter belongs to a thread, and passes to the processes that the
// thread starts. So each Interceptor has a thread of its own, which does nothing else.
type Interceptor struct{ work chan func() }

// Intercept returns an Interceptor that calls handle from one goroutine.
func Intercept(scope Scope, handle Handler) (*Interceptor, error) {
	i := &Interceptor{work: make(chan func())}
	go func() {
		runtime.LockOSThread() // It stays locked, so the thread ends with the goroutine.
		for f := range i.work {
			f()
		}
	}()
	var listener *os.File
	var thread int
	err := i.Do(func() (err error) {
		thread = unix.Gettid()
		listener, err = installFilter(scopeCalls[scope])
		return err
	})
	if err != nil {
		i.Close()
		return nil, fmt.Errorf("intercept system calls with seccomp: %w", err)
	}
	go serve(listener, thread, handle)
	return i, nil
}

// Do runs start on the filtered thread.
func (i *Interceptor) Do(start func() error) error {
	done := make(chan error)
	i.work <- func() { done <- start() }
	return <-done
}

// Close ends the thread. Processes that are still running stay intercepted.
func (i *Interceptor) Close() { close(i.work) }

func installFilter(numbers []uint32) (listener *os.File, err error) {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // Load the call's number.
	for at, number := range numbers {
		filter = append(filter, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jt: uint8(len(numbers) - at)})
	}
	filter = append(filter,
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	// SPEC_ALLOW keeps older kernels from slowing the process with mitigations.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return nil, errno
	}
	return os.NewFile(fd, "seccomp"), nil
}

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	_     int32
	flags uint32
}

// serve returns when the filtered thread and all of its descendants have ended.
func serve(listener *os.File, ownThread int, handle Handler) {
	defer listener.Close()
	for {
		ready := []unix.PollFd{{Fd: int32(listener.Fd()), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err != nil && !errors.Is(err, unix.EINTR) || ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var n notification
		if ready[0].Revents&unix.POLLIN == 0 || !ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) {
			continue
		}
		var resume <-chan struct{}
		if int(n.thread) != ownThread {
			resume = handle(Call{IsSync: n.number == unix.SYS_FSYNC || n.number == unix.SYS_FDATASYNC, thread: int(n.thread), args: n.args})
		}
		answer := unsafe.Pointer(&response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
		if resume == nil {
			ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, answer)
			continue
		}
		go func() {
			<-resume
			ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, answer)
		}()
	}
}

// ioctl reports false if a signal has taken the call back. A caller that
// survives the signal makes its call again.
func ioctl(listener *os.File, request uintptr, argument unsafe.Pointer) bool {
	errno := unix.EINTR
	conn, err := listener.SyscallConn()
	for err == nil && errno == unix.EINTR {
		err = conn.Control(func(fd uintptr) { _, _, errno = unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(argument)) })
	}
	return err == nil && errno == 0
}
