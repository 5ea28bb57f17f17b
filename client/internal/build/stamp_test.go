package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/raftmr/raftmr"
)

// stampedModule enters a module whose job imports a package of that module and one of another.
func stampedModule(t *testing.T) {
	t.Helper()
	workspace(t, tree{
		"own/go.mod":      fmt.Sprintf("module example.com/own\ngo 1.24\nrequire %[1]s v0.0.0\nreplace %[1]s => ../clone\n", raftmr.Module),
		"own/job/main.go": fmt.Sprintf("package main\nimport (\"example.com/own/lib\"; _ %q)\nfunc main() { println(lib.Text) }\n", raftmr.Module+"/mr"),
		"own/lib/lib.go":  "package lib\nconst Text = \"first text\"\n",
		"clone/go.mod":    "module " + raftmr.Module + "\ngo 1.24\n",
		"clone/mr/mr.go":  "package mr\n",
	})
	t.Setenv("GOFLAGS", "-mod=readonly")
	usual := timeResolution
	t.Cleanup(func() { timeResolution = usual })
	timeResolution = 20 * time.Millisecond
}

// buildAndStamp builds the module's job, and returns the executable and its stamp.
func buildAndStamp(t *testing.T) (string, *stamp) {
	t.Helper()
	dir, err := filepath.Abs("own/job")
	must(t, err)
	executable, err := os.ReadFile(mustBuild(t, dir).Path)
	must(t, err)
	return string(executable), cacheEntry(dir, here).restore("restored")
}

func awaitStamp(t *testing.T) *stamp {
	t.Helper()
	for range 20 {
		if _, s := buildAndStamp(t); s != nil {
			return s
		}
	}
	t.Fatal("the build got no stamp")
	return nil
}

func TestAnUnchangedJobDoesNotRunGo(t *testing.T) {
	stampedModule(t)
	awaitStamp(t)
	must(t, tree{"own/job/out/part-00000": "", "own/lib/notes.txt": ""}.write("."))
	// No command starts once its context has ended.
	ended, end := context.WithCancel(t.Context())
	end()
	exe, err := Job(ended, "own/job", here)
	must(t, err)
	printed, err := exec.Command(exe.Path).CombinedOutput()
	if must(t, errors.Join(err, exe.Close())); string(printed) != "first text\n" {
		t.Errorf("the job printed %q", printed)
	}
}

func TestAnEditThatKeepsSizeAndTimeIsBuilt(t *testing.T) {
	stampedModule(t)
	awaitStamp(t)
	before, err := os.Stat("own/lib/lib.go")
	must(t, err)
	must(t, tree{"own/lib/lib.go": "package lib\nconst Text = \"other text\"\n"}.write("."))
	must(t, os.Chtimes("own/lib/lib.go", time.Time{}, before.ModTime()))
	if executable, _ := buildAndStamp(t); !strings.Contains(executable, "other text") {
		t.Error("the executable is stale")
	}
}

func TestEveryInputIsInTheStamp(t *testing.T) {
	stampedModule(t)
	goEnv := filepath.Join(t.TempDir(), "env")
	t.Setenv("GOENV", goEnv)
	s := awaitStamp(t)
	for _, path := range []string{"own/lib/new.go", "own/lib/new.s", "own/lib/go.mod", "own/go.mod", "own/go.sum", "own/job/default.pgo", "go.work", "clone/go.mod", "clone/mr/mr.go", goEnv} {
		s.State, _ = s.look()
		must(t, os.WriteFile(path, []byte("changed"), 0o600))
		if s.matches(s.Settings) {
			t.Errorf("a change to %s went unseen", path)
		}
	}
	src := &source{}
	before := hashSettings(src, "go", here)
	if t.Setenv("GOAMD64", "v3"); hashSettings(src, "go", here) == before {
		t.Error("a change to GOAMD64 went unseen")
	}
}

func TestADoubtfulBuildGetsNoStamp(t *testing.T) {
	for name, cause := range map[string]func(t *testing.T){
		"recent edit": func(*testing.T) { timeResolution = time.Hour },
		"embedded file": func(t *testing.T) {
			must(t, tree{"own/lib/embed.go": "package lib\nimport _ \"embed\"\n//go:embed *.txt\nvar words string\n", "own/lib/words.txt": ""}.write("."))
		},
		"workspace": func(t *testing.T) { must(t, tree{"own/go.work": "go 1.24\nuse .\n"}.write(".")) },
		"overlay": func(t *testing.T) {
			must(t, tree{"own/job/overlay.json": "{}"}.write("."))
			t.Setenv("GOFLAGS", "-overlay=overlay.json")
		},
		"wrapper": func(t *testing.T) {
			goPath, err := exec.LookPath("go")
			must(t, err)
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, "go"), fmt.Appendf(nil, "#!/bin/sh\nexec %q \"$@\"\n", goPath), 0o700))
			t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			stampedModule(t)
			timeResolution = 0
			cause(t)
			if _, s := buildAndStamp(t); s != nil {
				t.Error("it got one")
			}
		})
	}
}
