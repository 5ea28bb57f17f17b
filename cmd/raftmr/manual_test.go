package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/raftmr/raftmr/internal/cluster"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

const repository = "../.."

// follow runs a page's commands in the repository, as a new user with no
// certificates yet. What they write goes to the folder that it returns.
func follow(t *testing.T, script string, env ...string) (stdout, dir string) {
	t.Helper()
	dir, home := t.TempDir(), t.TempDir()
	script = strings.NewReplacer(
		"out/", dir+"/out/",
		"go build ./cmd/raftmr", "go build -o "+dir+" ./cmd/raftmr",
		"./raftmr ", dir+"/raftmr ",
	).Replace(script)
	shell := exec.CommandContext(ct.Context(t), "bash", "-c", script)
	shell.Dir, shell.SysProcAttr = repository, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = append(os.Environ(), append(env, "XDG_CONFIG_HOME="+home, "RAFTMR_CACHE="+home, "PATH="+filepath.Dir(ct.Binary)+":"+os.Getenv("PATH"))...)
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	return ct.Run(t, shell).Expect(t, 0).Stdout, dir
}

func TestTheReadmesCommandsWork(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds raftmr again")
	}
	t.Parallel()
	readme := filepath.Join(repository, "README.md")
	ports, err := cluster.New(cluster.Config{Dir: t.TempDir(), Coordinators: 3})
	ct.Must(t, err)
	defer ports.Close()
	free := ports.Addresses()
	start := strings.NewReplacer("127.0.0.1:7101", free[0], "127.0.0.1:7102", free[1], "127.0.0.1:7103", free[2]).Replace(ct.ShellBlock(t, readme, "kill -9"))
	// The last line names the killed leader too, so only it may fail.
	steps, stop, _ := strings.Cut(start, "kill $(cat")
	stdout, dir := follow(t, "set -e; trap 'kill -9 $(jobs -p) 2>/dev/null || true' EXIT\n"+ct.ShellBlock(t, readme, "go run ./cmd/raftmr run")+steps+
		"./raftmr status | grep -c unreachable; set +e; kill $(cat"+stop+"wait")
	if len(outputLines(t, filepath.Join(dir, "out/counts"))) == 0 || len(outputLines(t, filepath.Join(dir, "out/lines"))) == 0 {
		t.Error("an output is empty")
	}
	if strings.Count(stdout, "succeeded") != 2 {
		t.Errorf("want two jobs that succeeded:\n%s", stdout)
	}
}

func TestTheFirstJobPageWorks(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, 1, 1)
	// The first block installs raftmr.
	blocks := ct.ShellBlocks(t, filepath.Join(repository, "docs/first-job.md"))[1:]
	_, dir := follow(t, "set -e\n"+strings.Join(blocks, ""), "RAFTMR_CLUSTER="+c.Addresses()[0], "RAFTMR_CERTS="+c.Certs)
	for _, output := range []string{"words", "initials", "go-words", "step1", "step2", "sorted", "both"} {
		if len(outputLines(t, filepath.Join(dir, "out", output))) == 0 {
			t.Errorf("%s is empty", output)
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(repository, "docs/*.md"))
	ct.Must(t, err)
	link := regexp.MustCompile(`\]\(([\w./-]+)(?:#[\w-]+)?\)`)
	for _, page := range append(pages, filepath.Join(repository, "README.md")) {
		text, err := os.ReadFile(page)
		ct.Must(t, err)
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
