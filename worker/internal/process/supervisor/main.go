package supervisor

import (
	"encoding/binary"
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/internal/backoff"
)

// These are the descriptors that Start gives a supervisor, after stdin, stdout and stderr.
const (
	taskDescriptor    = 3
	controlDescriptor = 4
)

// busyRetries is how many times an executable that is busy is tried again, which takes about a second.
const busyRetries = 10

func init() {
	if len(os.Args) > 1 && os.Args[0] == programName {
		supervise(os.Args[1:])
	}
}

// supervise is the whole life of a supervisor, and never returns. Like all of
// init, it runs on the main thread, and no other goroutine does.
func supervise(argv []string) {
	syscall.CloseOnExec(controlDescriptor)
	t := &tree{worker: os.NewFile(controlDescriptor, "worker")}
	// These signals are dropped, because a supervisor must be the last to go.
	// They are caught rather than ignored, which the task process would inherit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)

	// hasOrphans depends on the task process being started by another thread.
	started := make(chan error)
	go func() { started <- t.start(argv) }()
	if err := <-started; err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		t.exit(report{reportStartFailed, uint32(errno)})
	}
	t.send(report{reportStarted, uint32(t.task)})
	go func() {
		for range childEnded {
			t.check(false)
		}
	}()
	for question := make([]byte, 1); ; t.send(report{Kind: reportAlone}) {
		if _, err := t.worker.Read(question); err != nil {
			t.mu.Lock()
			t.finish()
		}
		t.check(true)
	}
}

// tree is a task process and every process that it has started.
type tree struct {
	worker *os.File
	task   int

	// mu is held to reap and to kill, so that a child's id can't be reused
	// between the time it is listed and the time it is killed.
	mu sync.Mutex
	// status is valid once ended is set.
	status syscall.WaitStatus
	ended  bool
}

func (t *tree) send(r report) {
	_ = binary.Write(t.worker, binary.NativeEndian, r) // A worker that has died needs no report.
}

func (t *tree) exit(last report) {
	t.send(last)
	syscall.Exit(0) // Unlike os.Exit, this doesn't pause for a second under the race detector.
}

func (t *tree) start(argv []string) (err error) {
	if err := adoptOrphans(); err != nil {
		return err
	}
	defer syscall.Close(taskDescriptor)
	defer offerToOOMKiller()()
	// A process group of its own keeps a command's "kill 0" away from the supervisor.
	attributes := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2, taskDescriptor}, Sys: &syscall.SysProcAttr{Setpgid: true}}
	// A fork in the worker may hold newly written code open until its exec:
	// https://go.dev/issue/22315.
	for tries := 0; ; tries++ {
		t.task, err = syscall.ForkExec(argv[0], argv, attributes)
		if !errors.Is(err, syscall.ETXTBSY) || tries == busyRetries {
			return err
		}
		time.Sleep(backoff.Delay(time.Millisecond, time.Second, tries))
	}
}

// check reaps the children that have ended. It finishes if the task process is
// among them or, between tasks, if there is any other child.
func (t *tree) check(betweenTasks bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	const anyChild = -1
	for t.reap(anyChild, syscall.WNOHANG) {
		continue
	}
	if t.ended || betweenTasks && hasOrphans(t.task) {
		t.finish()
	}
}

// finish kills the tree and exits. The caller holds mu.
func (t *tree) finish() {
	t.kill()
	t.exit(report{reportEnded, uint32(t.status)})
}

// kill works down the tree one generation at a time: once a process has been
// reaped, its children are the supervisor's. It leaves only what it may not
// signal, such as a program that sudo runs as another user.
func (t *tree) kill() {
	_ = syscall.Kill(-t.task, syscall.SIGKILL) // This fails if the group is already empty.
	if !t.ended && syscall.Kill(t.task, syscall.SIGKILL) == nil {
		t.reap(t.task, 0)
	}
	for {
		killed := slices.DeleteFunc(members(), func(pid int) bool { return syscall.Kill(pid, syscall.SIGKILL) != nil })
		if len(killed) == 0 {
			return
		}
		for _, pid := range killed {
			t.reap(pid, 0)
		}
	}
}

// reap waits as wait4(2) does, and reports whether a child had ended.
func (t *tree) reap(pid, options int) bool {
	for {
		var status syscall.WaitStatus
		reaped, err := syscall.Wait4(pid, &status, options, nil)
		if reaped == t.task && !t.ended {
			t.status, t.ended = status, true
		}
		if !errors.Is(err, syscall.EINTR) {
			return reaped > 0
		}
	}
}
