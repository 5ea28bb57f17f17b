package supervisor

import (
	"encoding/binary"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// These are the descriptors that Start gives a supervisor, after stdin, stdout and stderr.
const (
	taskDescriptor    = 3
	controlDescriptor = 4
)

func init() {
	if len(os.Args) > 1 && os.Args[0] == programName {
		syscall.CloseOnExec(controlDescriptor)
		worker := os.NewFile(controlDescriptor, "worker")
		send(worker, supervise(os.Args[1:], worker))
		syscall.Exit(0) // Unlike os.Exit, this doesn't pause for a second under the race detector.
	}
}

func send(worker *os.File, r report) {
	_ = binary.Write(worker, binary.NativeEndian, r) // A worker that has died needs no report.
}

// supervise is the whole life of a supervisor. It returns the final report.
func supervise(argv []string, worker *os.File) report {
	// These signals are dropped, because a supervisor must be the last to go.
	// They are caught rather than ignored, which the task process would inherit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)

	var t tree
	if err := t.start(argv); err != nil {
		errno, _ := errors.AsType[syscall.Errno](err)
		return report{reportStartFailed, uint32(errno)}
	}
	t.watch(worker, childEnded)
	t.kill()
	return report{reportEnded, uint32(t.status)}
}

// tree is a task process and every process that it has started. Only one
// goroutine reaps and kills, so a child's id can't be reused between the two.
type tree struct {
	task int
	// status is valid once ended is set.
	status syscall.WaitStatus
	ended  bool
}

func (t *tree) start(argv []string) (err error) {
	if err := adoptOrphans(); err != nil {
		return err
	}
	defer syscall.Close(taskDescriptor)
	// A process group of its own keeps a command's "kill 0" away from the supervisor.
	attributes := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2, taskDescriptor}, Sys: &syscall.SysProcAttr{Setpgid: true}}
	// A fork in the worker may hold newly written code open until its exec:
	// https://go.dev/issue/22315.
	for wait := time.Millisecond; ; wait *= 2 {
		t.task, err = syscall.ForkExec(argv[0], argv, attributes)
		if !errors.Is(err, syscall.ETXTBSY) || wait > time.Second {
			return err
		}
		time.Sleep(wait)
	}
}

// watch reaps children and answers the worker. It returns when the tree must be killed.
func (t *tree) watch(worker *os.File, childEnded <-chan os.Signal) {
	questions := make(chan struct{})
	go func() {
		defer close(questions)
		for question := make([]byte, 1); ; questions <- struct{}{} {
			if _, err := worker.Read(question); err != nil {
				return
			}
		}
	}()
	for !t.ended {
		select {
		case <-childEnded:
			t.reapEnded()
		case _, connected := <-questions:
			if !connected {
				return
			}
			if t.reapEnded(); t.ended || slices.ContainsFunc(members(), func(pid int) bool { return pid != t.task }) {
				return
			}
			send(worker, report{Kind: reportAlone})
		}
	}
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

func (t *tree) reapEnded() {
	const anyChild = -1
	for t.reap(anyChild, syscall.WNOHANG) {
		continue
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
