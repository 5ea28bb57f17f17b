package supervisor

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable names the running program even after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// isolation keeps a supervisor out of the worker's process group, to which a
// shell or timeout may send SIGKILL.
func isolation() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// hasOrphans must be called on the main thread. Linux gives orphans to that
// thread, while the task process belongs to the thread that started it. So one
// system call answers, however many processes the machine has.
func hasOrphans(int) bool {
	return unix.Waitid(unix.P_ALL, 0, nil, peek|unix.WNOTHREAD, nil) == nil
}

// peek makes waitid succeed if there is such a child, without waiting for it or reaping it.
const peek = unix.WEXITED | unix.WNOHANG | unix.WNOWAIT

// members lists the supervisor's children. Only some kernels list them under
// /proc, so it tries waitid on every process, which is far cheaper than reading
// each one's status file.
func members() (pids []int) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil // The supervisor was started through /proc, so this can't happen.
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err == nil && unix.Waitid(unix.P_PID, pid, nil, peek, nil) == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// offerToOOMKiller makes the processes that are started before undo the kernel's
// first choice when memory runs out, ahead of the worker and this supervisor. They
// inherit the setting, and pass it on. It needs no privilege, and a sandbox that
// refuses it only leaves the choice to the kernel.
func offerToOOMKiller() (undo func()) {
	const file = "/proc/self/oom_score_adj"
	own, _ := os.ReadFile(file)
	_ = os.WriteFile(file, []byte("1000"), 0)
	return func() { _ = os.WriteFile(file, own, 0) }
}
