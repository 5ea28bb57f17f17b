package machine

import "golang.org/x/sys/unix"

func physicalBytes() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // Every release of macOS has it.
	return int64(bytes)
}
