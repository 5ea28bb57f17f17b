package process

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"
)

// listProcesses reads /proc/PID/stat for each process; proc(5) numbers its fields.
func listProcesses() (all []processInfo) {
	entries, _ := os.ReadDir("/proc") // Without the list, a task merely looks idle.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // The process may have ended.
		// Field 2 is the program's name in parentheses, and may hold any character.
		rest := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(rest) < 22 {
			continue
		}
		field := func(number int) int {
			n, _ := strconv.Atoi(rest[number-3])
			return n
		}
		const tick = 10 * time.Millisecond
		all = append(all, processInfo{
			pid: pid, parent: field(4), residentBytes: int64(field(24)) * int64(os.Getpagesize()),
			ownCPU: time.Duration(field(14)+field(15)) * tick, reapedCPU: time.Duration(field(16)+field(17)) * tick,
		})
	}
	return all
}

// ownedBytes is the process's memory that the kernel can't take back. It leaves out
// mapped files, and divides a page that several processes share among them. If the
// kernel doesn't tell, as before Linux 5.3, it is all the resident memory.
func (p processInfo) ownedBytes() (owned int64) {
	rollup, _ := os.ReadFile("/proc/" + strconv.Itoa(p.pid) + "/smaps_rollup")
	if !bytes.Contains(rollup, []byte("Pss_Anon:")) {
		return p.residentBytes
	}
	for line := range strings.Lines(string(rollup)) {
		if fields := strings.Fields(line); fields[0] == "Pss_Anon:" || fields[0] == "Pss_Shmem:" {
			kib, _ := strconv.ParseInt(fields[1], 10, 64)
			owned += kib << 10
		}
	}
	return owned
}
