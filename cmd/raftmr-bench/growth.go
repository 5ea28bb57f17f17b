package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const growthFactor = 10

// growth compares ten times the input, and one core, with the usual race.
func (b *bench) growth(ctx context.Context) error {
	// Every process of this cluster, and its client, is bound to one core.
	pinned := filepath.Join(b.scratch, "one-core", "raftmr")
	if err := os.MkdirAll(filepath.Dir(pinned), 0o755); err != nil {
		return err
	}
	if _, err := exec.LookPath("taskset"); err != nil {
		return err
	}
	if err := os.WriteFile(pinned, fmt.Appendf(nil, "#!/bin/sh\nexec taskset -c 0 %s \"$@\"\n", shellQuote(b.binary)), 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(filepath.Dir(pinned))
	single, err := startCluster(ctx, pinned, filepath.Dir(pinned), 1)
	if err != nil {
		return err
	}
	defer single.Close()
	against := func(job string, input dataset) race {
		oneCore := contender{name: "raftmr, one core", run: func(ctx context.Context, input, output string) (usage, error) {
			return onCluster(single, single.Command(ctx, runArguments([]string{job}, input, output)...))
		}}
		large := b.raftmr(fmt.Sprintf("raftmr, %d× the input", growthFactor), job)
		large.input = new(input.sized(inputFiles, growthFactor*b.bytes))
		return race{name: job, input: input, sorted: job == "sort", contenders: []contender{b.raftmr("raftmr", job), oneCore, large}}
	}
	return b.hold(ctx, against("wordcount", b.text()), against("sort", b.lines()))
}
