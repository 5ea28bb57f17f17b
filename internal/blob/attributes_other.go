//go:build !linux

package blob

import (
	"os"

	"golang.org/x/sys/unix"
)

// attributes describes f or, if that is nil, the path. It also reports whether
// the file system caches attributes.
func attributes(path string, f *os.File, _ bool) (info Info, cached bool, err error) {
	info, cached, err = portableAttributes(path, f)
	var mount unix.Statfs_t
	if err != nil || info.Kind != File || unix.Statfs(path, &mount) != nil {
		return info, cached, err
	}
	// Other file systems may number a file differently on each host.
	if kind := unix.ByteSliceToString(mount.Fstypename[:]); kind == "apfs" || kind == "hfs" || kind == "nfs" {
		var stat unix.Stat_t
		if f == nil {
			err = unix.Stat(path, &stat)
		} else {
			err = unix.Fstat(int(f.Fd()), &stat)
		}
		info.Inode, cached = stat.Ino, kind == "nfs"
	}
	return info, cached, err
}
