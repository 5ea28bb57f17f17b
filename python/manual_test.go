package python_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
	"github.com/raftmr/raftmr/internal/python/pythontest"
)

// TestTheManualsCommandsWork saves the files that the page names, and runs all its commands in order.
func TestTheManualsCommandsWork(t *testing.T) {
	pythontest.Need(t, "pytest", "polars", "pyarrow")
	const page = "../docs/python.md"
	source, err := os.Getwd()
	ct.Must(t, err)
	shell := exec.CommandContext(ct.Context(t), "bash", "-ec", strings.Join(ct.ShellBlocks(t, page), ""))
	shell.Dir = ct.WriteFiles(t, ct.SavedFiles(t, page))
	shell.Env = append(os.Environ(), "PATH="+filepath.Dir(ct.Binary)+":"+os.Getenv("PATH"), "PYTHONPATH="+source, "PYTHONDONTWRITEBYTECODE=1")
	printed := ct.Run(t, shell).Expect(t, 0).Stdout
	for _, want := range []string{
		"Oslo\t12\nLima\t9\n", "read_csv cities.py:5", `{"day":"2026-03-01","quantity":2,"cents":250,"total":500}`,
		"cities.py:5(<lambda>)", "1 passed", "succeeded " + filepath.Join(shell.Dir, "out/best"),
	} {
		if !strings.Contains(printed, want) {
			t.Errorf("the commands didn't print %q:\n%s", want, printed)
		}
	}
}
