package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"time"
)

const (
	tinyBytes = 1_000_000
	// taskBytes is each map's input in the race of maps by reducers.
	taskBytes = 14_000
)

// overheads races the jobs whose time goes to something other than their data:
// to starting, to many tasks or files, or to a slow link. Their sizes are fixed.
func (b *bench) overheads(ctx context.Context) error {
	lines, text := b.lines().sized(inputFiles, tinyBytes), b.text().sized(inputFiles, tinyBytes)
	grid := func(n int) contender {
		c := b.inWorkerCPU(b.raftmr(fmt.Sprintf("%d by %[1]d", n), "wordcount", "--split-size", fmt.Sprint(taskBytes*3/2), "--reducers", fmt.Sprint(n)))
		c.input = new(b.text().sized(n, int64(n)*taskBytes))
		return c
	}
	err := b.hold(ctx,
		race{name: "1 MB sort", input: lines, sorted: true, contenders: []contender{
			b.duckDB("sort"), b.raftmr("built-in", "sort"), b.raftmr("unchanged Go job", b.program("sort.go")),
		}},
		race{name: "1 MB word count", input: text, contenders: []contender{
			b.duckDB("wordcount"), b.raftmr("built-in", "wordcount"), b.raftmr("unchanged Go job", b.example("wordcount")),
		}},
		race{name: "1,000 reducers", input: lines, sorted: true, contenders: []contender{
			b.shell("sort, split and sync", "sort-parts", "1000"), b.raftmr("built-in", "sort", "--reducers", "1000"),
		}},
		race{name: "maps by reducers, in the workers' CPU time", contenders: []contender{grid(100), grid(1000)}},
		race{name: "10,000 files", input: b.lines().sized(10_000, tinyBytes), contenders: []contender{
			b.shell("xargs", "each-file", "cat"),
			b.raftmr("commands", "--mapper", "cat", "--reducer", "cat"),
			b.streaming("streaming", "-mapper", "cat", "-reducer", "cat"),
		}},
	)
	if err != nil {
		return err
	}
	return b.slowShuffle(ctx)
}

// inWorkerCPU measures a contender by the CPU time of the workers' own processes.
func (b *bench) inWorkerCPU(c contender) contender {
	run := c.run
	c.run = func(ctx context.Context, input, output string) (usage, error) {
		before := cpuTime(pids(b.cluster.Workers))
		used, err := run(ctx, input, output)
		used.elapsed = cpuTime(pids(b.cluster.Workers)) - before
		return used, err
	}
	return c
}

func cpuTime(pids []int) (total time.Duration) {
	// In /proc/PID/stat these fields, counted from the end of the command's name,
	// are the user and system times in hundredths of a second.
	const userField, systemField = 11, 12
	for _, pid := range pids {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > systemField {
			for _, field := range fields[userField : systemField+1] {
				ticks, _ := strconv.Atoi(string(field))
				total += time.Duration(ticks) * 10 * time.Millisecond
			}
		}
	}
	return total
}
