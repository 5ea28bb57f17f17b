package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/raftmr/raftmr/internal/cluster"
)

const growthFactor = 10

// growth compares one core, and ten times the input, with the usual race. The
// usual cluster on one core shows what a core adds. A lone worker there is a
// harder rival, since its shuffle crosses no network.
func (b *bench) growth(ctx context.Context) error {
	same, err := b.startOnOneCore(ctx, slots)
	if err != nil {
		return err
	}
	defer same.Close()
	lone, err := b.startOnOneCore(ctx, 1)
	if err != nil {
		return err
	}
	defer lone.Close()
	// These are separate races, as a large run leaves the machine slow for the next.
	cores := func(job string, input dataset) race {
		return race{name: "cores, " + job, input: input, sorted: job == "sort", contenders: []contender{
			b.raftmr("raftmr", job), raftmrOn(same, "raftmr, one core", job), raftmrOn(lone, "raftmr, one core and one worker", job),
		}}
	}
	size := func(job string, input dataset, usual contender) race {
		large := usual
		large.name, large.input = fmt.Sprintf("raftmr, %d× the input", growthFactor), new(input.sized(inputFiles, growthFactor*b.bytes))
		return race{name: "size, " + job, input: input, contenders: []contender{usual, large}}
	}
	return b.hold(ctx, cores("wordcount", b.text()), cores("sort", b.lines()),
		size("wordcount", b.text(), b.raftmr("raftmr", "wordcount")), size("sort", b.lines(), b.raftmr("raftmr", "sort")),
		size("revenue", b.scripted("orders"), b.revenue("raftmr", "csv")))
}

// startOnOneCore binds every process of a cluster, and its clients, to one core.
func (b *bench) startOnOneCore(ctx context.Context, workers int) (*cluster.Cluster, error) {
	if _, err := exec.LookPath("taskset"); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(b.scratch, "one-core-")
	if err != nil {
		return nil, err
	}
	pinned := filepath.Join(dir, "raftmr")
	if err := os.WriteFile(pinned, fmt.Appendf(nil, "#!/bin/sh\nexec taskset -c 0 %s \"$@\"\n", shellQuote(b.binary)), 0o755); err != nil {
		return nil, err
	}
	return startCluster(ctx, pinned, dir, workers)
}
