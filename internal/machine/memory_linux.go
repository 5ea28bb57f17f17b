package machine

import "golang.org/x/sys/unix"

func physicalBytes() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // This fails only for a bad pointer.
	return int64(info.Totalram) * int64(info.Unit)
}
