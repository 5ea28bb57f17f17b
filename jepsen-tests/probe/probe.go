// Package probe is linked into the probed build of raftmr, never the shipped
// one. It gives the suite the few holds that it can't get from outside. The
// two talk through files in a folder of the node's own.
package probe

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// Variable names the folder in a node's environment.
const Variable = "JEPSEN_PROBE"

// The files in that folder.
const (
	// SkewFile holds how far the wall clock is off, such as "-1h".
	SkewFile = "skew"
	// CrashPrefix and a step of publishing name a file that kills the node there.
	CrashPrefix = "crash-"
	// StallFile holds up the writes to the log for as long as it exists.
	StallFile = "stall"
	// LedgerFile gets a LedgerLine for each entry applied.
	LedgerFile = "ledger"
)

// stateEvery spaces the costly sums of the whole state.
const stateEvery = 32

func path(name string) string { return filepath.Join(os.Getenv(Variable), name) }

// Now is time.Now on a machine whose wall clock has been set wrong. The
// monotonic reading stays, which no function of package time can arrange.
func Now() time.Time {
	const secondsShift = 30 // in the first word of a time.Time that has such a reading
	now := time.Now()
	text, _ := os.ReadFile(path(SkewFile))
	skew, _ := time.ParseDuration(string(text))
	*(*int64)(unsafe.Pointer(&now)) += int64(skew/time.Second) << secondsShift
	return now
}

// Step kills the process if the suite has asked for a crash at this step.
func Step(name string) {
	if os.Remove(path(CrashPrefix+name)) == nil {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
}

// AwaitDisk returns once the disk is not stalled.
func AwaitDisk() {
	for syscall.Access(path(StallFile), 0) == nil {
		time.Sleep(5 * time.Millisecond)
	}
}

var ledger = sync.OnceValues(func() (*os.File, error) {
	return os.OpenFile(path(LedgerFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
})

// Applied records an entry. A full disk loses the line, and nothing else.
func Applied(index uint64, entry []byte, snapshot func() ([]byte, error)) {
	if file, err := ledger(); err == nil {
		_, _ = file.WriteString(LedgerLine(index, entry, snapshot))
	}
}

// LedgerLine is an index, the sum of its entry and, now and then, the sum of
// the state after it. Replicas agree if they write the same line for an index.
func LedgerLine(index uint64, entry []byte, snapshot func() ([]byte, error)) string {
	line := fmt.Sprintf("%d entry %.8x", index, sha256.Sum256(entry))
	if index%stateEvery == 0 {
		state, err := snapshot()
		if err != nil {
			panic(err)
		}
		line += fmt.Sprintf(" state %.8x", sha256.Sum256(state))
	}
	return line + "\n"
}
