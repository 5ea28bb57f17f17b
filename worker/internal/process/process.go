// Package process runs the child processes in which jobs' code runs.
//
// Each has a process group, a working directory and a scratch folder of its
// own, which all end with it. It serves one job, one task at a time. If the
// worker dies, the process sees its socket close and kills its own group.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/worker/internal/folder"
)

// Spec says how to start a process for a job.
type Spec struct {
	Argv []string
	// Env holds the job's own KEY=VALUE pairs.
	Env []string
	// Dir is a folder that doesn't exist yet, for all of the process's files.
	Dir string
	// Furnish puts the shipped files in the working directory.
	Furnish func(workDir string) error
	// Job is sent to the process, with its ScratchDir filled in.
	Job taskproto.Job
}

// ExitError says that a process ended, or broke the protocol, while it had a task.
type ExitError struct{ reason string }

func (e *ExitError) Error() string { return e.reason }

// Process is a running task process. It has one user at a time.
type Process struct {
	dir    string
	cmd    *exec.Cmd
	socket *net.UnixConn
	conn   *taskproto.Conn
	output *output
	// exited closes once the process is reaped and its group killed.
	exited chan struct{}
}

// Start runs a process and waits for it to take the job. What it prints
// meanwhile goes to log.
func Start(ctx context.Context, spec Spec, log io.Writer) (_ *Process, err error) {
	p := &Process{dir: spec.Dir, exited: make(chan struct{})}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	workDir, tempDir := filepath.Join(p.dir, "work"), filepath.Join(p.dir, "tmp")
	if err := os.MkdirAll(workDir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Mkdir(tempDir, 0o700); err != nil {
		return nil, err
	}
	if err := spec.Furnish(workDir); err != nil {
		return nil, err
	}
	if err := p.spawn(spec.Argv, workDir, environment(workDir, tempDir, spec.Env), log); err != nil {
		return nil, fmt.Errorf("start the task process: %w", err)
	}
	spec.Job.ScratchDir = tempDir
	if err := p.converse(ctx, log, "before it called mr.Main", func() error { return p.conn.Start(spec.Job) }); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Process) spawn(argv []string, workDir string, env []string, log io.Writer) error {
	socket, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer theirs.Close()
	p.socket, p.conn = socket, taskproto.NewConn(socket)
	var printed *os.File
	if p.output, printed, err = newOutput(log); err != nil {
		return err
	}
	defer printed.Close()

	// A fork elsewhere in this process may hold newly written code open until
	// its exec: https://go.dev/issue/22315.
	for wait := time.Millisecond; ; wait *= 2 {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env = workDir, env
		cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = printed, printed, []*os.File{theirs}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		err := cmd.Start()
		if err == nil {
			p.cmd = cmd
			go p.reap()
			return nil
		}
		if !errors.Is(err, syscall.ETXTBSY) || wait > time.Second {
			return err
		}
		time.Sleep(wait)
	}
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(fds[0]), "task"), os.NewFile(uintptr(fds[1]), "worker")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

func (p *Process) reap() {
	_ = p.cmd.Wait() // the status is read from ProcessState
	_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	// A child that left the group may still hold the socket's other end.
	_ = p.socket.CloseRead()
	_ = p.socket.CloseWrite()
	close(p.exited)
}

// kill leaves the rest of the group to reap.
func (p *Process) kill() { _ = p.cmd.Process.Kill() }

func (p *Process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Run has the process do one task, with what it prints going to log. The end
// of ctx kills it. After an error the process is good only for Close.
func (p *Process) Run(ctx context.Context, task taskproto.Task, host taskproto.Host, log io.Writer) (result taskproto.Result, err error) {
	err = p.converse(ctx, log, "before its task was done", func() (err error) {
		result, err = p.conn.Run(task, host)
		return err
	})
	return result, err
}

// exitPatience is how long a process whose socket failed gets to exit by
// itself, so that its own status is the one reported.
const exitPatience = 2 * time.Second

func (p *Process) converse(ctx context.Context, log io.Writer, when string, talk func() error) error {
	p.output.attach(log)
	defer p.output.detach()
	spare := context.AfterFunc(ctx, p.kill)
	err := talk()
	if !spare() {
		return context.Cause(ctx)
	}
	if err == nil || errors.Is(err, taskproto.ErrVersion) {
		return err
	}
	select {
	case <-p.exited:
		return &ExitError{describeExit(p.cmd.ProcessState, when)}
	case <-time.After(exitPatience):
		return &ExitError{fmt.Sprintf("the task process stopped answering its worker: %v", err)}
	}
}

func describeExit(state *os.ProcessState, when string) string {
	status := state.Sys().(syscall.WaitStatus)
	switch {
	case status.Signaled() && status.Signal() == syscall.SIGKILL:
		return "the task process was killed (SIGKILL), perhaps for want of memory"
	case status.Signaled():
		return fmt.Sprintf("the task process died of a signal (%v)", status.Signal())
	default:
		return fmt.Sprintf("the task process ended with exit status %d %s", status.ExitStatus(), when)
	}
}

// Close kills the process and its group, and deletes its files.
func (p *Process) Close() {
	if p.cmd != nil {
		p.kill()
		<-p.exited
	}
	if p.socket != nil {
		p.socket.Close()
	}
	if p.output != nil {
		p.output.pipe.Close()
	}
	_ = folder.Remove(p.dir) // what stays goes with the job's scratch
}
