package host

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Scope says which system calls an [Interceptor] sees.
type Scope int

const (
	// Syncs is fsync and fdatasync.
	Syncs Scope = iota
	// FileCalls adds the calls that open, make, link, rename and remove files.
	FileCalls
)

// Call is a system call that the kernel has paused before its start.
type Call struct {
	// IsSync reports that the call is fsync or fdatasync.
	IsSync bool

	thread int
	args   [6]uint64
}

// Handler looks at a call. The call goes on at once if the handler returns nil,
// and otherwise when the channel closes. A paused process can still be killed.
type Handler func(Call) (resume <-chan struct{})

// SyncedFile returns a path by which this process can open the file that a
// sync is about, even if that file has been renamed.
func (c Call) SyncedFile() string { return fmt.Sprintf("/proc/%d/fd/%d", c.thread, int32(c.args[0])) }

// Path returns the call's first path, as the caller wrote it. It is empty if
// the caller has ended.
func (c Call) Path() string {
	if c.IsSync {
		path, _ := os.Readlink(c.SyncedFile())
		return path
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", c.thread))
	if err != nil {
		return ""
	}
	defer memory.Close()
	text := make([]byte, 1024)
	_, _ = memory.ReadAt(text, int64(c.args[1])) // The read stops short where the mapping ends.
	path, _, _ := bytes.Cut(text, []byte{0})
	return string(path)
}

// PID returns the id of the calling process, or 0 if it has ended.
func (c Call) PID() int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.thread))
	_, rest, _ := strings.Cut(string(status), "\nTgid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	pid, _ := strconv.Atoi(number)
	return pid
}
