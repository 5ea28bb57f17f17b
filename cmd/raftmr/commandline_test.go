package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/cmd/internal/report"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestARecordedCommandLineHasNoValueThatMayBeSecret(t *testing.T) {
	for typed, want := range map[string]string{
		"run --env A=x=y --env=B=x --env C --env D= --param k=x --param=k=x":   "run --env A=… --env=B=… --env C --env D= --param k=… --param=k=…",
		"streaming -cmdenv A=x --cmdenv A=x -D a=x -Da=x --D a=x -jobconf a=x": "streaming -cmdenv A=… --cmdenv A=… -D a=… -Da=… --D a=… -jobconf a=…",
		"run --resume --redo map --redo=none --named-input env=path":           "run --named-input env=path",
	} {
		if got := strings.Join(recordable(strings.Fields(typed)), " "); got != want {
			t.Errorf("%s\nbecame\n%s", typed, got)
		}
	}
}

func TestAFailedJobsHintsCanBePasted(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, 1, 1)
	input, output, address := ct.WriteFiles(t, map[string]string{"a": "a\n"}), newOutput(t), c.Addresses()[0]
	failed := ct.Run(t, ct.Command(t, "run", "--cluster", address, "--certs", c.Certs, "--json", "--mapper", "exit 3", "--max-attempts", "1",
		"--env", "TOKEN=hunter2", "--input", input, "--output", output)).Expect(t, 1)
	job := failed.Job(t).ID
	if want := "`raftmr job logs " + job + " --cluster " + address + " --certs " + c.Certs + "`"; !strings.Contains(failed.Stderr, want) {
		t.Errorf("%s lacks %s", failed.Stderr, want)
	}
	shown := ct.Run(t, c.Command(ct.Context(t), "job", "show", job, "--json")).Expect(t, 0).Stdout
	var details struct{ Resume report.Resume }
	ct.Must(t, json.Unmarshal([]byte(shown), &details))
	dir, err := os.Getwd()
	ct.Must(t, err)
	if got := details.Resume.Command; strings.Contains(shown, "hunter2") || !strings.HasPrefix(got, "cd "+dir+" && raftmr run --cluster "+address) ||
		!strings.HasSuffix(got, "--mapper 'exit 3' --max-attempts 1 --env 'TOKEN=…' --input "+input+" --output "+output+" --resume") {
		t.Errorf("job show gave %s", shown)
	}
}
