package operating_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// startAmong starts a coordinator that lists the first few in --peers.
func startAmong(t *testing.T, c *cluster.Cluster, p *cluster.Process, listed int) {
	var peers []string
	for _, peer := range c.Coordinators[:listed] {
		peers = append(peers, peer.Name+"="+peer.Address)
	}
	p.Args[slices.Index(p.Args, "--peers")+1] = strings.Join(peers, ",")
	ct.Must(t, p.Start())
}

func add(t *testing.T, c *cluster.Cluster, p *cluster.Process) ct.Result {
	return raftmr(t, c, "admin", "add", p.Name+"="+p.Address)
}

func TestGrowingFromOneToThreeToFiveAndBack(t *testing.T) {
	t.Parallel()
	c := prepare(t, 5)
	n := c.Coordinators
	startAmong(t, c, n[0], 1)
	ct.AddWorker(t, c, n[0].Address)
	founded, err := clientOf(t, c).Cluster(ct.Context(t))
	ct.Must(t, err)
	stop := keepBusy(t, c.Command)

	add(t, c, n[1]).Expect(t, 1, "can't reach n2")
	startAmong(t, c, n[1], 3)
	add(t, c, n[1]).Expect(t, 1, "could found a second cluster")
	ct.Must(t, n[0].Stop())
	startAmong(t, c, n[0], 3)
	add(t, c, n[1]).Expect(t, 0)
	for i, listed := range []int{3, 5, 5} {
		startAmong(t, c, n[2+i], listed)
		add(t, c, n[2+i]).Expect(t, 0, "votes")
	}

	// The founder loses its disk, and comes back as a member of the same cluster.
	n[0].Kill()
	ct.Must(t, os.RemoveAll(n[0].Dir))
	ct.Must(t, n[0].Start())
	add(t, c, n[0]).Expect(t, 0)
	var seen struct{ Cluster string }
	ct.Must(t, json.Unmarshal([]byte(raftmr(t, c, "status", "--json", "--cluster", n[0].Address).Expect(t, 0).Stdout), &seen))
	if seen.Cluster != string(founded) {
		t.Errorf("n1 is in cluster %s, want %s", seen.Cluster, founded)
	}

	leader := ct.Leader(t, c)
	raftmr(t, c, "admin", "remove", leader.Name).Expect(t, 0)
	awaitExit(t, leader, "removed from the cluster")
	raftmr(t, c, "admin", "remove", leader.Name).Expect(t, 1, "no coordinator named")
	stop()
}

func TestARemovalThatWouldLoseTheQuorumIsRefused(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, 3, 0)
	c.Coordinator("n3").Kill()
	raftmr(t, c, "admin", "remove", "n2").Expect(t, 1, "a quorum takes 2")
	raftmr(t, c, "admin", "remove", "n3").Expect(t, 0)
	raftmr(t, c, "admin", "remove", "n2").Expect(t, 0)
	raftmr(t, c, "admin", "remove", "n1").Expect(t, 1, "only voter")
	raftmr(t, c, "job", "list").Expect(t, 0)
}

func TestSettingsComeFromVariablesAndLogsCanBeJSON(t *testing.T) {
	t.Parallel()
	c := prepare(t, 1)
	p, metrics := c.Coordinators[0], reserve(t, c)
	p.Args = []string{"coordinator", "--data", p.Dir}
	p.Env = append(p.Env, "RAFTMR_ID=n1", "RAFTMR_PEERS=n1="+p.Address, "RAFTMR_DATA="+os.DevNull, "RAFTMR_METRICS="+metrics, "RAFTMR_JSON=true")
	env, logged := p.Env, map[string]map[string]bool{}
	for _, level := range []string{"debug", "warn"} {
		p.Env, logged[level] = append(env, "RAFTMR_LOG_LEVEL="+level), map[string]bool{}
		write(t, p.Log, "")
		ct.Must(t, p.Start())
		awaitAnswer(t, metrics, "/metrics", 200, "\nraftmr_leader 1\n")
		ct.Must(t, p.Stop())
		for line := range strings.Lines(read(t, p.Log)) {
			var record struct{ Level string }
			ct.Must(t, json.Unmarshal([]byte(line), &record))
			logged[level][record.Level] = true
		}
	}
	if !logged["debug"]["DEBUG"] || !logged["debug"]["INFO"] || len(logged["warn"]) > 0 {
		t.Errorf("the levels logged, by setting: %v", logged)
	}
	raftmr(t, c, "worker", "--data", t.TempDir(), "--log-level", "loud").Expect(t, 2, "debug")
	raftmr(t, c, "worker", "--data", t.TempDir(), "--metrics", "9100").Expect(t, 1, "--metrics")
}
