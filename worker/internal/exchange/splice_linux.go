package exchange

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/raftmr/raftmr/internal/shuffle"
)

// splice lends an extent's pages to a pipe, and returns how many bytes it
// moved. Whatever stops it early also stops the plain copy of the rest, which
// tells which side failed.
func splice(pipe, file *os.File, e shuffle.Extent) int64 {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return 0
	}
	from, offset, end := int(file.Fd()), e.Offset, e.Offset+e.Length
	_ = raw.Write(func(to uintptr) bool {
		for offset < end {
			n, err := unix.Splice(from, &offset, int(to), nil, int(min(end-offset, 1<<30)), unix.SPLICE_F_NONBLOCK)
			if n <= 0 {
				return err != unix.EAGAIN
			}
		}
		return true
	})
	return offset - e.Offset
}
