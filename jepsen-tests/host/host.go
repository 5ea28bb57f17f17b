// Package host is what the suite needs of Linux: who owns a socket, which
// processes run, disks that can fill, and a way to watch and hold up system
// calls. On other systems it compiles, and its functions fail.
package host

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Process is a running process.
type Process struct {
	PID, Parent int
	// Program is its first argument.
	Program string
}

// Processes lists those that match. Zombies have ended, and are left out.
func Processes(match func(Process) bool) []Process {
	var found []Process
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// A process that ends meanwhile reads as empty.
		stat, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "stat"))
		arguments, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "cmdline"))
		afterName := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(afterName) < 2 || len(arguments) == 0 {
			continue
		}
		parent, _ := strconv.Atoi(afterName[1])
		program, _, _ := strings.Cut(string(arguments), "\x00")
		if p := (Process{pid, parent, program}); match(p) {
			found = append(found, p)
		}
	}
	return found
}

// Children lists the processes that parent started.
func Children(parent int) []Process {
	return Processes(func(p Process) bool { return p.Parent == parent })
}

// HasVariable reports whether a process was started with NAME=VALUE in its environment.
func (p Process) HasVariable(variable string) bool {
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID)) // It may have ended, or be another user's.
	return slices.Contains(strings.Split(string(environment), "\x00"), variable)
}

// Holds reports whether a process has the socket open.
func Holds(pid int, socket Inode) bool {
	dir, want := fmt.Sprintf("/proc/%d/fd", pid), fmt.Sprintf("socket:[%d]", socket)
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		target, _ := os.Readlink(filepath.Join(dir, entry.Name()))
		return target == want
	})
}

// Inode identifies a socket.
type Inode uint32
