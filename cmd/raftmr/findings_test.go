package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/cmd/internal/diagnose"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// findingsOf runs a job, and returns those of its findings that are about its data.
// Any task may be slow on a busy machine, so the rest are left out unless wanted.
func findingsOf(t *testing.T, status int, wanted diagnose.Kind, args ...string) (text string) {
	var job struct{ Findings []diagnose.Finding }
	result := ct.Run(t, ct.Command(t, append([]string{"run", "--json", "--output", newOutput(t)}, args...)...)).Expect(t, status)
	ct.Must(t, json.Unmarshal([]byte(result.Stdout), &job))
	for _, finding := range job.Findings {
		if finding.Kind != diagnose.SlowTask || wanted == diagnose.SlowTask {
			text += fmt.Sprintln(finding.Kind, finding.Problem, finding.Advice)
		}
	}
	return text
}

func TestSkewIsFoundWhateverTheReducerDoes(t *testing.T) {
	t.Parallel()
	var groups strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&groups, "hot\t%d\t%s\ncold%[1]d\t1\tx\n", i, strings.Repeat("v", 1000))
	}
	input := ct.WriteFiles(t, map[string]string{"a": groups.String()})
	grouped := []string{"--mapper", "cat", "--key-fields", "2", "--partition-fields", "1", "--reducer"}
	for name, test := range map[string]struct {
		args         []string
		status       int
		want, absent string
	}{
		"a hot group":                  {append(grouped, "wc -l"), 0, `One group, "hot", is 99% of it`, "combiner"},
		"a reducer that stops reading": {append(grouped, "head -1"), 0, "holds 9.6 MiB", "0%"},
		"a reducer that fails":         {append(grouped, "exit 1"), 1, "holds 9.6 MiB", "%"},
		"a job with a combiner":        {[]string{"--mapper", "cat", "--combiner", "cat", "--reducer", "wc -l"}, 0, `One key, "hot"`, "combiner"},
		"equal pairs, sent as one":     {[]string{"--mapper", "grep hot | cut -f1,3", "--reducer", "wc -l"}, 0, `One key, "hot", is 100%`, "group"},
	} {
		got := findingsOf(t, test.status, diagnose.Skew, append(test.args, "--input", input, "--reducers", "8", "--max-attempts", "1")...)
		if !strings.HasPrefix(got, "skew") || strings.Count(got, "\n") != 1 || !strings.Contains(got, test.want) || strings.Contains(got, test.absent) {
			t.Errorf("%s: %s", name, got)
		}
	}
	if got := findingsOf(t, 0, diagnose.Skew, "--mapper", "cut -f2,3 | grep vvv", "--reducer", "wc -l", "--input", input, "--reducers", "8"); got != "" {
		t.Errorf("even keys: %s", got)
	}
}

func TestTheSlowInputFileIsNamed(t *testing.T) {
	t.Parallel()
	input := ct.WriteFiles(t, map[string]string{"a": "0\n", "b": "0\n", "c": "0\n", "d": "0\n", "odd": "5\n"})
	got := findingsOf(t, 0, diagnose.SlowTask, "--mapper", "read n; sleep $n", "--reducers", "0", "--split-size", "2", "--slots", "1", "--input", input)
	if !strings.HasPrefix(got, "slow-task Map 4 took") || !strings.Contains(got, "/odd, while") || strings.Count(got, "\n") != 1 {
		t.Errorf("got %s", got)
	}
}
