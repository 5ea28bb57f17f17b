package operating_test

import (
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// Making a cgroup takes privileges, so this covers the real ones with files of its own.
func TestAContainersLimitsBoundWhatTasksMayNeed(t *testing.T) {
	if !isolated(t) {
		return
	}
	system(t, `groups=$(awk '/ - cgroup2? / { print $5 }' /proc/self/mountinfo); [ -n "$groups" ]
		mount -t tmpfs limits /sys/fs/cgroup
		for top in $groups; do mkdir -p $top; echo 1048576000 > $top/memory.max; echo 100000 100000 > $top/cpu.max; done`)
	dir := ct.WriteFiles(t, map[string]string{"in": "x\n"})
	run := func(flags ...string) ct.Result {
		return ct.Run(t, ct.Command(t, append([]string{"run", "wordcount", "--input", dir, "--output", "-"}, flags...)...))
	}
	run("--task-memory", "901MiB").Expect(t, 1, "has 900 MiB of memory for tasks")
	run("--task-cpus", "2").Expect(t, 1, "has 1 core,")
	run("--task-memory", "900MiB", "--task-cpus", "1").Expect(t, 0)
}
