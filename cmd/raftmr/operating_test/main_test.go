// Package operating_test does what docs/operating.md tells an operator to do,
// with real processes, and checks what that page promises.
package operating_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/blob/s3test"
	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// builtVariable hands the binary to a test that runs again in namespaces.
const builtVariable = "OPERATING_TEST_BINARY"

func TestMain(m *testing.M) {
	defer s3test.Stop()
	if ct.Binary = os.Getenv(builtVariable); ct.Binary != "" {
		m.Run()
		return
	}
	ct.Main(m)
}

// lacking skips a test that this machine can't run, except where all must run.
func lacking(t *testing.T, err error) {
	t.Helper()
	if os.Getenv("RAFTMR_TEST_ALL") == "1" {
		t.Fatal(err)
	}
	t.Skip(err)
}

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			lacking(t, err)
		}
	}
}

func raftmr(t *testing.T, c *cluster.Cluster, args ...string) ct.Result {
	t.Helper()
	return ct.Run(t, c.Command(ct.Context(t), args...))
}

func clientOf(t *testing.T, c *cluster.Cluster) *client.Client {
	api, err := client.Open(c.Certs, c.Addresses()...)
	ct.Must(t, err)
	t.Cleanup(api.Close)
	return api
}

// prepare returns a cluster of which nothing has started.
func prepare(t *testing.T, coordinators int) *cluster.Cluster {
	c, err := cluster.New(cluster.Config{Binary: ct.Binary, Dir: t.TempDir(), Coordinators: coordinators})
	ct.Must(t, err)
	ct.Adopt(t, c)
	return c
}

func reserve(t *testing.T, c *cluster.Cluster) string {
	address, err := c.ReserveAddress()
	ct.Must(t, err)
	return address
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	ct.Must(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	ct.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	ct.Must(t, os.WriteFile(path, []byte(content), 0o600))
}

// get asks a monitoring port. The status is 0 if nothing answers.
func get(address, path string) (status int, body string) {
	response, err := http.Get("http://" + address + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(content)
}

func awaitAnswer(t *testing.T, address, path string, status int, phrase string) {
	t.Helper()
	ct.Eventually(t, fmt.Sprintf("%s answers %d %s", path, status, phrase), func() bool {
		got, body := get(address, path)
		return got == status && strings.Contains(body, phrase)
	})
}

// awaitExit waits for a process that ends unasked.
func awaitExit(t *testing.T, p *cluster.Process, phrase string) {
	t.Helper()
	ct.Eventually(t, p.Name+" exits", func() bool { return !p.Running() })
	if err := p.Stop(); err == nil || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("want a failure with %q, got %v", phrase, err)
	}
}

// keepBusy runs jobs one after another until stop, and fails the test if one
// fails or gives the wrong output. Stop waits for a job begun after its call.
func keepBusy(t *testing.T, command func(context.Context, ...string) *exec.Cmd) (stop func()) {
	input := ct.WriteFiles(t, map[string]string{"a": "x\ny\n", "b": "y\nz\n", "c": "z\nz\n"})
	outputs := t.TempDir()
	var stopping atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for i, last := 0, false; !last; i++ {
			last = stopping.Load()
			output := filepath.Join(outputs, fmt.Sprint(i))
			said, err := command(t.Context(), "run", "--input", input, "--output", output, "--split-size", "4", "--max-attempts", "1",
				"--mapper", "sleep 0.1; cat", "--reducer", "sleep 0.1; uniq -c | tr -d ' \\t'").CombinedOutput()
			if got, _ := os.ReadFile(filepath.Join(output, "part-00000")); err != nil || strings.Join(strings.Fields(string(got)), " ") != "1x 2y 3z" {
				t.Errorf("job %d wrote %q: %v\n%s", i, got, err, said)
				return
			}
		}
	})
	t.Cleanup(running.Wait)
	return func() {
		stopping.Store(true)
		running.Wait()
	}
}
