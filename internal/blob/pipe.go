package blob

import (
	"fmt"
	"os"
	"syscall"
)

// PipeToTask returns a pipe that another process reads. That end blocks, as
// any program expects; ours doesn't, so closing it interrupts a stuck write.
func PipeToTask() (theirs, ours *os.File, err error) { return pipe(0, 1) }

// PipeFromTask is [PipeToTask] for a pipe that the other process writes.
func PipeFromTask() (theirs, ours *os.File, err error) { return pipe(1, 0) }

func pipe(theirEnd, ourEnd int) (theirs, ours *os.File, err error) {
	var ends [2]int
	if err := newPipe(ends[:]); err != nil {
		return nil, nil, fmt.Errorf("making a pipe: %w", err)
	}
	err = syscall.SetNonblock(ends[ourEnd], true)
	theirs, ours = os.NewFile(uintptr(ends[theirEnd]), "pipe"), os.NewFile(uintptr(ends[ourEnd]), "pipe")
	if err != nil {
		theirs.Close()
		ours.Close()
		return nil, nil, fmt.Errorf("making a pipe: %w", err)
	}
	return theirs, ours, nil
}
