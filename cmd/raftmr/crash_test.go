package main

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// crashVariable makes the test binary act as raftmr, and names one of crashes.
const crashVariable = "CRASH_TEST_KIND"

// crashes are named by what the runtime prints for them.
var crashes = map[string]func(){
	"panic":       func() { panic("planted") },
	"fatal error": func() { new(sync.Mutex).Unlock() },
}

// mainUntilCrash runs raftmr, and crashes in another goroutine once stdin ends.
func mainUntilCrash(crash func()) {
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		crash()
	}()
	main()
}

var preventsRestart = regexp.MustCompile(`(?m)^RestartPreventExitStatus=(.*)`)

func TestOnlyAUsageErrorEndsWithTheStatusThatPreventsARestart(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"coordinator", "worker"} {
		unit := preventsRestart.FindSubmatch(readDeployFile(t, "systemd/raftmr-"+role+".service"))
		if unit == nil || string(unit[1]) != strconv.Itoa(exitUsage) {
			t.Errorf("the %s's unit has %q", role, unit)
		}
		ct.Run(t, ct.Command(t, role, "--log-level", "loud")).Expect(t, exitUsage, "loud")
	}
	c := ct.Start(t, 1, 1)
	c.Workers[0].Kill()
	c.Coordinators[0].Kill()
	for _, args := range [][]string{c.Coordinators[0].Args, c.Workers[0].Args} {
		for kind := range crashes {
			metrics, err := c.ReserveAddress()
			ct.Must(t, err)
			daemon := exec.CommandContext(ct.Context(t), os.Args[0], args...)
			daemon.Env = []string{crashVariable + "=" + kind, "RAFTMR_CERTS=" + c.Certs, "RAFTMR_METRICS=" + metrics}
			stdin, err := daemon.StdinPipe()
			ct.Must(t, err)
			wait := ct.Begin(t, daemon)
			ct.Eventually(t, "the daemon has started", func() bool { return fetch("http://"+metrics+"/healthz") != nil })
			ct.Must(t, stdin.Close())
			wait().Expect(t, -1, kind+": ")
			if status, _ := daemon.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGABRT {
				t.Errorf("after a %s, the %s ended with %v", kind, args[0], daemon.ProcessState)
			}
		}
	}
}
