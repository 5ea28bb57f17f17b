package command

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/raftmr/raftmr/internal/engine/memory"
	"github.com/raftmr/raftmr/internal/property"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/jobs/command/streaming"
	"github.com/raftmr/raftmr/mr/mrtest"
)

type commands = taskproto.Command

// try runs commands on one file, "in".
func try(t *testing.T, c commands, input string, config mrtest.Config) (mrtest.Result, error) {
	t.Helper()
	config.Files, config.Options.Command = map[string]string{"in": input}, &c
	return mrtest.Try(t, Job(t.TempDir()), config)
}

func mustRun(t *testing.T, c commands, input string, config mrtest.Config) mrtest.Result {
	t.Helper()
	result, err := try(t, c, input, config)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func expectText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %.300q, want %.300q", got, want)
	}
}

func TestLinesComeOutAsTheyWentInSortedByKey(t *testing.T) {
	const input = "b\t2\nb\t1\t\ntabless \xff\nempty\t\n\n\tno key\nb\nlast"
	const sorted = "\n\tno key\nb\t2\nb\t1\t\nb\nempty\t\nlast\ntabless \xff\n"
	for _, c := range []commands{{}, {Mapper: "cat"}, {Reducer: "cat"}, {Mapper: "cat", Combiner: "cat", Reducer: "cat | cat"}} {
		expectText(t, mustRun(t, c, input, mrtest.Config{}).Text(), sorted)
	}
	expectText(t, mustRun(t, commands{Mapper: "cat"}, input, mrtest.Config{MapOnly: true}).Text(), input+"\n")
}

func numberedLines(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "%07d\n", i*7919%n)
	}
	return text.String()
}

func TestWithNoReducerThePartsAreInOrder(t *testing.T) {
	result := mustRun(t, commands{Mapper: "cat"}, numberedLines(5000), mrtest.Config{Reducers: 3})
	if lines := strings.Fields(result.Text()); len(lines) != 5000 || !slices.IsSorted(lines) || result.Files["part-00002"] == "" {
		t.Errorf("%d lines, sorted: %t", len(lines), slices.IsSorted(lines))
	}
}

func TestKeyAndPartitionFieldsGiveASecondarySort(t *testing.T) {
	var input strings.Builder
	for i := range 60 {
		fmt.Fprintf(&input, "user%d\t%d\tpage\n", i%20, 3-i/20)
	}
	c := commands{Reducer: `awk '{ seen[$1] = seen[$1] $2 } END { for (user in seen) print seen[user] }'`}
	config := mrtest.Config{Reducers: 4, Options: mr.Options{KeyFields: 2, PartitionFields: 1}}
	expectText(t, mustRun(t, c, input.String(), config).Text(), strings.Repeat("123\n", 20))

	config.Options.PartitionFields = 3
	if _, err := try(t, c, "", config); err == nil || !strings.Contains(err.Error(), "--key-fields") {
		t.Errorf("error %v", err)
	}
}

func TestOutputDoesNotDependOnSplitsOrMemory(t *testing.T) {
	const sum = `awk -F'\t' '$1 "" != key { if (NR > 1) print key "\t" n; key = $1; n = 0 } { n += $2 } END { if (NR) print key "\t" n }'`
	c := commands{Mapper: `awk '{ print substr($1, 5) "\t1" }'`, Combiner: sum, Reducer: sum}
	var want strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&want, "%03d\t40\n", i)
	}
	for _, config := range []mrtest.Config{{}, {SplitBytes: 70_001}, {Options: mr.Options{MemoryBytes: 256 << 10}}} {
		expectText(t, mustRun(t, c, numberedLines(40_000), config).Text(), want.String())
	}
}

func TestWhatFailsAnAttempt(t *testing.T) {
	for mapper, want := range map[string]string{
		"yes | head -1":                        "",
		"yes | head -1; true":                  "",
		"(yes | head -1) | cat":                "",
		"{ yes | cat | head -1; } | head -1":   "",
		"grep absent || true":                  "",
		"grep absent | cat || true":            "",
		"{ grep absent || [ $? = 1 ]; } | cat": "",
		"false; cat # a comment":               "",
		"exit 3":                               "exit status 3",
		"(exit 3) | cat":                       "exit status 3",
		"(exit 3) | cat; echo goes on":         "exit status 3",
		"(exit 3) | yes | head -1":             "exit status 3",
		"((exit 3); exit 3) | cat && true":     "exit status 3",
		"{ (exit 3) | cat; true; } | cat":      "exit status 3",
		"sh -c 'kill -9 $$' | cat":             "exit status 137",
		"yes | head -1 && echo skipped":        "&& or set -e",
		"set -e; yes | head -1; echo skipped":  "&& or set -e",
		"grep absent":                          "grep PATTERN || [ $? = 1 ]",
		"cat not-shipped":                      "--file",
		"no-such-program":                      "--file",
		"head -c 67108865 /dev/zero":           "longer than the limit of 64 MiB",
	} {
		_, err := try(t, commands{Mapper: mapper}, "a\n", mrtest.Config{})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", mapper, err, want)
		}
	}
}

func TestUnreadInputIsNoted(t *testing.T) {
	for _, c := range []struct {
		commands
		lines int
		note  string
	}{
		{commands{Mapper: "true"}, 1, "the mapper left some of its input unread"},
		{commands{Mapper: "head -1"}, 400_000, "the mapper left some of its input unread"},
		{commands{Reducer: "head -1"}, 400_000, "the reducer left some of its input unread"},
		{commands{Mapper: "sort | head -1"}, 400_000, ""},
		{commands{Mapper: "true", Reducer: "true"}, 0, ""},
	} {
		expectText(t, strings.Join(mustRun(t, c.commands, numberedLines(c.lines), mrtest.Config{}).Notes, "\n"), c.note)
	}
}

func TestCounters(t *testing.T) {
	const mapper = `printf 'reporter:counter:%s\n' a,b,2 'a,b,-5 ' a,b a,b,c,1 a,b,1.5 >&2; printf 'reporter:status:ok\nreporter:counter:last,line,1' >&2`
	got := mustRun(t, commands{Mapper: mapper}, "", mrtest.Config{}).Counters
	if want := map[string]int64{"a.b": -3, "last.line": 1}; !maps.Equal(got, want) {
		t.Errorf("counters %v, want %v", got, want)
	}
}

func TestNamesAndParametersStayText(t *testing.T) {
	const name, value = "it's $(exit 9); a file", "`exit 9` \"$HOME\" *"
	config := mrtest.Config{Files: map[string]string{name: "x\n"}, Options: mr.Options{
		Params:  map[string]string{"my.param": value},
		Command: &commands{Mapper: `echo "$mapreduce_map_input_file|$map_input_file|$my_param|$mapreduce_task_ismap"`, Reducer: `cat; echo "${mapred_task_id#*_*_*_}"`},
	}}
	expectText(t, mrtest.Run(t, Job(t.TempDir()), config).Text(), name+"|"+name+"|"+value+"|true\nr_000000_0\n")
}

func TestEachTaskHasAFreshFolderOfTheShippedFiles(t *testing.T) {
	shipped := t.TempDir()
	if err := os.WriteFile(filepath.Join(shipped, "no-shebang"), []byte("ls -A . $TMPDIR | grep -v /; touch litter $TMPDIR/litter\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, mapper := range []string{"no-shebang", "./no-shebang", "no-shebang | cat"} {
		config := mrtest.Config{Files: map[string]string{"a": "", "b": ""}, MapOnly: true, Options: mr.Options{Command: &commands{Mapper: mapper}}}
		expectText(t, mrtest.Run(t, Job(shipped), config).Text(), strings.Repeat(".:\nno-shebang\n\n", 2))
	}
}

func TestAScriptThatMissesItsInterpreterSaysWhy(t *testing.T) {
	for script, want := range map[string]string{
		"#!/usr/bin/env sh\r\ncat\r\n":   "CRLF line ends",
		"#!/bin/sh\r\ncat\r\n":           "CRLF line ends",
		"\ufeff#!/usr/bin/env x\nf(1)\n": "byte-order mark",
		"print(1)\n":                     "no #! line",
		"#!/opt/absent/python -u\n":      "needs the interpreter /opt/absent/python",
		"#!/usr/bin/env -S python9 -u\n": "needs the interpreter python9",
	} {
		shipped := t.TempDir()
		if err := os.WriteFile(filepath.Join(shipped, "m.py"), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		for _, c := range []commands{
			{Mapper: "m.py"}, {Mapper: "cat | X=1 ./m.py 'a b'"},
			{Mapper: "m.py", Hadoop: &streaming.Settings{}}, {Mapper: "sh -c 'cat | ./m.py'", Hadoop: &streaming.Settings{}},
		} {
			config := mrtest.Config{Files: map[string]string{"a": ""}, Options: mr.Options{Command: &c}}
			if _, err := mrtest.Try(t, Job(shipped), config); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q in %s: error %v, want %q", script, c.Mapper, err, want)
			}
		}
	}
}

func TestSideFilesJoinTheOutput(t *testing.T) {
	const write = `cd "$mapreduce_task_output_dir"; mkdir sub; cat > sub/side`
	expectText(t, mustRun(t, commands{Reducer: write}, "x\n", mrtest.Config{}).Files["sub/side"], "x\n")
	expectText(t, mustRun(t, commands{Mapper: write}, "x\n", mrtest.Config{MapOnly: true}).Files["sub/side"], "x\n")
	if _, err := try(t, commands{Mapper: write}, "x\n", mrtest.Config{}); err == nil || !strings.Contains(err.Error(), "sub/side") {
		t.Errorf("a side file that can't be kept: error %v", err)
	}
}

func TestHadoopSplitsWords(t *testing.T) {
	got := splitWords(`a"b c"  '' 'd "e' f\ g|h "open end`)
	if want := []string{"a", "b c", `d "e`, `f\`, "g|h", "open end"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLineEndsDoNotDependOnReads(t *testing.T) {
	arena := memory.NewArena(1 << 20)
	defer arena.Close()
	property.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[a\r\n]{0,12}`).Draw(t, "text")
		want := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
		if strings.HasSuffix(want, "a") {
			want += "\n"
		}
		for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			var got strings.Builder
			err := (&blockReader{loneCR: true, buffer: (*mr.Buffer)(arena.NewBuffer(func() {}))}).each(r, func(block []byte) error {
				_, err := got.Write(block)
				return err
			})
			if err != nil || got.String() != want {
				t.Fatalf("got %q and error %v, want %q", got.String(), err, want)
			}
		}
	})
}

func TestOnlyUntouchedFoldersServeTheNextTask(t *testing.T) {
	shipped := t.TempDir()
	if err := os.WriteFile(filepath.Join(shipped, "shipped"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for change, reused := range map[string]bool{
		"true": true, "touch x": false, "touch $TMPDIR/x": false, "touch ../x": false, "ln -sf x shipped": false, "chmod 755 .": false, "rmdir $TMPDIR": false,
	} {
		config := mrtest.Config{Files: map[string]string{"a": "", "b": ""}, MapOnly: true, Options: mr.Options{Command: &commands{Mapper: "pwd; " + change}}}
		if dirs := strings.Fields(mrtest.Run(t, Job(shipped), config).Text()); (dirs[0] == dirs[1]) != reused {
			t.Errorf("after %q the tasks worked in %q", change, dirs)
		}
	}
}
