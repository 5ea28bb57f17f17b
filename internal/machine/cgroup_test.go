package machine

import (
	"testing"
	"testing/fstest"
)

func TestTheTightestLimitOfAnyGroupCounts(t *testing.T) {
	const (
		gib      = 1 << 30
		unified  = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
		unbound1 = "9223372036854771712\n"
	)
	whole := Size{CPUs: 16, MemoryBytes: 64 * gib}
	for name, test := range map[string]struct {
		groups, mounts string
		files          map[string]string
		want           Size
	}{
		"no cgroups": {want: whole},
		"version 2, no limits": {"0::/a\n", unified, map[string]string{
			"a/memory.max": "max\n", "a/cpu.max": "max 100000\n", "b/memory.max": "4096\n",
		}, whole},
		"version 2, in a container": {"0::/\n", unified, map[string]string{
			"memory.max": "2147483648\n", "cpu.max": "50000 100000\n",
		}, Size{1, 2 * gib}},
		"version 2, a service in a slice": {"0::/batch.slice/w.service\n", unified, map[string]string{
			"batch.slice/memory.max": "8589934592\n", "batch.slice/cpu.max": "250000 100000\n",
			"batch.slice/w.service/memory.high": "4294967296\n", "batch.slice/w.service/cpu.max": "800000 100000\n",
		}, Size{3, 4 * gib}},
		"version 2, limits beyond the machine": {"0::/\n", unified, map[string]string{
			"memory.max": "1099511627776\n", "cpu.max": "6400000 100000\n",
		}, whole},
		"version 1, on a host": {
			"4:memory:/m\n2:cpu,cpuacct:/c\n0::/\n",
			"37 36 0:33 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n40 36 0:36 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n",
			map[string]string{
				"memory/memory.limit_in_bytes": unbound1, "memory/m/memory.limit_in_bytes": "1073741824\n", "memory/c/memory.limit_in_bytes": "4096\n",
				"cpu,cpuacct/cpu.cfs_quota_us": "-1\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
				"cpu,cpuacct/c/cpu.cfs_quota_us": "200000\n", "cpu,cpuacct/c/cpu.cfs_period_us": "100000\n",
			}, Size{2, gib},
		},
		"version 1, in a container whose parent has the limit": {
			`4:memory:/pod/a\x2db` + "\n", `40 36 0:36 /pod/a\134x2db /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory` + "\n",
			map[string]string{"memory/memory.limit_in_bytes": unbound1, "memory/memory.stat": "cache 1\nhierarchical_memory_limit 3221225472\n"},
			Size{16, 3 * gib},
		},
		"another group is mounted": {"0::/pod2\n", "30 23 0:26 /pod /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n", map[string]string{"memory.max": "4096\n"}, whole},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(test.groups)}, "proc/self/mountinfo": {Data: []byte(test.mounts)}}
		for file, content := range test.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(content)}
		}
		if got := withinCgroups(root, whole); got != test.want {
			t.Errorf("%s: the size is %+v, want %+v", name, got, test.want)
		}
	}
}
