package hadoop

import (
	"cmp"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestEveryRepeatedFlagIsUsedOrNoted(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a", "b"} {
		must(t, os.WriteFile(name, []byte(`<configuration><property name="`+name+`" value="1"/></configuration>`), 0o600))
	}
	samples := map[string][2]string{
		"D": {"a=1", "b=1"}, "jobconf": {"a=1", "b=1"}, "cmdenv": {"a=1", "b=1"},
		"numReduceTasks": {"1", "2"}, "io": {"text", "keyonlytext"}, "fs": {"file:///", "local"}, "dfs": {"file:///", "local"},
		"inputformat": {classTextInput, classNLineInput}, "outputformat": {classTextOutput, "b"},
		"partitioner": {"org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner", "b"},
	}
	for flag, arity := range flagArity {
		// -inputreader is refused whatever its value.
		if arity == none || flag == "inputreader" {
			continue
		}
		values := cmp.Or(samples[flag], [2]string{"a", "b"})
		first, second := " -"+flag+" "+values[0], " -"+flag+" "+values[1]
		both := mustParse(t, "-mapper cat"+first+second)
		if slices.ContainsFunc(both.Notes, func(note string) bool { return strings.HasPrefix(note, "-"+flag+" ") }) {
			continue
		}
		for _, alone := range []string{first, second} {
			if reflect.DeepEqual(both, mustParse(t, "-mapper cat"+alone)) {
				t.Errorf("%s%s is the same job as%s, with no note", first, second, alone)
			}
		}
	}
}

func TestAnOverriddenSettingIsNoted(t *testing.T) {
	for line, want := range map[string][]string{
		"-mapper cat -mapper cat -D a=1 -D a=1 -cmdenv a=2":         nil,
		"-cmdenv A=1 -cmdenv A=2":                                   {"-cmdenv A has several values; as in Hadoop, the last one counts"},
		"-D mapred.reduce.tasks=2 -jobconf mapreduce.job.reduces=3": {"-D mapreduce.job.reduces has several values; as in Hadoop, the last one counts"},
	} {
		if got := mustParse(t, line).Notes; !slices.Equal(got, want) {
			t.Errorf("%s gives the notes %q, want %q", line, got, want)
		}
	}
}
