package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestClassicExamplesMatchASequentialRun(t *testing.T) {
	books := ct.ReadFiles(t, zipfInput(t, 4, 200<<10))
	files, counts, places := texts{}, map[string]int{}, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(books)) {
		files["in/"+name] = books[name]
		for word := range strings.FieldsFuncSeq(books[name], func(r rune) bool { return !unicode.IsLetter(r) }) {
			counts[word]++
			places[word] = slices.Compact(append(places[word], "in/"+name))
		}
	}
	want := map[string][]string{}
	for word, count := range counts {
		want["wc.go"] = append(want["wc.go"], fmt.Sprintln(word, count))
		want["indexer.go"] = append(want["indexer.go"], fmt.Sprintln(word, len(places[word]), strings.Join(places[word], ",")))
	}
	inBothPlaces(t, func(t *testing.T, at place) {
		for job, lines := range want {
			dir := ct.WriteFiles(t, files)
			at.runCommands(t, dir, examplePath(t, "classic/"+job)).Expect(t, 0)
			wantLines(t, dir, lines)
		}
	})
}

func TestClassicBehaviours(t *testing.T) {
	t.Parallel()
	source, err := os.ReadFile("testdata/classic.go")
	ct.Must(t, err)
	want := texts{}
	for i := range 10 {
		want[fmt.Sprint("mr-out-", i)] = ""
	}
	want["mr-out-1"] = "one in/a\n"
	want["mr-out-5"] = "three in/b,in/c\ntwo in/a,in/b,in/c\n"

	for behaviour, flags := range map[string][]string{
		"meet in map":    {"--no-backups"},
		"meet in reduce": {"--no-backups"},
		"slow maps":      nil,
		"slow reduce":    nil,
		"crash":          {"--max-attempts", "0", "--task-timeout", "1s"},
	} {
		test := func(t *testing.T, at place) {
			dir := ct.WriteFiles(t, texts{"job.go": string(source), "in/a": "one two\n", "in/b": "two three\n", "in/c": "three two\n"})
			evidence := t.TempDir()
			at.runCommands(t, dir, append([]string{"job.go", "--slots", "2", "--env", "BEHAVIOUR=" + behaviour, "--env", "EVIDENCE=" + evidence}, flags...)...).Expect(t, 0)
			// The output is whole as soon as the client returns.
			wantParts(t, dir, want)
			mapCalls, _ := filepath.Glob(filepath.Join(evidence, "map-*"))
			if once := len(mapCalls) == 3; once == (behaviour == "crash") {
				t.Errorf("Map was called %d times on 3 files", len(mapCalls))
			}
		}
		t.Run(behaviour, func(t *testing.T) {
			if behaviour == "slow maps" && testing.Short() {
				t.Skip("its maps sleep for 5 s")
			}
			inBothPlaces(t, test)
		})
	}
}
