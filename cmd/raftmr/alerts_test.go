package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// fetch returns a page, or nil unless the answer is 200.
func fetch(url string) []byte {
	response, err := http.Get(url)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil
	}
	return body
}

// prometheus is a real server that runs the files in docs/deploy/prometheus.
type prometheus struct {
	t   *testing.T
	url string
}

// startPrometheus changes only the files' addresses and waiting times. The
// addresses come in pairs: the one in the file, then the real one.
func startPrometheus(t *testing.T, listen string, addresses []string) prometheus {
	config := strings.NewReplacer(append(addresses, "15s", "250ms")...).Replace(string(readDeployFile(t, "prometheus/prometheus.yml")))
	rules := regexp.MustCompile(`for: \d+m`).ReplaceAllString(string(readDeployFile(t, "prometheus/alerts.yml")), "for: 1ms")
	server := exec.CommandContext(t.Context(), "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+listen, "--log.level=error")
	server.Dir, server.Stderr = ct.WriteFiles(t, map[string]string{"prometheus.yml": config, "alerts.yml": rules}), t.Output()
	ct.Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	return prometheus{t, "http://" + listen}
}

// await waits until exactly these alerts fire. A name is given once for each
// instance, and without its prefix.
func (p prometheus) await(situation string, want ...string) {
	p.t.Helper()
	var firing []string
	defer func() { p.t.Logf("%s: %q fire", situation, firing) }()
	slices.Sort(want)
	ct.Eventually(p.t, situation, func() bool {
		firing = nil
		for _, labels := range p.query(`ALERTS{alertstate="firing"}`) {
			firing = append(firing, strings.TrimPrefix(labels["alertname"], "Raftmr"))
		}
		slices.Sort(firing)
		return slices.Equal(firing, want)
	})
}

// query returns the labels of each series that an expression gives now.
func (p prometheus) query(expression string) (series []map[string]string) {
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	if body := fetch(p.url + "/api/v1/query?query=" + url.QueryEscape(expression)); body != nil {
		ct.Must(p.t, json.Unmarshal(body, &answer))
	}
	for _, result := range answer.Data.Result {
		series = append(series, result.Metric)
	}
	return series
}

func TestTheAlertsFireAsAClusterDies(t *testing.T) {
	if testing.Short() {
		t.Skip("Prometheus takes five seconds to find its targets")
	}
	t.Parallel()
	needProgram(t, "prometheus")
	c, err := cluster.New(cluster.Config{Binary: ct.Binary, Dir: t.TempDir(), Coordinators: 3})
	ct.Must(t, err)
	ct.Adopt(t, c)
	reserve := func() string {
		address, err := c.ReserveAddress()
		ct.Must(t, err)
		return address
	}
	for _, name := range []string{"w1", "w2"} {
		worker := c.NewProcess(name)
		worker.Args = []string{"worker", "--cluster", strings.Join(c.Addresses(), ","), "--data", worker.Dir}
		c.Workers = append(c.Workers, worker)
	}
	var addresses []string
	targets := []string{"host1:7101", "host2:7101", "host3:7101", "host4:7201", "host5:7201"}
	for i, daemon := range slices.Concat(c.Coordinators, c.Workers) {
		metrics := reserve()
		daemon.Args, addresses = append(daemon.Args, "--metrics", metrics), append(addresses, targets[i], metrics)
		ct.Must(t, daemon.Start())
	}
	p := startPrometheus(t, reserve(), addresses)
	ct.Eventually(t, "every daemon is scraped", func() bool { return len(p.query("raftmr_ready == 1")) == len(targets) })
	ct.Eventually(t, "both workers are counted", func() bool { return len(p.query("raftmr_workers == 2")) > 0 })
	p.await("all is well")

	c.Workers[0].Kill()
	p.await("a worker is dead", "Down", "FewerWorkers")
	c.Workers[1].Kill()
	p.await("both workers are dead", "Down", "Down", "FewerWorkers", "NoWorkers")
	for _, worker := range c.Workers {
		ct.Must(t, worker.Start())
	}
	p.await("the workers are back")

	c.Coordinators[0].Kill()
	p.await("a coordinator is dead", "Down", "VoterUnreachable", "VoterUnreachable")
	c.Coordinators[1].Kill()
	p.await("the majority is dead", "Down", "Down", "NoLeader", "NotReady", "NotReady", "NotReady", "VoterUnreachable")
	for _, daemon := range append(c.Workers, c.Coordinators[2]) {
		daemon.Kill()
	}
	p.await("everything is dead", "Down", "Down", "Down", "Down", "Down", "NoLeader")
}

func TestTheManualListsTheAlerts(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(repository, "docs/operating.md"))
	ct.Must(t, err)
	alertName := regexp.MustCompile(`Raftmr[A-Z]\w+`)
	names := func(text []byte) []string {
		return slices.Compact(slices.Sorted(slices.Values(alertName.FindAllString(string(text), -1))))
	}
	if listed, defined := names(page), names(readDeployFile(t, "prometheus/alerts.yml")); !slices.Equal(listed, defined) {
		t.Errorf("the page lists %v, and the file defines %v", listed, defined)
	}
}
