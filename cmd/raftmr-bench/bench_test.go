package main

import (
	"os"
	"runtime"
	"strings"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestMain(m *testing.M) { ct.Main(m) }

func TestResultsAgreeOnlyIfTheirLinesDo(t *testing.T) {
	of := func(files map[string]string) fingerprint {
		f, err := fingerprintOf(ct.WriteFiles(t, files), nil)
		ct.Must(t, err)
		return *f
	}
	want := of(map[string]string{"part-0": "a\t1\n", "part-1": "b\t2\n", "_SUCCESS": "", ".crc": "x"})
	for text, agrees := range map[string][2]bool{
		"a 1\nb 2\n":         {true, true},
		"b\t2\na\t1\n":       {true, false},
		"a\t1\nb\t3\n":       {false, false},
		"a\t1\na\t1\nb\t2\n": {false, false},
	} {
		got := of(map[string]string{"part": text})
		if [2]bool{want.compare(got, false) == nil, want.compare(got, true) == nil} != agrees {
			t.Errorf("%q: want agreement %v, unsorted and sorted", text, agrees)
		}
	}
}

func TestARaceFailsWhenAContenderDiffers(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" || lacking("mawk") && os.Getenv("RAFTMR_TEST_ALL") != "1" {
		t.Skip("it needs Linux and mawk")
	}
	ctx := ct.Context(t)
	b, err := newBench(ctx, options{binary: ct.Binary, bytes: 100_000, rounds: 1})
	ct.Must(t, err)
	defer b.close()
	against := func(script string) error {
		return b.hold(ctx, race{name: "sort", input: b.lines(), sorted: true, contenders: []contender{b.raftmr("raftmr", "sort"), b.shell("GNU tools", script)}})
	}
	ct.Must(t, against("sort"))
	if err := against("wordcount"); err == nil || !strings.Contains(err.Error(), "differ") {
		t.Errorf("a word count passed for a sort: %v", err)
	}
}

func TestEveryInterfaceAgreesWithItsPeers(t *testing.T) {
	if testing.Short() || runtime.GOOS != "linux" || lacking("duckdb", "python3") && os.Getenv("RAFTMR_TEST_ALL") != "1" {
		t.Skip("it needs Linux, DuckDB and Python")
	}
	// This compiles many jobs, which a slow machine may take any time over.
	ctx := t.Context()
	b, err := newBench(ctx, options{binary: ct.Binary, bytes: 2_000_000, rounds: 1, seed: 1})
	ct.Must(t, err)
	defer b.close()
	ct.Must(t, b.pipelines(ctx))
	ct.Must(t, b.python(ctx))
	ct.Must(t, b.widePipelines(ctx))
	ct.Must(t, b.hold(ctx, b.sorting("sort", b.lines()), b.sorting("sort with three reducers", b.lines(), "3")))
}
