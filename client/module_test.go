package client

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/raftmr/raftmr"
	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestMain(m *testing.M) { ct.Main(m) }

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	ct.Must(t, err)
	return string(text)
}

// buildElsewhere builds a program in a module of its own, with no network.
func buildElsewhere(t *testing.T, source string) string {
	t.Helper()
	root, err := filepath.Abs("..")
	ct.Must(t, err)
	// Starting from raftmr's own requirements saves a "go mod tidy".
	goMod := strings.Replace(readFile(t, "../go.mod"), raftmr.Module, "example.com/elsewhere", 1) +
		fmt.Sprintf("require %[1]s v0.0.0\nreplace %[1]s => %q\n", raftmr.Module, root)
	dir := ct.WriteFiles(t, map[string]string{"go.mod": goMod, "go.sum": readFile(t, "../go.sum"), "main.go": source})
	build := exec.CommandContext(t.Context(), "go", "build", fmt.Sprintf("-race=%t", ct.Race), "-o", "program")
	build.Dir, build.Env = dir, append(os.Environ(), "PWD="+dir, "GOPROXY=off", "GOWORK=off")
	ct.Run(t, build).Expect(t, 0)
	return filepath.Join(dir, "program")
}

// runBothWays runs a program in a folder that holds the input "books", once
// without a cluster and once with a cluster's address as its argument.
func runBothWays(t *testing.T, program string, check func(t *testing.T, onCluster bool, dir string, result ct.Result)) {
	for name, onCluster := range map[string]bool{"without a cluster": false, "on a cluster": true} {
		t.Run(name, func(t *testing.T) {
			dir, temp := ct.WriteFiles(t, map[string]string{"books/a": "to be or not to be\n"}), t.TempDir()
			command := exec.CommandContext(ct.Context(t), program)
			command.Dir, command.Env = dir, append(os.Environ(), "TMPDIR="+temp, "RAFTMR_CACHE="+t.TempDir())
			if onCluster {
				c := ct.Start(t, 1, 2)
				command.Args, command.Env = append(command.Args, c.Addresses()...), append(command.Env, "RAFTMR_CERTS="+c.Certs)
			}
			check(t, onCluster, dir, ct.Run(t, command).Expect(t, 0))
			if left := ct.Names(t, temp); len(left) > 0 {
				t.Errorf("left %v in the temporary folder", left)
			}
		})
	}
}

func TestTheManualsExampleCountsWords(t *testing.T) {
	t.Parallel()
	_, rest, _ := strings.Cut(readFile(t, "../docs/client.md"), "```go\n")
	source, _, _ := strings.Cut(rest, "```")
	runBothWays(t, buildElsewhere(t, source), func(t *testing.T, _ bool, dir string, result ct.Result) {
		if want := "map: 1 of 1 tasks\nreduce: 1 of 1 tasks\n"; result.Stdout != want {
			t.Errorf("it printed %q, want %q", result.Stdout, want)
		}
		want := map[string]string{"_SUCCESS": "", "part-00000": "be\t2\nnot\t1\nor\t1\nto\t2\n"}
		if got := ct.ReadFiles(t, filepath.Join(dir, "counts")); !maps.Equal(got, want) {
			t.Errorf("the output is %q, want %q", got, want)
		}
	})
}

func TestAProgramInAnotherModuleSubmitsWaitsAndCancels(t *testing.T) {
	t.Parallel()
	runBothWays(t, buildElsewhere(t, readFile(t, "testdata/steer/main.go")), func(t *testing.T, onCluster bool, dir string, result ct.Result) {
		want := `stopped watching: true running
beside it: succeeded [{map 1 1 1}] 1 <nil>
again: true
skipped: done succeeded
cancelled: cancelled true
failed: failed true true [{map 1 0 2} {reduce 1 0 0}]
`
		if !onCluster {
			want += "stopped watching: true running\n"
		}
		if want += "close: <nil>\nclosed: true\n"; result.Stdout != want {
			t.Errorf("it printed:\n%s\nwant:\n%s", result.Stdout, want)
		}
		if got := readFile(t, filepath.Join(dir, "upper", "part-00000")); got != "TO BE OR NOT TO BE\n" {
			t.Errorf("the output is %q", got)
		}
		if names := ct.Names(t, dir); !slices.Equal(names, []string{"books", "upper"}) {
			t.Errorf("the jobs left %q", names)
		}
	})
}
