package machine

import (
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// withinCgroups lowers a size to the limits of the process's control groups, of
// either version. A file that is missing, or says "max" or -1, sets no limit.
func withinCgroups(root fs.FS, size Size) Size {
	for _, dir := range cgroupDirs(root) {
		words := func(name string) []string { return strings.Fields(read(root, path.Join(dir, name))) }
		limits := slices.Concat(words("memory.max"), words("memory.high"), words("memory.limit_in_bytes"))
		// Version 1 also tells of the groups above a container, which are out of its sight.
		stat := words("memory.stat")
		if at := slices.Index(stat, "hierarchical_memory_limit"); at >= 0 && at+1 < len(stat) {
			limits = append(limits, stat[at+1])
		}
		for _, limit := range limits {
			if bytes := number(limit); bytes > 0 {
				size.MemoryBytes = min(size.MemoryBytes, bytes)
			}
		}
		if cpu := slices.Concat(words("cpu.max"), words("cpu.cfs_quota_us"), words("cpu.cfs_period_us")); len(cpu) == 2 {
			if quota, period := number(cpu[0]), number(cpu[1]); quota > 0 && period > 0 {
				size.CPUs = min(size.CPUs, int((quota+period-1)/period))
			}
		}
	}
	return size
}

// cgroupDirs returns the folders of the process's groups, and of all the visible
// groups above them, whose limits bind it too. See cgroups(7) and proc_pid_mountinfo(5).
func cgroupDirs(root fs.FS) (dirs []string) {
	// A line is ID:CONTROLLERS:GROUP, and version 2 has no controllers there.
	groups := map[string]string{}
	for line := range strings.Lines(read(root, "/proc/self/cgroup")) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				groups[controller] = fields[2]
			}
		}
	}
	for line := range strings.Lines(read(root, "/proc/self/mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 || (system[0] != "cgroup" && system[0] != "cgroup2") {
			continue
		}
		controllers := []string{""}
		if system[0] == "cgroup" {
			controllers = strings.Split(system[2], ",")
		}
		// A container often has its own group mounted as the top one.
		top, mountPoint := unescape.Replace(mount[3]), unescape.Replace(mount[4])
		for _, controller := range controllers {
			group, member := groups[controller]
			if below, visible := strings.CutPrefix(group+"/", strings.TrimSuffix(top, "/")+"/"); member && visible {
				for dir := path.Join(mountPoint, below); strings.HasPrefix(dir, mountPoint) && dir != "/"; dir = path.Dir(dir) {
					dirs = append(dirs, dir)
				}
			}
		}
	}
	return dirs
}

// unescape undoes mountinfo's escapes. Backslashes are common in the names of systemd's groups.
var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\134`, `\`)

func read(root fs.FS, name string) string {
	content, _ := fs.ReadFile(root, strings.TrimPrefix(name, "/"))
	return string(content)
}

// number is 0 for a word that is not one.
func number(word string) int64 {
	n, _ := strconv.ParseInt(word, 10, 64)
	return n
}
