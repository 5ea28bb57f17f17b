package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/cluster"
)

// slots is the size of the race: raftmr gets this many one-slot workers, and
// each peer this many threads.
const slots = 2

// bench is what the suites share.
type bench struct {
	options
	onlyContenders *regexp.Regexp
	onlyRace       string
	// root is the clone, and scratch a folder that ends with the run.
	root, scratch string
	cluster       *cluster.Cluster
	client        *client.Client
	// spark is the warm session, once a race has needed it.
	spark *sparkSession
}

func newBench(ctx context.Context, o options) (_ *bench, err error) {
	b := &bench{options: o}
	if b.onlyContenders, err = regexp.Compile(o.only); err != nil {
		return nil, err
	}
	if b.root, err = printed(exec.CommandContext(ctx, "go", "list", "-f", "{{.Dir}}", "-m", "github.com/raftmr/raftmr")); err != nil {
		return nil, fmt.Errorf("run this from a clone of raftmr: %w", err)
	}
	if b.scratch, err = os.MkdirTemp("", "raftmr-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	if b.dir, err = filepath.Abs(cmp.Or(o.dir, b.scratch)); err != nil {
		return nil, err
	}
	if b.binary, err = filepath.Abs(cmp.Or(o.binary, filepath.Join(b.scratch, "raftmr"))); err != nil {
		return nil, err
	}
	if o.binary == "" {
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", b.binary, "github.com/raftmr/raftmr/cmd/raftmr")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if _, err := printed(build); err != nil {
			return nil, err
		}
	}
	if b.cluster, err = startCluster(ctx, b.binary, b.scratch, slots); err != nil {
		return nil, err
	}
	b.client, err = client.Open(b.cluster.Certs, b.cluster.Addresses()...)
	return b, err
}

func startCluster(ctx context.Context, binary, dir string, workers int) (*cluster.Cluster, error) {
	c, err := cluster.Start(ctx, cluster.Config{Binary: binary, Dir: dir, Coordinators: 3})
	if err != nil {
		return nil, err
	}
	for range workers {
		if _, err = c.AddWorker(1); err != nil {
			break
		}
	}
	if err == nil {
		err = c.AwaitHealthy(ctx)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (b *bench) close() {
	b.spark.close()
	if b.client != nil {
		b.client.Close()
	}
	if b.cluster != nil {
		b.cluster.Close()
	}
	_ = os.RemoveAll(b.scratch)
}

// program is the path of one of the peers' and jobs' sources.
func (b *bench) program(name string) string {
	return filepath.Join(b.root, "cmd/raftmr-bench/programs", name)
}

// describe prints what a reader needs to judge the figures.
func (b *bench) describe(ctx context.Context) {
	cpu, _ := os.ReadFile("/proc/cpuinfo")
	fmt.Printf("- %d cores of %s, %s\n", runtime.NumCPU(), bytes.TrimPrefix(regexp.MustCompile(`model name.*`).Find(cpu), []byte("model name\t: ")), runtime.Version())
	for _, args := range [][]string{{"duckdb", "--version"}, {"sort", "--version"}, {"grep", "--version"}, {"mawk", "-W", "version"}, {"python3", "--version"},
		{"java", "--version"}, {"python3", "-c", "import pyspark; print('Spark', pyspark.__version__)"},
		{"python3", "-c", "import polars; print('Polars', polars.__version__)"}, {"python3", "-c", "import dask; print('Dask', dask.__version__)"}} {
		if version, err := printed(exec.CommandContext(ctx, args[0], args[1:]...)); err == nil {
			fmt.Printf("- %s: %s\n", args[0], strings.SplitN(version, "\n", 2)[0])
		}
	}
	fmt.Println("- Ratio is a contender's median over that of the first in its race.")
}

// printed runs a command and returns its stdout.
func printed(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}
