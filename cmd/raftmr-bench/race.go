package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/raftmr/raftmr/cmd/internal/words"
)

// race has contenders work out the same result from the same input.
type race struct {
	name  string
	input dataset
	// sorted makes the order of the lines part of the result.
	sorted bool
	// normalize, if set, rewrites each line of a result before it is compared. It returns nil to drop the line.
	normalize  func(line []byte) []byte
	contenders []contender
}

// contender is one way to a race's result.
type contender struct {
	name string
	// missing marks one whose programs are not installed.
	missing bool
	// input, if set, replaces the race's. The result is then not compared.
	input *dataset
	// compiled marks a job that raftmr has to build.
	compiled bool
	// before runs ahead of each round, untimed.
	before func(ctx context.Context, input string) error
	// run writes the result into the new folder output.
	run func(ctx context.Context, input, output string) (usage, error)
	// anyOrder exempts a contender that sorts only within each part.
	anyOrder bool
}

// usage is what one run took.
type usage struct {
	elapsed time.Duration
	memory
}

// hold runs the races. Rounds alternate between contenders, so that a change in
// the machine's mood falls on all alike.
func (b *bench) hold(ctx context.Context, races ...race) error {
	for _, r := range races {
		if !strings.HasPrefix(r.name, b.onlyRace) {
			continue
		}
		r.contenders = slices.DeleteFunc(r.contenders, func(c contender) bool { return c.missing || !b.onlyContenders.MatchString(c.name) })
		usages, spent := make([][]usage, len(r.contenders)), make([]time.Duration, len(r.contenders))
		var agreed *fingerprint
		for round := range b.rounds {
			for i, c := range r.contenders {
				if spent[i] > b.budget {
					continue
				}
				used, result, err := b.once(ctx, r, c, round == 0)
				if err == nil && result != nil && c.input == nil {
					if agreed == nil {
						agreed = result
					}
					err = agreed.compare(*result, r.sorted && !c.anyOrder)
				}
				if err != nil {
					return fmt.Errorf("%s, %s: %w", r.name, c.name, err)
				}
				usages[i], spent[i] = append(usages[i], used), spent[i]+used.elapsed
			}
		}
		for i, c := range r.contenders {
			printRow(r.name, c.name, usages[i], median(usages[0]))
		}
	}
	return nil
}

func (b *bench) once(ctx context.Context, r race, c contender, first bool) (used usage, result *fingerprint, err error) {
	if c.input != nil {
		r.input = *c.input
	}
	input, err := b.prepare(ctx, r.input)
	if err == nil && c.before != nil {
		err = c.before(ctx, input)
	}
	if err != nil {
		return used, nil, err
	}
	output := filepath.Join(b.scratch, "output")
	defer os.RemoveAll(output)
	// A job's first run is not timed, so that no round pays for the compiler.
	if c.compiled && first {
		if _, err := c.run(ctx, input, output); err != nil {
			return used, nil, err
		}
		if err := os.RemoveAll(output); err != nil {
			return used, nil, err
		}
	}
	// No contender pays for writing out what the last one left in the page cache.
	syscall.Sync()
	if used, err = c.run(ctx, input, output); err != nil || !first {
		return used, nil, err
	}
	result, err = fingerprintOf(output, r.normalize)
	return used, result, err
}

func median(usages []usage) time.Duration {
	slices.SortFunc(usages, func(a, b usage) int { return int(a.elapsed - b.elapsed) })
	return (usages[(len(usages)-1)/2].elapsed + usages[len(usages)/2].elapsed) / 2
}

func printRow(race, contender string, usages []usage, base time.Duration) {
	middle := median(usages)
	var peak memory
	for _, used := range usages {
		peak = peak.max(used.memory)
	}
	size := func(bytes int64) string {
		if bytes == 0 {
			return ""
		}
		return words.Bytes(bytes)
	}
	fmt.Printf("| %s | %s | %.3f s | %.3f–%.3f | %d | %.2f | %s | %s |\n", race, contender, middle.Seconds(),
		usages[0].elapsed.Seconds(), usages[len(usages)-1].elapsed.Seconds(), len(usages), middle.Seconds()/base.Seconds(), size(peak.totalBytes), size(peak.taskBytes))
}
