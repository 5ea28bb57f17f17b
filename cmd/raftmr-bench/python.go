package main

import (
	"context"

	"github.com/raftmr/raftmr/cmd/internal/corpus"
)

// python races pipelines in Python against the same functions in PySpark, in Dask, and run by hand in a pool of processes.
func (b *bench) python(ctx context.Context) error {
	against := func(job string, input dataset) race {
		return race{name: job, input: input, contenders: []contender{
			b.raftmr("raftmr", b.program("python/job.py"), "--param", "job="+job),
			b.sparkWarmedOn("PySpark RDD, warm", "rdd-"+job, input),
			b.pythonPeer("Dask bag", "dask", "dask_jobs.py", job),
			b.pythonPeer("a pool, by hand", "multiprocessing", "pool.py", job),
		}}
	}
	documents := b.generated("documents", func() corpus.Line { return corpus.Documents(corpus.ZipfText(corpus.Latin, 500_000, b.seed)) })
	return b.hold(ctx,
		against("wordcount", b.text().sized(inputFiles, b.bytes*4/10)),
		against("events", b.scripted("events")),
		against("dedupe", documents),
	)
}
