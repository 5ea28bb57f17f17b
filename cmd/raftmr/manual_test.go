package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/raftmr/raftmr/internal/blob/s3test"
	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// These tests do what the manual tells its reader to do. The tests of python.md,
// client.md, install.md and operating.md are in python/, client/, scripts/ and
// operating_test/.

const (
	repository = "../.."
	readme     = repository + "/README.md"
)

func manualPage(name string) string { return filepath.Join(repository, "docs", name) }

// follow runs commands in dir, as a new user with no certificates yet, and
// returns their stdout. It stops at the first command that fails.
func follow(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	home := t.TempDir()
	shell := exec.CommandContext(ct.Context(t), "bash", "-ec", script)
	shell.Dir, shell.SysProcAttr = dir, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = append(os.Environ(), append(env, "XDG_CONFIG_HOME="+home, "RAFTMR_CACHE="+home, "PATH="+filepath.Dir(ct.Binary)+":"+os.Getenv("PATH"))...)
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	return ct.Run(t, shell).Expect(t, 0).Stdout
}

// readersFolder stands in for the reader's clone. It holds the examples, and the
// files that the page says to save.
func readersFolder(t *testing.T, page string) string {
	t.Helper()
	dir := ct.WriteFiles(t, ct.SavedFiles(t, page))
	ct.Must(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(filepath.Join(repository, "examples"))))
	return dir
}

func TestTheReadmesFirstScreenWorks(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds raftmr again")
	}
	t.Parallel()
	ports, err := cluster.New(cluster.Config{Dir: t.TempDir(), Coordinators: 3})
	ct.Must(t, err)
	defer ports.Close()
	free, dir := ports.Addresses(), t.TempDir()
	// The last line names the killed leader too, so only it may fail.
	steps, stop, _ := strings.Cut(ct.ShellBlock(t, readme, "kill -9"), "kill $(cat")
	script := "trap 'kill -9 $(jobs -p) 2>/dev/null || true' EXIT\n" + ct.ShellBlock(t, readme, "go run ./cmd/raftmr run") + steps +
		"./raftmr status | grep -c unreachable; set +e; kill $(cat" + stop + "wait"
	stdout := follow(t, repository, strings.NewReplacer(
		"127.0.0.1:7101", free[0], "127.0.0.1:7102", free[1], "127.0.0.1:7103", free[2],
		"out/", dir+"/out/",
		"go build ./cmd/raftmr", "go build -o "+dir+" ./cmd/raftmr",
		"./raftmr ", dir+"/raftmr ",
	).Replace(script))
	if len(outputLines(t, filepath.Join(dir, "out/counts"))) == 0 || len(outputLines(t, filepath.Join(dir, "out/lines"))) == 0 {
		t.Error("an output is empty")
	}
	if strings.Count(stdout, "succeeded") != 2 {
		t.Errorf("want two jobs that succeeded:\n%s", stdout)
	}
}

func TestTheReadmesPipelineWorks(t *testing.T) {
	needPython(t)
	t.Parallel()
	got := follow(t, readersFolder(t, readme), strings.TrimPrefix(ct.ShellBlock(t, readme, "run spending.py"), "./"))
	if !strings.HasPrefix(got, "name,total\r\n") || !strings.Contains(got, "\"Nuts, Bolts & Co\",139.90\r\n") {
		t.Errorf("it printed %q", got)
	}
}

// shownOutput finds a block of text right after a block of commands, which is how a page shows what they print.
var shownOutput = regexp.MustCompile("(?ms)^```\n\n```text\n(.*?)^```$")

func TestTheManualsCommandsWork(t *testing.T) {
	t.Parallel()
	for name, page := range map[string]struct {
		needsPython, needsCluster bool
		// prints is what the commands must print, besides the output that the page shows.
		prints []string
		// writes has some text from each of these files under out/.
		writes texts
	}{
		"first-job.md": {
			prints: []string{"be\t2\nnot\t1\n", "Type: cpu"},
			writes: texts{"words/part-00000": "orchard\t1\n", "go-words/part-00000": "orchard\t1\n", "initials/part-00000": " N\n"},
		},
		"pipelines.md":    {prints: []string{"Oslo\t12\nLima\t9\n"}},
		"go-jobs.md":      {prints: []string{"orchard\t1\n"}, writes: texts{"go-counts/part-00000": "orchard\t1\n"}},
		"classic-jobs.md": {writes: texts{"classic/mr-out-0": " 1\n"}},
		"commands.md": {
			needsPython: true, prints: []string{"At harvest the orchard"},
			writes: texts{
				"first-words/part-00000": "1 Nobody\n", "python-counts/part-00000": "orchard\t1\n",
				"packed/ferry.txt.gz": "\x1f\x8b", "sorted-files/data/ferry.txt": "The ferry leaves",
			},
		},
		"hadoop.md":   {needsPython: true, writes: texts{"hadoop-counts/part-00003": "\t1\n"}},
		"files.md":    {prints: []string{"orchard\t1\n"}},
		"formats.md":  {prints: []string{" c1\n", "At harvest the orchard"}},
		"parquet.md":  {writes: texts{"table/part-00000.parquet": "PAR1"}},
		"failures.md": {writes: texts{"events/part-00000": `{"a":1}`}},
		"resuming.md": {prints: []string{"TASKS", "1 task (1 reused)", "2 tasks (1 reused"}},
		"sharing.md":  {writes: texts{"urgent/part-00000": "orchard\t1\n"}},
		"watching.md": {needsCluster: true, needsPython: true, prints: []string{"succeeded", "Output ", "map: 1 of 1 tasks done"}},
		"chains.md": {
			needsCluster: true,
			writes:       texts{"step2/part-00000": "orchard\t1\n", "sorted/part-00000": "The ferry leaves", "both/part-00000": "harvest.txt\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if page.needsPython {
				needPython(t)
			}
			var env []string
			if page.needsCluster {
				c := ct.Start(t, 1, 1)
				env = []string{"RAFTMR_CLUSTER=" + c.Addresses()[0], "RAFTMR_CERTS=" + c.Certs}
			}
			path := manualPage(name)
			dir := readersFolder(t, path)
			// The binary under test is on PATH already.
			script := strings.Replace(strings.Join(ct.ShellBlocks(t, path), ""), "go install ./cmd/raftmr\n", "", 1)
			printed := follow(t, dir, script, env...)
			for _, shown := range ct.FindInPage(t, path, shownOutput) {
				page.prints = append(page.prints, shown[1])
			}
			for _, want := range page.prints {
				if !strings.Contains(printed, want) {
					t.Errorf("the commands didn't print %q:\n%s", want, printed)
				}
			}
			for file, want := range page.writes {
				if got, err := os.ReadFile(filepath.Join(dir, "out", file)); err != nil || !strings.Contains(string(got), want) {
					t.Errorf("out/%s lacks %q: it holds %q (%v)", file, want, got, err)
				}
			}
		})
	}
}

func TestTheS3PagesCommandsWork(t *testing.T) {
	bucket := s3test.NewMock(t)
	bucket.Put("books/one.txt", []byte("to be or not to be\n"))
	follow(t, t.TempDir(), strings.ReplaceAll(strings.Join(ct.ShellBlocks(t, manualPage("s3.md")), ""), "s3://bucket", bucket.URL))
	objects := bucket.Objects()
	for _, part := range []string{"counts/part-00000", "secret/part-00000"} {
		if got := objects[part]; got != "be\t2\nnot\t1\nor\t1\nto\t2\n" {
			t.Errorf("%s holds %q", part, got)
		}
	}
}

// A Go page shows a job and its test as whole files. Its other blocks are
// declarations, which must compile beside those.
func TestTheManualsGoCodeCompilesAndPassesItsTests(t *testing.T) {
	t.Parallel()
	declarations := regexp.MustCompile("(?ms)^```go\n((?:func|type) .*?)^```$")
	for name, imports := range map[string]string{
		"pipelines.md": `"iter"; "time"; "github.com/raftmr/raftmr/flow"`,
		"go-jobs.md":   `"math"; "github.com/raftmr/raftmr/mr"`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := ct.SavedFiles(t, manualPage(name))
			files["declarations.go"] = "package main\nimport (" + imports + ")\n"
			for _, block := range ct.FindInPage(t, manualPage(name), declarations) {
				files["declarations.go"] += block[1]
			}
			// Files that are named on go's command line take their imports from the current module.
			if got := follow(t, repository, `go test -v "$CODE"/*.go`, "CODE="+ct.WriteFiles(t, files)); !strings.Contains(got, "--- PASS: Test") {
				t.Errorf("no test ran:\n%s", got)
			}
		})
	}
}
