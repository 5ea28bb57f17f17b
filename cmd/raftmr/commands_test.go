package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// runCommands runs a job from dir/in to dir/out.
func (at place) runCommands(t *testing.T, dir string, flags ...string) ct.Result {
	t.Helper()
	return at.runIn(t, dir, append([]string{"run", "--input", "in", "--output", "out"}, flags...)...)
}

// wantLines checks the lines of all parts in dir/out, in any order.
func wantLines(t *testing.T, dir string, want []string) {
	t.Helper()
	if got := slices.Sorted(slices.Values(outputLines(t, filepath.Join(dir, "out")))); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got %d lines, want %d; the first are %.100q", len(got), len(want), got[:min(len(got), 10)])
	}
}

func TestCommandsAndTheirData(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, at place) {
		t.Run("a 10 MB line on stdin, stdout and stderr", func(t *testing.T) {
			text := "a\n" + strings.Repeat("b", 10e6) + "\nc\n"
			dir := ct.WriteFiles(t, texts{"in": text})
			const mapper = `tee copy; cat copy >&2; echo "reporter:counter:lines,copied,$(wc -l < copy | tr -d ' ')" >&2`
			job := at.runCommands(t, dir, "--json", "--mapper", mapper, "--reducer", "cat").Expect(t, 0).Job(t)
			wantParts(t, dir, onePart(text))
			if job.Counters["lines.copied"] != 3 {
				t.Errorf("counters %v", job.Counters)
			}
		})
		t.Run("bytes that aren't UTF-8, and a CR inside a line", func(t *testing.T) {
			dir := ct.WriteFiles(t, texts{"in": "caf\xe9\r\na\rb\n"})
			at.runCommands(t, dir, "--mapper", "grep -a a", "--reducer", "cat").Expect(t, 0)
			wantParts(t, dir, onePart("a\rb\ncaf\xe9\n"))
		})
		t.Run("commands collate in byte order", func(t *testing.T) {
			dir := ct.WriteFiles(t, texts{"in": "a\né\nB\nz\n"})
			at.runCommands(t, dir, "--reducer", `sort -r | tr -d '\n'; echo " $colour $SHAPE"`, "--param", "colour=$(red)", "--env", "SHAPE=a b").Expect(t, 0)
			wantParts(t, dir, onePart("ézaB $(red) a b\n"))
		})
		t.Run("a dot ships what is in the folder", func(t *testing.T) {
			dir := ct.WriteFiles(t, texts{"in": "", "lib/a": "a\n", "other/b": "b\n"})
			at.runCommands(t, dir, "--file", ".", "--file", "other/.", "--mapper", "cat lib/a b; ls -A").Expect(t, 0)
			wantParts(t, dir, onePart("a\nb\nb\nin\nlib\nother\n"))
		})
		t.Run("stopping early is reported", func(t *testing.T) {
			dir := ct.WriteFiles(t, texts{"in": strings.Repeat("line\n", 100_000)})
			result := at.runCommands(t, dir, "--mapper", "cat", "--reducer", "cat | head -1").Expect(t, 0)
			wantParts(t, dir, onePart("line\n"))
			if !strings.Contains(result.Stdout+result.Stderr, "the reducer left some of its input unread") {
				t.Errorf("no word of unread input: %+v", result)
			}
		})
		t.Run("a slow reader is not stuck", func(t *testing.T) {
			dir := ct.WriteFiles(t, texts{"in": strings.Repeat("line\n", 30)})
			at.runCommands(t, dir, "--task-timeout", "2s", "--max-attempts", "1", "--mapper", "while read -r line; do sleep 0.1; done").Expect(t, 0)
		})
	})
}

func TestManySmallFilesTakeFewTasksAndKeepTheirNames(t *testing.T) {
	t.Parallel()
	count := 10_000
	if testing.Short() {
		count = 500
	}
	files, want := texts{}, []string(nil)
	for i := range count {
		name := fmt.Sprintf("in/%d $(x)", i)
		files[name], want = "line\n", append(want, name+"\n")
	}
	dir := ct.WriteFiles(t, files)
	job := place(ct.Command).runCommands(t, dir, "--json", "--mapper", "printenv mapreduce_map_input_file").Expect(t, 0).Job(t)
	wantLines(t, dir, want)
	if maps := job.Maps.Total; maps > 128 || maps < min(64, count/32) {
		t.Errorf("%d map tasks, want few enough to be cheap and enough for a large machine", maps)
	}
}

func TestFailedCommandsExplainThemselves(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, at place) {
		files := texts{}
		for i := range 8 {
			files[fmt.Sprint("in/file", i)] = fmt.Sprintf("line %d\n", i)
		}
		dir := ct.WriteFiles(t, files)
		const mapper = `if grep -q 5; then echo "bo"om >&2; exit 3; fi`
		result := at.runCommands(t, dir, "--split-size", "7", "--mapper", mapper).Expect(t, 1, "boom", "exit status 3", "in/file5")
		if strings.Contains(result.Stderr, "killed") {
			t.Errorf("the tasks stopped after the failure are shown:\n%s", result.Stderr)
		}
		at.runCommands(t, dir, "--mapper", "grep x").Expect(t, 1, "grep PATTERN || [ $? = 1 ]")
		at.runCommands(t, dir, "--mapper", "sleep 100", "--task-timeout", "300ms", "--max-attempts", "1").Expect(t, 1, "progress")
		if names := ct.Names(t, dir); len(names) != 1 {
			t.Errorf("the jobs left %v", names)
		}
	})
}

func TestPythonCommands(t *testing.T) {
	needPython(t)
	inBothPlaces(t, func(t *testing.T, at place) {
		t.Run("a crash inside a pipeline", func(t *testing.T) {
			dir := ct.WriteFiles(t, texts{"in": "1\n2\nthree\n", "parse.py": "import sys\nfor line in sys.stdin: print(int(line))\n"})
			at.runCommands(t, dir, "--max-attempts", "1", "--file", "parse.py", "--mapper", "python3 parse.py | awk '{print}'").Expect(t, 1, "ValueError")
			at.runCommands(t, dir, "--max-attempts", "1", "--mapper", "python3 -c 'while True: print(1)' | head -1").Expect(t, 1, "signal.SIG_DFL")
		})
		t.Run("a module that wasn't shipped", func(t *testing.T) {
			dir := ct.WriteFiles(t, texts{"in": "x\n", "job/main.py": "import util\n", "job/util.py": "print(input())\n"})
			at.runCommands(t, dir, "--max-attempts", "1", "--file", "job/main.py", "--mapper", "python3 main.py").Expect(t, 1, "No module named 'util'")
			at.runCommands(t, dir, "--file", "job", "--mapper", "python3 job/main.py").Expect(t, 0)
			wantParts(t, dir, onePart("x\n"))
		})
		t.Run("the word count example", func(t *testing.T) {
			dir, example := ct.WriteFiles(t, texts{"in": "to be or not\nto be café\n"}), examplePath(t, "python-wordcount")
			at.runCommands(t, dir, "--file", example+"/mapper.py", "--file", example+"/reducer.py",
				"--mapper", "mapper.py", "--combiner", "reducer.py", "--reducer", "reducer.py").Expect(t, 0)
			wantParts(t, dir, onePart("be\t2\ncafé\t1\nnot\t1\nor\t1\nto\t2\n"))
		})
		t.Run("the join example", func(t *testing.T) {
			dir := t.TempDir()
			job := at.runIn(t, examplePath(t, "python-join"), "run", "--json", "--mapper", "mapper.py", "--reducer", "reducer.py",
				"--file", "mapper.py", "--file", "reducer.py", "--key-fields", "2", "--partition-fields", "1", "--reducers", "2", "--header", "skip",
				"--input", "orders.csv", "--input", "customers.csv", "--output", filepath.Join(dir, "out")).Expect(t, 0).Job(t)
			wantLines(t, dir, []string{"1001\tNuts, Bolts & Co\t19.90\n", "1002\tNorth Bakery\t4.50\n", "1004\tNuts, Bolts & Co\t120.00\n", "1005\tCafé Bleu\t8.25\n"})
			if job.Counters["join.orphans"] != 1 {
				t.Errorf("counters %v", job.Counters)
			}
		})
	})
}
