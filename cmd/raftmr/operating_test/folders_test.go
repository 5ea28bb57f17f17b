package operating_test

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// A release that changes a format records a new fixture beside the old ones,
// which are never changed: go test -run Record -record testdata/format-2
var record = flag.String("record", "", "write a new fixture to this `folder`")

const firstFixture = "testdata/format-1"

// history is all that clients can learn of a cluster's jobs.
type history struct {
	jobs     *wire.JobList
	attempts *wire.AttemptList
}

func historyOf(t *testing.T, c *cluster.Cluster) history {
	h, api, ctx := history{&wire.JobList{}, &wire.AttemptList{}}, clientOf(t, c), ct.Context(t)
	listed, err := api.Jobs(ctx, 0)
	ct.Must(t, err)
	for _, summary := range slices.Backward(listed) {
		job := id.Job(summary.GetSpec().GetId())
		status, err := api.Job(ctx, job)
		ct.Must(t, err)
		attempts, err := api.Attempts(ctx, job, 0)
		ct.Must(t, err)
		status.Term, status.NowMs, status.Workers, status.Waiting = 0, 0, 0, ""
		h.jobs.Jobs, h.attempts.Attempts = append(h.jobs.Jobs, status), append(h.attempts.Attempts, attempts.GetAttempts()...)
	}
	return h
}

func (h history) files(prefix string) map[string]proto.Message {
	return map[string]proto.Message{prefix + "-jobs.json": h.jobs, prefix + "-attempts.json": h.attempts}
}

func (h history) save(t *testing.T, prefix string) {
	for path, message := range h.files(prefix) {
		write(t, path, protojson.Format(message)+"\n")
	}
}

func (h history) want(t *testing.T, prefix string) {
	t.Helper()
	for path, got := range h.files(prefix) {
		want := got.ProtoReflect().New().Interface()
		if ct.Must(t, protojson.Unmarshal([]byte(read(t, path)), want)); !proto.Equal(got, want) {
			t.Errorf("this differs from %s:\n%s", path, protojson.Format(got))
		}
	}
}

func TestRecordAFixture(t *testing.T) {
	if *record == "" {
		t.Skip("only with -record")
	}
	ct.Must(t, os.Mkdir(*record, 0o755))
	c, outputs := ct.Start(t, 1, 1), t.TempDir()
	input := ct.WriteFiles(t, map[string]string{"a": "one two\n", "b": "two three\n"})
	run := func(status int, name string, args ...string) ct.Job {
		return raftmr(t, c, append([]string{"run", "--json", "--input", input, "--output", filepath.Join(outputs, name), "--split-size", "10"}, args...)...).Expect(t, status).Job(t)
	}
	run(0, "counted", "--mapper", "echo reporter:counter:lines,seen,2 >&2; cat", "--reducer", "cat")
	run(1, "failed", "--mapper", "echo boom >&2; exit 3", "--max-attempts", "2")
	// Taking a backup takes a snapshot, so what follows is only in the log.
	raftmr(t, c, "admin", "backup", filepath.Join(*record, "backup")).Expect(t, 0)
	historyOf(t, c).save(t, filepath.Join(*record, "backup"))
	run(0, "words", "wordcount")
	cancelled := run(0, "cancelled", "--mapper", "sleep 100", "--detach")
	raftmr(t, c, "job", "cancel", cancelled.ID).Expect(t, 0)
	raftmr(t, c, "job", "wait", cancelled.ID).Expect(t, 1)
	ct.Must(t, c.Workers[0].Stop())
	ct.Must(t, c.AwaitHealthy(ct.Context(t)))
	run(0, "waiting", "sort", "--detach", "--after", run(0, "running", "sort", "--detach").ID)
	historyOf(t, c).save(t, filepath.Join(*record, "data"))
	c.Coordinators[0].Kill()
	ct.Must(t, os.CopyFS(filepath.Join(*record, "data"), os.DirFS(c.Coordinators[0].Dir)))
}

func restore(t *testing.T, c *cluster.Cluster, backup string) ct.Result {
	return raftmr(t, c, append([]string{"admin", "restore", backup}, c.Coordinators[0].Args[1:]...)...)
}

func TestEveryEarlierFormatOpensWhole(t *testing.T) {
	t.Parallel()
	for _, name := range ct.Names(t, "testdata") {
		fixture := filepath.Join("testdata", name)
		c := prepare(t, 1)
		ct.Must(t, os.CopyFS(c.Coordinators[0].Dir, os.DirFS(filepath.Join(fixture, "data"))))
		ct.Must(t, c.Coordinators[0].Start())
		historyOf(t, c).want(t, filepath.Join(fixture, "data"))

		c = prepare(t, 1)
		restore(t, c, filepath.Join(fixture, "backup")).Expect(t, 0)
		ct.Must(t, c.Coordinators[0].Start())
		historyOf(t, c).want(t, filepath.Join(fixture, "backup"))
	}
}

func wantRefusedUntouched(t *testing.T, p *cluster.Process, phrase string) {
	t.Helper()
	before := ct.ReadFiles(t, p.Dir)
	ct.Must(t, p.Start())
	if awaitExit(t, p, phrase); !maps.Equal(ct.ReadFiles(t, p.Dir), before) {
		t.Error("the refused folder changed")
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	p := prepare(t, 1).Coordinators[0]
	ct.Must(t, os.CopyFS(p.Dir, os.DirFS(firstFixture+"/data")))
	path := filepath.Join(p.Dir, "node.json")
	write(t, path, strings.Replace(read(t, path), `"format": 1`, `"format": 99`, 1))
	wantRefusedUntouched(t, p, "run a newer raftmr")
}

func TestAnotherClustersFolderIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, 3, 0)
	p := c.Coordinator("n1")
	ct.Must(t, p.Stop())
	ct.Must(t, os.RemoveAll(p.Dir))
	ct.Must(t, os.CopyFS(p.Dir, os.DirFS(firstFixture+"/data")))
	wantRefusedUntouched(t, p, "another cluster")
}

func TestABadBackupIsRefusedAndAGoodOneNeverLost(t *testing.T) {
	t.Parallel()
	c, path, good := prepare(t, 1), filepath.Join(t.TempDir(), "backup"), read(t, firstFixture+"/backup")
	for content, phrase := range map[string]string{good[:len(good)/2]: "cut short", strings.Replace(good, "boom", "doom", 1): "checksum", "words\n": "not a raftmr snapshot"} {
		write(t, path, content)
		restore(t, c, path).Expect(t, 1, phrase)
	}
	if _, err := os.Stat(c.Coordinators[0].Dir); err == nil {
		t.Error("a refused restore made the data folder")
	}
	write(t, path, good)
	if raftmr(t, c, "admin", "backup", path).Expect(t, 1, "no coordinator answers"); read(t, path) != good {
		t.Error("a failed backup replaced the last one")
	}
}
