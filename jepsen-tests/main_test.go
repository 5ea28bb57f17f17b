package main

import (
	"context"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/jepsen-tests/nemesis"
	"github.com/raftmr/raftmr/jepsen-tests/overlay"
	"github.com/raftmr/raftmr/jepsen-tests/round"
)

func TestMain(m *testing.M) {
	if runtime.GOOS == "linux" {
		ct.Main(m)
	}
}

// lazily builds beside ct.Binary, for the first test that asks.
func lazily(name, pkg string, edits []overlay.Edit) func(*testing.T) string {
	build := sync.OnceValues(func() (string, error) {
		root, err := filepath.Abs("..")
		if err != nil {
			return "", err
		}
		return builder{root, filepath.Dir(ct.Binary)}.build(context.Background(), name, pkg, edits)
	})
	return func(t *testing.T) string {
		if edits != nil && testing.Short() {
			t.Skip("it needs a second build of raftmr")
		}
		path, err := build()
		ct.Must(t, err)
		return path
	}
}

var (
	probedBinary = lazily("raftmr-probed", "./cmd/raftmr", overlay.Probes)
	jobBinary    = lazily("job", "./jepsen-tests/job", nil)
)

func TestABriefRoundOfFaults(t *testing.T) {
	t.Parallel()
	r, binaries := round.FromSeed(0, 4*time.Second), round.Binaries{Shipped: ct.Binary, Job: jobBinary(t)}
	if testing.Short() {
		r.Duration, r.Probed, r.Only = 2*time.Second, false, []string{nemesis.KillLeader, "kill a worker", "lose the leader's replies"}
	} else {
		binaries.Probed = probedBinary(t)
	}
	result, err := r.Run(t.Context(), binaries)
	if err != nil || len(result.Violations) > 0 || result.Faults.Total() == 0 || result.Calls == 0 {
		t.Errorf("%s: %v, %+v", r, err, result)
	}
}

func TestPlantedBugsNameFaultsThatExist(t *testing.T) {
	for _, bug := range overlay.Bugs {
		for _, fault := range append(bug.Faults, bug.Lasting) {
			if fault != "" && !slices.Contains(nemesis.Names(), fault) {
				t.Errorf("%s wants the fault %q", bug.Name, fault)
			}
		}
	}
}
