package main

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
)

// pipelines races the example pipelines against DuckDB, which also makes their inputs, and Polars and Spark.
func (b *bench) pipelines(ctx context.Context) error {
	against := func(name, job string, input dataset, raftmr contender) race {
		return race{name: name, input: input, normalize: dropHeader, contenders: []contender{
			raftmr, b.duckDB(job), b.pythonPeer("Polars", "polars", "polars_jobs.py", job), b.sparkWarmedOn("Spark, warm", job, input),
		}}
	}
	pagerank := against("pagerank", "pagerank", b.scripted("edges"), b.raftmr("raftmr", b.example("pagerank"), "--param", "rounds=10"))
	pagerank.normalize = roundRank
	return b.hold(ctx,
		against("revenue from CSV", "revenue-csv", b.scripted("orders"), b.revenue("raftmr", "csv")),
		against("revenue from Parquet", "revenue-parquet", b.scripted("orders"), b.revenue("raftmr", "parquet")),
		against("events", "events", b.scripted("events"), b.raftmr("raftmr", b.example("events"))),
		pagerank,
	)
}

func (b *bench) example(name string) string { return filepath.Join(b.root, "examples", name) }

func (b *bench) revenue(name, format string) contender {
	return b.joining(name, "orders."+format, "customers", b.example("revenue"), "--param", "format="+format)
}

// joining reads one file of the race's folder as its input, and other.csv as the named input other.
func (b *bench) joining(name, file, other string, args ...string) contender {
	return contender{name: name, compiled: b.raftmr(name, args...).compiled, run: func(ctx context.Context, input, output string) (usage, error) {
		named := []string{"--named-input", other + "=" + filepath.Join(input, other+".csv")}
		return b.raftmr(name, slices.Concat(args, named)...).run(ctx, filepath.Join(input, file), output)
	}}
}

// dropHeader leaves out the header of the revenue, which comes once in each file.
func dropHeader(line []byte) []byte {
	if string(line) == "country,month,revenue" {
		return nil
	}
	return line
}

// roundRank keeps 16 bits of a line's rank, which is about five digits. Sums of
// floats differ in their last digits with the order of the adding.
func roundRank(line []byte) []byte {
	node, text, _ := bytes.Cut(line, []byte{' '})
	rank, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return line
	}
	const dropped = 52 - 16
	return fmt.Appendf(nil, "%s %d", node, (math.Float64bits(rank)+1<<(dropped-1))>>dropped)
}
