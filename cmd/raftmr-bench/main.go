// Raftmr-bench races raftmr against the peers that are installed, on the same
// machine and in one run. It makes its input from a seed, checks that all
// results agree, and prints medians, ratios and peak memory as Markdown.
//
// Run it from a clone, on Linux, with nothing else running:
//
//	go run ./cmd/raftmr-bench [flags] [SUITE[/RACE]...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// options are the command's flags.
type options struct {
	dir, binary string
	bytes       int64
	seed        uint64
	rounds      int
	budget      time.Duration
	only        string
	english, s3 string
}

// suite is a set of measurements that share a table.
type suite struct {
	name string
	run  func(*bench, context.Context) error
	// long suites run only when named.
	long bool
}

var suites = []suite{
	{name: "jobs", run: (*bench).jobs},
	{name: "small", run: (*bench).small},
	{name: "interfaces", run: (*bench).interfaces},
	{name: "faults", run: (*bench).faults},
	{name: "pipelines", run: (*bench).pipelines, long: true},
	{name: "python", run: (*bench).python, long: true},
	{name: "overheads", run: (*bench).overheads, long: true},
	{name: "growth", run: (*bench).growth, long: true},
	{name: "wide", run: (*bench).wide, long: true},
	{name: "wide-pipelines", run: (*bench).widePipelines, long: true},
}

func main() {
	var o options
	flag.StringVar(&o.dir, "dir", "", "`folder` to keep the input in between runs (default: a temporary one)")
	flag.StringVar(&o.binary, "raftmr", "", "`path` of the binary to measure (default: one built from the clone)")
	flag.Int64Var(&o.bytes, "bytes", 1e9, "`size` of each input")
	flag.Uint64Var(&o.seed, "seed", 1, "`seed` of the input")
	flag.IntVar(&o.rounds, "rounds", 5, "`number` of runs of each contender")
	flag.DurationVar(&o.budget, "budget", 20*time.Second, "stop repeating a contender once it has used this `time` in a race")
	flag.StringVar(&o.only, "only", "", "run only the contenders whose names match this `regexp`")
	flag.StringVar(&o.english, "english", "", "`file` of real English, for the wide suite")
	flag.StringVar(&o.s3, "s3", "", "empty s3://`bucket/prefix` that the wide suite may fill")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: raftmr-bench [flags] [SUITE[/RACE]...]\nsuites: jobs, small, interfaces, faults; and only when named, pipelines, python, overheads, growth, wide and wide-pipelines")
		flag.PrintDefaults()
	}
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "raftmr-bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, wanted []string) error {
	if o.rounds < 1 || o.bytes < 1e5 {
		return errors.New("-rounds must be at least 1, and -bytes at least 100000")
	}
	for _, s := range suites {
		if !s.long && flag.NArg() == 0 {
			wanted = append(wanted, s.name)
		}
	}
	b, err := newBench(ctx, o)
	if err != nil {
		return err
	}
	defer b.close()
	b.describe(ctx)
	for _, selection := range wanted {
		name, race, _ := strings.Cut(selection, "/")
		i := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if i < 0 {
			return fmt.Errorf("there is no suite %q; see -help", name)
		}
		b.onlyRace = race
		fmt.Printf("\n## %s\n\n| Race | Contender | Median | Range | Runs | Ratio | Peak memory | Largest task |\n|---|---|--:|--:|--:|--:|--:|--:|\n", name)
		if err := suites[i].run(b, ctx); err != nil {
			return err
		}
	}
	return nil
}
