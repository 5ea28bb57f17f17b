package exchange

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func machineBytes() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // Fails only for a bad address.
	return int64(info.Totalram) * int64(info.Unit)
}

// writeOut leaves a file's pages clean. It doesn't make them durable.
func writeOut(file *os.File) error {
	// Elsewhere, as on overlayfs, the call may do nothing, and any disk would look fast.
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) != nil || system.Type != unix.EXT4_SUPER_MAGIC && system.Type != unix.XFS_SUPER_MAGIC {
		return errors.ErrUnsupported
	}
	return unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
}

func dropPages(file *os.File) {
	_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) // Only a hint.
}

func bypassCache(file *os.File) error {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT)
	return err
}
