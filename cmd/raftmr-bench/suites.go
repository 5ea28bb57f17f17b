package main

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"strings"

	"github.com/raftmr/raftmr/cmd/internal/corpus"
)

// emptyTasks is the size of the scheduling race.
const emptyTasks = 10_000

// jobs races the headline jobs against every peer.
func (b *bench) jobs(ctx context.Context) error {
	against := func(job string, input dataset, args ...string) race {
		return race{name: job, input: input, sorted: job == "sort", contenders: []contender{
			b.raftmr("raftmr", args...), b.duckDB(job), b.shell("GNU tools", job), b.warmSpark(job), b.hadoop(job),
		}}
	}
	return b.hold(ctx,
		against("wordcount", b.text(), "wordcount"),
		against("index", b.text(), "index"),
		against("sort", b.lines(), "sort"),
		against("bytes-per-client", b.accessLog(), filepath.Join(b.root, "examples/bytes-per-client")),
		against("grep", b.accessLog(), "grep", "--param", "pattern="+corpus.RareLiteral),
	)
}

// small measures the fixed costs of a job and of a task.
func (b *bench) small(ctx context.Context) error {
	files := b.text().sized(inputFiles, 800_000)
	blank := b.generated("blank", func() corpus.Line { return func(dst []byte, _ *rand.Rand) []byte { return append(dst, '\n') } }).sized(1, emptyTasks)
	return b.hold(ctx,
		race{name: "small job", input: files, contenders: []contender{b.raftmr("raftmr", "wordcount"), b.warmSpark("wordcount"), b.duckDB("wordcount")}},
		race{name: "small job from cold", input: files, contenders: []contender{b.embedded("raftmr, embedded", "wordcount"), b.coldSpark("wordcount")}},
		race{name: "empty tasks", input: blank, contenders: []contender{b.raftmr("raftmr", "wordcount", "--split-size", "1"), b.warmSpark("empty")}},
	)
}

// interfaces races jobs written as commands or as classic Go against running
// the same code without raftmr. Those are slow, so the inputs are smaller.
func (b *bench) interfaces(ctx context.Context) error {
	input := b.text().sized(inputFiles, b.bytes/10)
	commands := func(name, mapper, reducer string) race {
		return race{name: name, input: input, contenders: []contender{
			b.raftmr("raftmr", "--mapper", mapper, "--reducer", reducer),
			b.raftmr("raftmr --reducers auto", "--mapper", mapper, "--reducer", reducer, "--reducers", "auto"),
			b.shell("pipeline", "pipeline", mapper, reducer),
		}}
	}
	python := func(script string) string {
		return "python3 " + shellQuote(filepath.Join(b.root, "examples/python-wordcount", script))
	}
	classic := filepath.Join(b.root, "examples/classic/wc.go")
	return b.hold(ctx,
		commands("mawk", `mawk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'`, "mawk -f "+shellQuote(b.program("sum.awk"))),
		commands("Python", python("mapper.py"), python("reducer.py")),
		race{name: "classic", input: input, contenders: []contender{b.raftmr("raftmr", classic), b.sequential(classic)}},
	)
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
