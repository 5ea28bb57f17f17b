package client

// This file handles the cores and memory that a job's tasks need.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/raftmr/raftmr/internal/machine"
	"github.com/raftmr/raftmr/internal/wire"
)

func (s Spec) checkNeeds() error {
	switch {
	case s.TaskCPUs < 0 || s.TaskCPUs > wire.MaxCPUs:
		return fmt.Errorf("--task-cpus must be from 1 to %d", wire.MaxCPUs)
	case s.TaskMemoryBytes == 0:
	case s.TaskMemoryBytes < MinTaskMemoryBytes:
		return errors.New("--task-memory must be at least 32MiB")
	case s.MemoryBytes > s.TaskMemoryBytes:
		return errors.New("--memory is the engine's part of --task-memory, so it can't be larger; lower it, or leave it out")
	}
	for _, stage := range s.Stages {
		if stage.ReserveCPUs < 0 || stage.ReserveMemoryBytes < 0 {
			return errors.New("the cores and memory to reserve for a stage can't be negative")
		}
	}
	return nil
}

func (s Spec) engineMemoryBytes() int64 {
	return cmp.Or(s.MemoryBytes, min(DefaultMemoryBytes, s.TaskMemoryBytes/2), DefaultMemoryBytes)
}

// required is nil for a job that can run on a worker of any size.
func (s Spec) required() *wire.Needs {
	if s.TaskCPUs == 0 && s.TaskMemoryBytes == 0 {
		return nil
	}
	return &wire.Needs{Cpus: uint32(s.TaskCPUs), MemoryBytes: s.TaskMemoryBytes}
}

// needs returns what a worker sets aside for each of a stage's tasks.
func (s Spec) needs(stage string) *wire.Needs {
	own := s.Stages[stage]
	return &wire.Needs{
		Cpus:        uint32(cmp.Or(s.TaskCPUs, min(own.ReserveCPUs, wire.MaxCPUs))),
		MemoryBytes: cmp.Or(s.TaskMemoryBytes, max(own.ReserveMemoryBytes, s.engineMemoryBytes())),
	}
}

// checkFit refuses a job that is too large for every worker. A cluster that has no
// workers yet takes any job, and its leader makes this check once some have joined.
func (c *Client) checkFit(ctx context.Context, conn *connection, required *wire.Needs) error {
	if required == nil {
		return nil
	}
	if c.private() {
		size := machine.Measure()
		own := &wire.WorkerInfo{Cpus: uint32(size.CPUs), MemoryBytes: size.MemoryBytes}
		if !own.Has(required) {
			return fmt.Errorf("the job does not fit this machine, which %s", own.Shortfall(required))
		}
		return nil
	}
	workers, err := conn.Workers(ctx)
	if err != nil || len(workers) == 0 {
		return err
	}
	need := wire.Resources{MilliCPUs: 1000 * int64(required.GetCpus()), MemoryBytes: required.GetMemoryBytes()}
	nearest := slices.MinFunc(workers, func(a, b *wire.WorkerStatus) int {
		return cmp.Compare(need.ShareOf(a.GetInfo().Capacity()), need.ShareOf(b.GetInfo().Capacity()))
	}).GetInfo()
	if !nearest.Has(required) {
		return fmt.Errorf("the job fits no worker: the largest, %s, %s", nearest.GetId(), nearest.Shortfall(required))
	}
	return nil
}
