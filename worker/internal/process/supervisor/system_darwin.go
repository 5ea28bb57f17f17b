package supervisor

import (
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS has no subreapers, so there a supervisor leads a session and kills its
// members. A process that starts a session of its own escapes.

func executable() (string, error) { return os.Executable() }

func isolation() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func adoptOrphans() error { return nil }

func hasOrphans(task int) bool {
	return slices.ContainsFunc(members(), func(pid int) bool { return pid != task })
}

// members lists the other live processes of the supervisor's session.
func members() (pids []int) {
	const zombie = 5 // SZOMB in sys/proc.h
	self := os.Getpid()
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // Without the list, the process group is still killed.
	for _, process := range all {
		pid := int(process.Proc.P_pid)
		if pid == 0 || pid == self || process.Proc.P_stat == zombie {
			continue
		}
		if session, err := unix.Getsid(pid); err == nil && session == self {
			pids = append(pids, pid)
		}
	}
	return pids
}

func offerToOOMKiller() (undo func()) { return func() {} }
