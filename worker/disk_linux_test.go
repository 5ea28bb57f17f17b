package worker_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/raftmr/raftmr/worker"
)

// smallDisk returns a folder on a disk of 16 MiB. To mount it where no crash can
// leave it behind, the test runs again in namespaces of its own; the outer run
// then gets no folder.
func smallDisk(t *testing.T) (dir string, inner bool) {
	const variable = "WORKER_TEST_DISK"
	if dir := os.Getenv(variable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16m"); err != nil {
			skipUnlessAll(t, err)
		}
		return dir, true
	}
	again := exec.Command(self(t), "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), variable+"="+t.TempDir())
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := again.CombinedOutput()
	switch {
	case errors.As(err, new(*exec.ExitError)):
		t.Fatalf("%s", out)
	case err != nil:
		skipUnlessAll(t, err)
	case strings.Contains(string(out), "--- SKIP"):
		t.Skipf("%s", out)
	}
	return "", false
}

func skipUnlessAll(t *testing.T, err error) {
	if os.Getenv("RAFTMR_TEST_ALL") == "1" {
		t.Fatalf("can't mount a small disk: %v", err)
	}
	t.Skipf("can't mount a small disk: %v", err)
}

func TestWorkerWithAFullDiskStepsAsideAndComesBack(t *testing.T) {
	t.Parallel()
	disk, inner := smallDisk(t)
	if !inner {
		return
	}
	l := newLeader(t)
	w := l.startWorker(func(c *worker.Config) { c.Dir = filepath.Join(disk, "data") })
	awaitPause := func(want bool) {
		t.Helper()
		eventually(t, "the pause to begin or end", func() bool {
			reports := w.seen()
			return strings.Contains(reports[len(reports)-1].GetPaused(), "is full") == want
		})
	}
	ballast := filepath.Join(disk, "ballast")
	j := l.newJob(nil, "sh cat /dev/zero > "+ballast+"; true\nprint no room\nexit 1", "emit a").planOn(w)

	// Code that dies on a full disk is not to blame.
	crashing, waiting := j.assignment(mapPhase, 0), j.assignment(mapPhase, 1)
	j.send(w, crashing, waiting)
	expectText(t, w.awaitResult(crashing, faulted).GetMessage(), "disk is full", "exit status 1")
	w.awaitResult(waiting, returned)
	awaitPause(true)
	j.run(w, mapPhase, 1, returned)

	must(t, os.Remove(ballast))
	awaitPause(false)
	j.run(w, mapPhase, 1, succeeded)

	// An idle worker notices too.
	must(t, os.WriteFile(ballast, make([]byte, 15<<20+512<<10), 0o600))
	awaitPause(true)
}
