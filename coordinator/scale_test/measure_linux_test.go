package scale_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// newSpec is as long as a real job's. Simulated workers touch none of its paths.
func newSpec() *wire.JobSpec {
	job := id.Random(8)
	return &wire.JobSpec{
		Id: job, Name: "wordcount", Program: "wordcount", Inputs: []string{"/shared/logs/" + job}, ManifestSha256: digest(0),
		Output: "/shared/counts/" + job, Staging: "/shared/counts/.raftmr-" + id.Random(16) + "/" + id.Random(16),
		MaxMapAttempts: 4, MaxReduceAttempts: 4,
	}
}

// memoryOf reads a size from the kernel's status of a process.
func memoryOf(t *testing.T, p *cluster.Process, field string) (bytes int64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	ct.Must(t, err)
	kib, err := strconv.ParseInt(string(regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)[1]), 10, 64)
	ct.Must(t, err)
	return kib << 10
}

// diskOf counts the blocks that a data folder takes.
func diskOf(t *testing.T, p *cluster.Process) (bytes int64) {
	ct.Must(t, filepath.WalkDir(p.Dir, func(path string, _ fs.DirEntry, err error) error {
		// A snapshot under way may be renamed meanwhile.
		if info, err := os.Stat(path); err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return err
	}))
	return bytes
}

func clientOf(t *testing.T, c *cluster.Cluster) *client.Client {
	api, err := client.Open(c.Certs, c.Addresses()...)
	ct.Must(t, err)
	t.Cleanup(api.Close)
	return api
}
