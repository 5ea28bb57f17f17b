package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/cmd/internal/corpus"
)

const manyJobs = 8

// wide sends inputs of many shapes through every interface. Run it with -bytes
// 1000000 too.
func (b *bench) wide(ctx context.Context) error {
	goRoot, err := printed(exec.CommandContext(ctx, "go", "env", "GOROOT"))
	if err != nil {
		return err
	}
	made := func(name string, line corpus.Line) dataset {
		return b.generated(name, func() corpus.Line { return line })
	}
	races := []race{
		b.counting("source code", b.sampled("source", goRoot+"/src/", ".go"), "letters"),
		b.counting("Cyrillic", b.generated("cyrillic", func() corpus.Line { return corpus.ZipfText(corpus.Cyrillic, 500_000, b.seed) }), "wordcount"),
		b.sorting("distinct keys", b.lines()),
		b.sorting("long keys", made("long", corpus.RandomLines("", 2000))),
		b.sorting("shared prefixes", made("prefixed", corpus.RandomLines("https://example.com/"+strings.Repeat("deeply/nested/", 11), 200))),
		b.sorting("sorted input", b.generated("sorted", corpus.SortedLines)),
		b.sorting("one hot key", made("hot", corpus.HotLines())),
		b.sorting("10,000 files", b.lines().sized(10_000, b.bytes)),
		b.sorting("gzip", b.lines().compressed("gzip", "-1")),
		b.sorting("zstd", b.lines().compressed("zstd", "--rm", "-q")),
		b.sorting("1,000 reducers", b.lines(), "1000"),
		atOnce(b.sorting(fmt.Sprint(manyJobs, " jobs at once"), b.lines().sized(inputFiles, b.bytes/manyJobs))),
	}
	if b.english != "" {
		races = slices.Insert(races, 0, b.counting("English", b.sampled("english", b.english, ""), "letters"))
	}
	if b.s3 != "" {
		races = append(races, b.overS3(b.sorting("S3", b.lines())))
	}
	return b.hold(ctx, races...)
}

// counting is a word count. The query and the mapper split at spaces, or for
// "letters" at all that is no ASCII letter.
func (b *bench) counting(name string, input dataset, query string) race {
	separator := map[string]string{"wordcount": " ", "letters": "[^A-Za-z]+"}[query]
	count, sum := b.program("count.awk"), b.program("sum.awk")
	mapper, reducer := "mawk -F '"+separator+"' -f count.awk", "mawk -f sum.awk"
	return race{name: name, input: input, contenders: []contender{
		b.raftmr("built-in", "wordcount"),
		b.raftmr("Go job", filepath.Join(b.root, "examples/wordcount")),
		b.raftmr("classic", filepath.Join(b.root, "examples/classic/wc.go")),
		b.raftmr("commands", "--mapper", mapper, "--reducer", reducer, "--file", count, "--file", sum),
		b.streaming("streaming", "-files", count+","+sum, "-mapper", mapper, "-reducer", reducer),
		b.duckDB(query),
	}}
}

// sorting is a sort, with the default number of reducers unless one is given.
// The commands and the classic job sort only within each part.
func (b *bench) sorting(name string, input dataset, reducers ...string) race {
	var flags []string
	if len(reducers) > 0 {
		flags = []string{"--reducers", reducers[0]}
	}
	classic := b.raftmr("classic", append(flags, b.program("classic-sort.go"))...)
	commands := b.raftmr("commands", "--mapper", "cat", "--reducer", "cat", "--reducers", append(reducers, "auto")[0])
	classic.anyOrder, commands.anyOrder = true, true
	return race{name: name, input: input, sorted: true, contenders: []contender{
		b.raftmr("built-in", append(flags, "sort")...),
		b.raftmr("Go job", append(flags, b.program("sort.go"))...),
		classic,
		commands,
		b.streaming("streaming", "-mapper", "cat", "-reducer", "cat", "-numReduceTasks", append(reducers, "16")[0]),
		b.duckDB("sort"),
	}}
}

// atOnce has each contender run many copies together. One copy's result is checked.
func atOnce(r race) race {
	for i, c := range r.contenders {
		r.contenders[i].run = func(ctx context.Context, input, output string) (usage, error) {
			others := output + "-others"
			if err := os.Mkdir(others, 0o755); err != nil {
				return usage{}, err
			}
			defer os.RemoveAll(others)
			return measure(nil, nil, func() error {
				var group errgroup.Group
				for n := range manyJobs {
					group.Go(func() error {
						place := output
						if n > 0 {
							place = filepath.Join(others, fmt.Sprint(n))
						}
						_, err := c.run(ctx, input, place)
						return err
					})
				}
				return group.Wait()
			})
		}
	}
	return r
}
