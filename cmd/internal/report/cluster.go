package report

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/raftmr/raftmr/cmd/internal/words"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
)

// workersTimeout bounds the wait for a leader that has only just answered.
const workersTimeout = 3 * time.Second

// Cluster is a cluster as scripts and the dashboard see it.
type Cluster struct {
	ID           id.Cluster    `json:"cluster"`
	Leader       id.Node       `json:"leader"`
	Term         uint64        `json:"term"`
	Coordinators []Coordinator `json:"coordinators"`
	Workers      []Worker      `json:"workers"`
	// Problem says why there is no leader. The workers are then unknown.
	Problem string `json:"problem,omitempty"`
}

// Coordinator is one node of a Cluster.
type Coordinator struct {
	ID      id.Node     `json:"id"`
	Address string      `json:"address"`
	Role    client.Role `json:"role"`
	Term    uint64      `json:"term"`
	Applied uint64      `json:"applied"`
	// Lag is how many entries it has yet to apply to match the furthest node.
	Lag     uint64 `json:"lag"`
	Problem string `json:"problem,omitempty"`
}

// Worker is one worker of a Cluster.
type Worker struct {
	ID       id.Worker `json:"id"`
	Address  string    `json:"address"`
	Platform string    `json:"platform"`
	Slots    uint32    `json:"slots"`
	Running  uint32    `json:"running"`
	// CPUs and MemoryBytes are what its tasks share.
	CPUs        uint32 `json:"cpus"`
	MemoryBytes int64  `json:"memory_bytes"`
	// State is "ready", "paused", "stuck" or "disconnected".
	State string `json:"state"`
	// Problem says why it is paused or stuck.
	Problem string `json:"problem,omitempty"`
}

// Inspect asks a cluster about itself. Without a leader it returns what the
// coordinators that answer know.
func Inspect(ctx context.Context, c *client.Client) Cluster {
	survey := c.Survey(ctx)
	cluster := Cluster{ID: survey.Cluster, Leader: survey.Leader, Term: survey.Term, Coordinators: []Coordinator{}, Workers: []Worker{}}
	var furthest uint64
	for _, node := range survey.Coordinators {
		furthest = max(furthest, node.Applied)
	}
	for _, node := range survey.Coordinators {
		shown := Coordinator{ID: node.ID, Address: node.Address, Role: node.Role, Term: node.Term, Applied: node.Applied, Problem: node.Problem}
		if node.Role != client.RoleUnreachable {
			shown.Lag = furthest - node.Applied
		}
		cluster.Coordinators = append(cluster.Coordinators, shown)
	}
	if survey.Problem != nil {
		cluster.Problem = survey.Problem.Error()
		return cluster
	}
	ctx, cancel := context.WithTimeout(ctx, workersTimeout)
	defer cancel()
	workers, err := c.Workers(ctx)
	if err != nil {
		cluster.Leader, cluster.Problem = "", fmt.Sprintf("%s claims to lead, but doesn't serve: %v", survey.Leader, err)
	}
	for _, worker := range workers {
		info, state, problem := worker.GetInfo(), "ready", worker.GetPaused()
		if !worker.GetConnected() {
			state = "disconnected"
		} else if worker.GetPaused() != "" {
			state = "paused"
		} else if worker.GetStuck() {
			state, problem = "stuck", "some of its work has hung; check its disk and mounts"
		}
		cluster.Workers = append(cluster.Workers, Worker{
			ID: id.Worker(info.GetId()), Address: info.GetAddress(), Platform: info.GetPlatform(),
			Slots: info.GetSlots(), Running: worker.GetRunning(), CPUs: info.GetCpus(), MemoryBytes: info.GetMemoryBytes(), State: state, Problem: problem,
		})
	}
	return cluster
}

// Print writes the cluster as tables. It leaves Problem to the caller.
func (c Cluster) Print(w io.Writer, flags ClusterFlags) {
	if len(c.Coordinators) == 0 {
		return
	}
	nodes := [][]string{{"COORDINATOR", "ADDRESS", "ROLE", "TERM", "LAG", ""}}
	for _, node := range c.Coordinators {
		term, lag := fmt.Sprint(node.Term), fmt.Sprint(node.Lag)
		if node.Role == client.RoleUnreachable {
			term, lag = "-", "-"
		}
		nodes = append(nodes, []string{string(node.ID), node.Address, string(node.Role), term, lag, node.Problem})
	}
	table(w, nodes)
	if c.Problem != "" {
		return
	}
	fmt.Fprintln(w)
	if len(c.Workers) == 0 {
		fmt.Fprintln(w, flags.Complete(NoWorkers))
		return
	}
	workers := [][]string{{"WORKER", "ADDRESS", "STATE", "BUSY", "PLATFORM", "CORES", "MEMORY", ""}}
	var slots, running uint32
	for _, worker := range c.Workers {
		slots, running = slots+worker.Slots, running+worker.Running
		workers = append(workers, []string{
			string(worker.ID), worker.Address, worker.State, fmt.Sprintf("%d/%d", worker.Running, worker.Slots), cmp.Or(worker.Platform, "-"),
			fmt.Sprint(worker.CPUs), words.Bytes(worker.MemoryBytes), worker.Problem,
		})
	}
	table(w, workers)
	fmt.Fprintf(w, "\n%s, %d of %s busy.\n", words.Count(len(c.Workers), "worker"), running, words.Count(slots, "slot"))
}
