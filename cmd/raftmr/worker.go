package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/raftmr/raftmr/client"
	"github.com/raftmr/raftmr/cmd/internal/monitor"
	"github.com/raftmr/raftmr/internal/builtin"
	"github.com/raftmr/raftmr/internal/certs"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/worker"
)

func (a *app) workerCommand() *cobra.Command {
	var config worker.Config
	var f daemonFlags
	command := &cobra.Command{
		Use:   "worker --cluster HOST:PORT --data DIR",
		Short: "Run tasks for a cluster",
		Long: `Run tasks for a cluster. Any one coordinator's address is enough: the worker learns the rest.

Ctrl-C or SIGTERM lets running tasks finish first; a second one stops at once.
Every flag can also come from a variable: --data from RAFTMR_DATA, and so on.`,
		Example:     `  raftmr worker --cluster 127.0.0.1:7101 --data w1`,
		Args:        cobra.NoArgs,
		Annotations: allFromEnvironment,
		RunE:        func(command *cobra.Command, _ []string) error { return a.work(command.Context(), config, f) },
	}
	flags := command.Flags()
	flags.StringVar(&config.Dir, "data", "", "`folder` for map output, spills, cached code and task logs")
	flags.IntVar(&config.Slots, "slots", 0, "`number` of tasks to run at once (default: one for each core)")
	flags.IntVar(&config.CPUs, "cpus", 0, "`number` of cores that tasks share (default: the machine's, or its container's limit)")
	flags.Var((*byteSize)(&config.MemoryBytes), "memory", "`size` of the memory that tasks share (default: nine tenths of the machine's, or of its container's limit)")
	flags.StringVar(&config.Listen, "listen", "", "`HOST:PORT` to serve map output on (default: the address that reaches the cluster, any port)")
	flags.StringVar(&config.Advertise, "advertise", "", "`HOST:PORT` at which others reach it, if not that of --listen")
	f.declare(command)
	require(command, "data")
	return command
}

func (a *app) work(ctx context.Context, config worker.Config, f daemonFlags) (err error) {
	if len(a.cluster) == 0 {
		return errNoCluster
	}
	switch {
	case config.Slots < 0:
		return usageError{errors.New("--slots must be at least 1")}
	case config.CPUs < 0 || config.CPUs > wire.MaxCPUs:
		return usageError{fmt.Errorf("--cpus must be from 1 to %d", wire.MaxCPUs)}
	case config.MemoryBytes != 0 && config.MemoryBytes < client.MinTaskMemoryBytes || config.MemoryBytes > wire.MaxMemoryBytes:
		return usageError{errors.New("--memory must be from 32MiB to 1PiB")}
	}
	config = config.Sized()
	d, err := a.prepareDaemon(f, certs.Worker, a.cluster)
	if err != nil {
		return err
	}
	if config.Builtin, err = builtin.Command(); err != nil {
		return err
	}
	config.Cluster, config.Identity, config.Logger, config.Metrics = a.cluster, d.identity, d.log, new(worker.Metrics)
	defer d.watch(monitor.Worker{Metrics: config.Metrics, Slots: config.Slots})()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	signals, drain := stopSignals(), make(chan struct{})
	go func() {
		<-signals
		close(drain)
		<-signals
		stop()
	}()
	return worker.Run(ctx, drain, config)
}
