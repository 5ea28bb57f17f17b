// Package clustertest gives tests the real raftmr binary, and clusters of it
// that end with the test.
package clustertest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// Binary is the path of raftmr, once Main has built it.
var Binary string

// Race reports whether the test, and so Binary, has the race detector.
var Race = func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()

// Main is a TestMain that builds raftmr first.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "raftmr-test-")
	if err == nil {
		defer os.RemoveAll(dir)
		// Tests of two Unix users run the binary as another.
		err = os.Chmod(dir, 0o755)
	}
	if err == nil {
		Binary = filepath.Join(dir, "raftmr")
		build := exec.Command("go", "build", fmt.Sprintf("-race=%t", Race), "-ldflags=-s", "-o", Binary, "github.com/raftmr/raftmr/cmd/raftmr")
		build.Stderr = os.Stderr
		err = build.Run()
	}
	if err != nil {
		panic(fmt.Errorf("build raftmr: %w", err))
	}
	// A developer's own settings must not send a test to a real cluster.
	os.Unsetenv("RAFTMR_CLUSTER")
	os.Unsetenv("RAFTMR_CERTS")
	os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0")
	m.Run()
}
