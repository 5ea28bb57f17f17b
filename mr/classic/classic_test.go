package classic

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/raftmr/raftmr/internal/property"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/mrtest"
)

// pairsOf reads contents as words of the form key=value.
func pairsOf(_, contents string) []KeyValue {
	var pairs []KeyValue
	for word := range strings.FieldsSeq(contents) {
		key, value, _ := strings.Cut(word, "=")
		pairs = append(pairs, KeyValue{key, value})
	}
	return pairs
}

func join(_ string, values []string) string { return strings.Join(values, ",") }

func TestOutputIsThatOfASequentialRun(t *testing.T) {
	file := rapid.StringMatching(`([a-fé]{0,2}=[12]?\r?\n){0,40}`)
	property.Check(t, func(r *rapid.T) {
		files := rapid.MapOfN(rapid.StringMatching(`[a-z]`), file, 1, 3).Draw(r, "files")
		values := map[string][]string{}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			for _, pair := range pairsOf(name, files[name]) {
				values[pair.Key] = append(values[pair.Key], pair.Value)
			}
		}
		want := map[string]string{}
		for i := range 10 {
			want[fmt.Sprint("mr-out-", i)] = ""
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			h := fnv.New32a()
			h.Write([]byte(key))
			want[fmt.Sprint("mr-out-", h.Sum32()&0x7fffffff%10)] += key + " " + join(key, values[key]) + "\n"
		}
		if got := mrtest.Run(t, Job(pairsOf, join), mrtest.Config{Files: files}).Files; !maps.Equal(got, want) {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestMapGetsEachWholeFileOnce(t *testing.T) {
	files := map[string]string{"../a b": "one\r\ntwo\xff", "empty": ""}
	kept := map[string]string{}
	keep := func(name, contents string) []KeyValue {
		kept[name] = contents
		return []KeyValue{{name, "seen"}}
	}
	got := mrtest.Run(t, Job(keep, join), mrtest.Config{Files: files, SplitBytes: 2, MapOnly: true}).Files
	if want := map[string]string{"mr-out-0": "../a b seen\n", "mr-out-1": "empty seen\n"}; !maps.Equal(got, want) || !maps.Equal(kept, files) {
		t.Errorf("Map got %q and the output is %q", kept, got)
	}
}

func TestOptionsForRecordsAreRefused(t *testing.T) {
	for _, options := range []mr.Options{{Header: taskproto.HeaderSkip}, {Delimiter: ";"}, {SkipBadRecords: 1}} {
		if _, err := mr.Check(Job(pairsOf, join), options); err == nil || !strings.Contains(err.Error(), "whole files") {
			t.Errorf("%+v: %v", options, err)
		}
	}
}
