package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// texts is files' contents by name.
type texts = map[string]string

// place prepares raftmr to run a job embedded, or on some cluster.
type place func(t *testing.T, args ...string) *exec.Cmd

// inBothPlaces runs a test embedded, and on a cluster of real processes.
func inBothPlaces(t *testing.T, test func(t *testing.T, at place)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(t, ct.Command)
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		test(t, newClusterPlace(t))
	})
}

func newClusterPlace(t *testing.T) place {
	c := ct.Start(t, 3, 2)
	return func(t *testing.T, args ...string) *exec.Cmd { return c.Command(ct.Context(t), args...) }
}

// runIn runs raftmr in dir.
func (at place) runIn(t *testing.T, dir string, args ...string) ct.Result {
	t.Helper()
	cmd := at(t, args...)
	cmd.Dir = dir
	return ct.Run(t, cmd)
}

// wantParts checks that dir/out holds the parts and _SUCCESS, and nothing else.
func wantParts(t *testing.T, dir string, parts texts) {
	t.Helper()
	want := texts{"_SUCCESS": ""}
	maps.Copy(want, parts)
	if got := ct.ReadFiles(t, filepath.Join(dir, "out")); !maps.Equal(got, want) {
		t.Errorf("the output is %.400q, want %.400q", got, want)
	}
}

func onePart(text string) texts { return texts{"part-00000": text} }

func needPython(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("python3"); err != nil && os.Getenv("RAFTMR_TEST_ALL") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

func examplePath(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("../../examples", name))
	ct.Must(t, err)
	return path
}
