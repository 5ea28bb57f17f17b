package clustertest

import (
	"bytes"
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/raftmr/raftmr/internal/cluster"
)

// patience bounds every wait, so that a hang fails with the processes' logs.
const patience = 2 * time.Minute

// Context ends with the test, or when it has clearly hung.
func Context(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// Start runs coordinators and one-slot workers until the test ends. Env is
// added to every process's environment.
func Start(t *testing.T, coordinators, workers int, env ...string) *cluster.Cluster {
	t.Helper()
	c, err := cluster.Start(Context(t), cluster.Config{Binary: Binary, Dir: t.TempDir(), Coordinators: coordinators, Env: env})
	Must(t, err)
	Adopt(t, c)
	for range workers {
		AddWorker(t, c)
	}
	return c
}

// Adopt ends a cluster with the test. A panic or a data race in any of its
// processes fails the test, and a failed test shows their logs.
func Adopt(t *testing.T, c *cluster.Cluster) {
	t.Cleanup(func() {
		c.Close()
		for _, p := range slices.Concat(c.Coordinators, c.Workers) {
			log, _ := os.ReadFile(p.Log)
			if bytes.Contains(log, []byte("DATA RACE")) || bytes.Contains(log, []byte("\ngoroutine ")) {
				t.Errorf("%s crashed", p.Name)
			}
			if t.Failed() {
				t.Logf("log of %s:\n%s", p.Name, log)
			}
		}
	})
}

// AddWorker starts a one-slot worker and waits until it has joined.
func AddWorker(t *testing.T, c *cluster.Cluster, addresses ...string) *cluster.Process {
	t.Helper()
	worker, err := c.AddWorker(1, addresses...)
	Must(t, err)
	Must(t, c.AwaitHealthy(Context(t)))
	return worker
}

// Leader waits for a leader.
func Leader(t *testing.T, c *cluster.Cluster) *cluster.Process {
	t.Helper()
	leader, err := c.Leader(Context(t))
	Must(t, err)
	return leader
}

// Eventually polls until the condition holds.
func Eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
