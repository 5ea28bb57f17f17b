// Package process runs the child processes in which jobs' code runs.
//
// Each has a supervisor, a working directory and a scratch folder of its own,
// which all end with it. It serves one job, one task at a time. The supervisor
// kills every program that the process has started, also if the worker dies.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/timezone"
	"github.com/raftmr/raftmr/worker/internal/datadir"
	"github.com/raftmr/raftmr/worker/internal/process/supervisor"
)

// Spec says how to start a process for a job.
type Spec struct {
	Argv []string
	// Env holds the job's own KEY=VALUE pairs.
	Env  []string
	Zone timezone.Zone
	// TaskTimeout is how long a task may go without progress; 0 means for ever.
	TaskTimeout time.Duration
	// MemoryLimit bounds the bytes that it and its programs use together; 0 means no limit.
	MemoryLimit int64
	// Dir is a folder that doesn't exist yet, for all of the process's files.
	Dir string
	// Prepare puts the shipped files in the working directory.
	Prepare func(workDir string) error
	// Job is sent to the process, with its ScratchDir filled in.
	Job taskproto.Job
}

// ExitError says that a process ended, broke the protocol or passed its limit of memory while it had a task.
type ExitError struct{ reason string }

func (e *ExitError) Error() string { return e.reason }

// Process is a running task process. It has one user at a time.
type Process struct {
	dir         string
	supervisor  *supervisor.Supervisor
	socket      *net.UnixConn
	conn        *taskproto.Conn
	output      *output
	shipped     shippedFiles
	taskTimeout time.Duration
	memoryLimit int64
	// interpreted means that the job's code runs in a child of the process.
	interpreted bool
	// retired means that the process was killed after a task that succeeded.
	retired bool
}

// Start runs a process and waits for it to take the job. What it prints
// meanwhile goes to log.
func Start(ctx context.Context, spec Spec, log io.Writer) (_ *Process, err error) {
	p := &Process{dir: spec.Dir, taskTimeout: spec.TaskTimeout, memoryLimit: spec.MemoryLimit, interpreted: spec.Job.Options.Python != nil}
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
	if err := spec.Prepare(workDir); err != nil {
		return nil, err
	}
	if p.shipped, err = watchShipped(workDir); err != nil {
		return nil, err
	}
	tz, err := spec.Zone.Install(p.dir)
	if err != nil {
		return nil, err
	}
	// The process of a Python job needs the shipped script, and starts only the interpreter in the shared folder.
	if options := spec.Job.Options; options.WorkDir != "" && options.Python == nil {
		workDir = options.WorkDir
	}
	if err := p.spawn(spec.Argv, workDir, environment(workDir, tempDir, tz, spec.Env), log); err != nil {
		return nil, fmt.Errorf("start the task process: %w", err)
	}
	spec.Job.ScratchDir = tempDir
	if err := p.converse(ctx, log, "before it called mr.Main", func() error { return p.conn.Start(spec.Job) }); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Process) spawn(argv []string, workDir string, env []string, log io.Writer) error {
	ours, theirs, err := supervisor.SocketPair()
	if err != nil {
		return err
	}
	defer ours.Close()
	defer theirs.Close()
	socket, err := net.FileConn(ours)
	if err != nil {
		return err
	}
	p.socket = socket.(*net.UnixConn)
	p.conn = taskproto.NewConn(p.socket)
	var printed *os.File
	if p.output, printed, err = newOutput(log); err != nil {
		return err
	}
	defer printed.Close()
	p.supervisor, err = supervisor.Start(supervisor.Command{Argv: argv, Env: env, Dir: workDir, Output: printed, Socket: theirs})
	if err != nil {
		return err
	}
	go func() {
		<-p.supervisor.Done()
		p.hangUp()
	}()
	return nil
}

// hangUp ends any conversation with the process, even if a process that could
// not be killed holds the socket's other end.
func (p *Process) hangUp() {
	_ = p.socket.CloseRead()
	_ = p.socket.CloseWrite()
}

func (p *Process) kill() {
	p.supervisor.Kill()
	p.hangUp()
}

func (p *Process) alive() bool {
	select {
	case <-p.supervisor.Done():
		return false
	default:
		return !p.retired
	}
}

// Run has the process do one task, with what it prints going to log. The end
// of ctx kills it. After an error the process is good only for Close. Run calls
// active, from another goroutine, while the programs that the task started are busy.
//
// If the task leaves a program running, Run kills the process along with it.
// The job's code may still refer to that program, so the next task needs a new
// process. It also needs one if the task has changed a shipped file.
func (p *Process) Run(ctx context.Context, task taskproto.Task, host taskproto.Host, log io.Writer, active func()) (result taskproto.Result, err error) {
	if p.taskTimeout > 0 {
		running, finished := context.WithCancel(ctx)
		defer finished()
		go p.watchActivity(running, active)
	}
	err = p.converse(ctx, log, "before its task was done", func() (err error) {
		result, err = p.conn.Run(task, host)
		return err
	})
	if err == nil && (!p.alone(result.Children) || !p.shipped.intact()) {
		p.retired = true
		p.kill()
	}
	return result, err
}

// LostItsFolder reports whether somebody has deleted the folder that holds the
// process's working directory and scratch.
func (p *Process) LostItsFolder() bool {
	_, err := os.Lstat(p.dir)
	return errors.Is(err, fs.ErrNotExist)
}

// alone reports whether every program that the process started has ended.
func (p *Process) alone(children taskproto.Children) bool {
	return children == taskproto.ChildrenNever || children != taskproto.ChildrenRemain && p.supervisor.Alone()
}

// exitWait is how long a process whose socket failed gets to exit by
// itself, so that its own status is the one reported.
const exitWait = 2 * time.Second

// converse runs an exchange with the process, while its output goes to log. If the
// process exits meanwhile, the error says so, and ends with the words in when.
func (p *Process) converse(ctx context.Context, log io.Writer, when string, talk func() error) error {
	p.output.attach(log)
	defer p.output.detach()
	if p.memoryLimit > 0 {
		var stop context.CancelCauseFunc
		ctx, stop = context.WithCancelCause(ctx)
		defer stop(nil)
		go p.watchMemory(ctx, stop)
	}
	cancelKill := context.AfterFunc(ctx, p.kill)
	err := talk()
	if !cancelKill() {
		return context.Cause(ctx)
	}
	if err == nil || errors.Is(err, taskproto.ErrVersion) {
		return err
	}
	select {
	case <-p.supervisor.Done():
		status, err := p.supervisor.Status()
		if errors.Is(err, supervisor.ErrDied) {
			return &ExitError{err.Error()}
		} else if err != nil {
			return err
		}
		return &ExitError{describeExit(status, when)}
	case <-time.After(exitWait):
		return &ExitError{fmt.Sprintf("the task process stopped answering its worker: %v", err)}
	}
}

func describeExit(status syscall.WaitStatus, when string) string {
	switch {
	case status.Signaled() && status.Signal() == syscall.SIGKILL:
		return "the task process was killed (SIGKILL)" + taskproto.KilledHint
	case status.Signaled():
		return fmt.Sprintf("the task process died of a signal (%v)", status.Signal())
	default:
		return fmt.Sprintf("the task process ended with exit status %d %s", status.ExitStatus(), when)
	}
}

// Close kills the process and all that it started, and deletes its files.
func (p *Process) Close() {
	if p.supervisor != nil {
		p.kill()
	}
	if p.socket != nil {
		p.socket.Close()
	}
	if p.output != nil {
		p.output.pipe.Close()
	}
	_ = datadir.Remove(p.dir) // Anything left is removed with the job's scratch folder.
}
