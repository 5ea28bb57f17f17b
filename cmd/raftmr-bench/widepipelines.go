package main

import (
	"context"
	"slices"
)

// widePipelines sends tables of many shapes through pipelines in Go and Python,
// and through commands where one map and one reduce will do. Each race sums the
// field amount for each key. Run it with -bytes 1000000 too.
func (b *bench) widePipelines(ctx context.Context) error {
	goJob, pythonJob := b.program("wide/job.go"), b.program("wide/job.py")
	reading := func(name, input, job string, mapper ...string) race {
		param, sum := "job="+job, "mawk -f sum.awk"
		commands := slices.Concat(mapper, []string{"--combiner", sum, "--reducer", sum, "--file", b.program("sum.awk")})
		return race{name: name, input: b.scripted(input), contenders: []contender{
			b.raftmr("Go", goJob, "--param", param), b.raftmr("Python", pythonJob, "--param", param), b.raftmr("commands", commands...), b.duckDB(job),
		}}
	}
	script := func(job string, flags ...string) []string {
		return append(flags, "--mapper", "python3 mapper.py "+job, "--file", b.program("wide/mapper.py"))
	}
	joining := func(name, input string) race {
		return race{name: name, input: b.scripted(input), contenders: []contender{
			b.joining("Go", "keys.csv", "amounts", goJob, "--param", "job=join"),
			b.joining("Python", "keys.csv", "amounts", pythonJob, "--param", "job=join"),
			b.duckDB("join"),
		}}
	}
	return b.hold(ctx,
		reading("CSV with 200 columns", "columns", "csv", "--header", "skip", "--mapper", `mawk -F, '{ print $8 "\t" $151 }'`),
		reading("CSV that is all quotes", "quotes", "csv", script("csv", "--header", "skip")...),
		reading("JSON, deeply nested", "nested", "nested", script("nested")...),
		reading("JSON, not Latin", "scripts", "scripts", script("scripts")...),
		reading("Parquet of strings", "strings", "strings", script("strings")...),
		joining("join of two large sides", "sides"),
		joining("join, skewed", "skewed"),
		race{name: "loop of 200 tiny rounds", input: b.scripted("loop").sized(1, 0), contenders: []contender{
			b.raftmr("Go", goJob, "--param", "job=loop"), b.raftmr("Python", pythonJob, "--param", "job=loop"), b.duckDB("loop"),
		}},
	)
}
