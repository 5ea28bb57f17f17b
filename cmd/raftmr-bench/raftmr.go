package main

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/raftmr/raftmr/internal/cluster"
)

// raftmr is `raftmr run` on the cluster, from the client's start to its exit.
func (b *bench) raftmr(name string, args ...string) contender {
	c := raftmrOn(b.cluster, name, args...)
	c.compiled = slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasPrefix(arg, b.root) && !strings.HasSuffix(arg, ".py")
	}) && !slices.Contains(args, "--mapper")
	return c
}

func raftmrOn(c *cluster.Cluster, name string, args ...string) contender {
	return contender{name: name, run: func(ctx context.Context, input, output string) (usage, error) {
		return onCluster(c, c.Command(ctx, runArguments(args, input, output)...))
	}}
}

func runArguments(args []string, input, output string) []string {
	return slices.Concat([]string{"run", "--input", input, "--output", output}, args)
}

func (b *bench) streaming(name string, args ...string) contender {
	return contender{name: name, anyOrder: true, run: func(ctx context.Context, input, output string) (usage, error) {
		return onCluster(b.cluster, b.cluster.Command(ctx, slices.Concat([]string{"streaming"}, args, []string{"-input", input, "-output", output})...))
	}}
}

func (b *bench) embedded(name string, args ...string) contender {
	return contender{name: name, run: func(ctx context.Context, input, output string) (usage, error) {
		return alone(b.cluster.Command(ctx, runArguments(args, input, output)...), "RAFTMR_CLUSTER=")
	}}
}

func pids(processes []*cluster.Process) (list []int) {
	for _, p := range processes {
		list = append(list, p.PID())
	}
	return list
}

// onCluster measures a client together with its cluster.
func onCluster(c *cluster.Cluster, client *exec.Cmd) (usage, error) {
	return measure(pids(c.Workers), pids(c.Coordinators), func() error {
		_, err := printed(client)
		return err
	})
}

// alone measures a command that does all its work itself.
func alone(cmd *exec.Cmd, env ...string) (usage, error) {
	var stderr strings.Builder
	cmd.Stderr, cmd.Env = &stderr, append(cmd.Environ(), env...)
	started := time.Now()
	if err := cmd.Start(); err != nil {
		return usage{}, err
	}
	used, err := measure(nil, []int{cmd.Process.Pid}, cmd.Wait)
	if used.elapsed = time.Since(started); err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return used, err
}
