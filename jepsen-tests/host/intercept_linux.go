package host

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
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
// and of their descendants. It uses seccomp_unotify(2), which needs Linux 5.5
// but neither root nor any change to the program.
//
// A seccomp filter belongs to a thread, and passes to the processes that the
// thread starts. So each Interceptor has a thread of its own, which does nothing else.
type Interceptor struct {
	scope   Scope
	work    chan func()
	handler atomic.Pointer[Handler]
}

// idle holds the Interceptors that have been closed, for reuse. Their threads
// must not end: each may have started a tethered process before it was filtered,
// and the kernel would kill that process.
var idle = struct {
	sync.Mutex
	byScope map[Scope][]*Interceptor
}{byScope: map[Scope][]*Interceptor{}}

// Intercept returns an Interceptor that calls handle from one goroutine.
func Intercept(scope Scope, handle Handler) (*Interceptor, error) {
	idle.Lock()
	defer idle.Unlock()
	if spare := idle.byScope[scope]; len(spare) > 0 {
		idle.byScope[scope] = spare[1:]
		spare[0].handler.Store(&handle)
		return spare[0], nil
	}
	i := &Interceptor{scope: scope, work: make(chan func())}
	i.handler.Store(&handle)
	go func() {
		runtime.LockOSThread()
		for f := range i.work {
			f()
		}
	}()
	return i, i.Do(func() error {
		listener, err := installFilter(scopeCalls[scope])
		if err != nil {
			return fmt.Errorf("intercept system calls with seccomp: %w", err)
		}
		go i.serve(listener, unix.Gettid())
		return nil
	})
}

// Do runs start on the filtered thread.
func (i *Interceptor) Do(start func() error) error {
	done := make(chan error)
	i.work <- func() { done <- start() }
	return <-done
}

// Close gives the Interceptor up. The processes that it started must have ended.
func (i *Interceptor) Close() {
	i.handler.Store(nil)
	idle.Lock()
	defer idle.Unlock()
	idle.byScope[i.scope] = append(idle.byScope[i.scope], i)
}

func installFilter(numbers []uint32) (listener uintptr, err error) {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // Load the call's number.
	for at, number := range numbers {
		filter = append(filter, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jt: uint8(len(numbers) - at)})
	}
	filter = append(filter,
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	// SPEC_ALLOW keeps older kernels from slowing the process with mitigations.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return fd, nil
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

// serve answers calls for as long as this process runs.
func (i *Interceptor) serve(listener uintptr, ownThread int) {
	for {
		var n notification
		if !ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) {
			continue
		}
		var resume <-chan struct{}
		if handle := i.handler.Load(); handle != nil && int(n.thread) != ownThread {
			resume = (*handle)(Call{IsSync: n.number == unix.SYS_FSYNC || n.number == unix.SYS_FDATASYNC, thread: int(n.thread), args: n.args})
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
func ioctl(listener, request uintptr, argument unsafe.Pointer) bool {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, request, uintptr(argument)); errno {
		case unix.EINTR:
		case 0, unix.ENOENT:
			return errno == 0
		default:
			panic(fmt.Sprint("seccomp: ", errno))
		}
	}
}
