//go:build !linux

package blob

import (
	"os"
	"syscall"
)

func newPipe(ends []int) error {
	// Without pipe2, the lock keeps a child started meanwhile from inheriting the ends.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := syscall.Pipe(ends); err != nil {
		return err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return nil
}

// StartWriteback does nothing: only Linux has a call for it.
func StartWriteback(*os.File, int64, int64) {}
