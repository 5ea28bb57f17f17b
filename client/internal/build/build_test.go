package build

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

const here = runtime.GOOS + "/" + runtime.GOARCH

const classicJob = `//go:build ignore

package main

import "6.5840/mr"

func Map(filename, contents string) []mr.KeyValue { return []mr.KeyValue{{filename, contents}} }

func Reduce(key string, values []string) string { return values[0] }
`

const goJob = `package main

import "github.com/raftmr/raftmr/mr"

func main() { mr.Main(mr.Stream{}) }
`

// workspace enters a new folder of files, with no network and a new cache of
// executables. It fails the test if a temporary file outlives it.
func workspace(t *testing.T, files tree) {
	t.Helper()
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	must(t, err)
	dir, temp := filepath.Join(t.TempDir(), "my jobs"), t.TempDir()
	must(t, files.write(dir))
	t.Chdir(dir)
	t.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("GOPROXY", "off")
	t.Setenv("TMPDIR", temp)
	t.Cleanup(func() {
		if left, _ := os.ReadDir(temp); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustBuild(t *testing.T, target string) *Executable {
	t.Helper()
	exe, err := Job(t.Context(), target, here)
	must(t, err)
	t.Cleanup(func() { must(t, exe.Close()) })
	if exe.Platform != here {
		t.Errorf("%s was built for %s", target, exe.Platform)
	}
	return exe
}

func TestSourceNeedsNoModule(t *testing.T) {
	workspace(t, tree{
		"job.go":                     goJob,
		"folder/main.go":             goJob + "var _ = helper\n",
		"folder/helper.go":           "package main\n\nfunc helper() {}\n",
		"folder/helper_test.go":      "package main\n\nimport _ \"example.com/absent\"\n",
		"course/go.mod":              "module 6.5840\n\ngo 1.21\n",
		"course/mr/worker.go":        "package mr\n\nunfinished\n",
		"course/mrapps/wc.go":        classicJob,
		"course/mrapps/indexer.go":   classicJob,
		"saved on windows/_older.go": "\uFEFF" + strings.NewReplacer("6.5840", "6.824", "\n", "\r\n").Replace(classicJob+"func main() {}\nvar classic int\n"),
	})
	for _, target := range []string{"job.go", "folder", "course/mrapps/wc.go", "saved on windows/_older.go"} {
		mustBuild(t, target)
	}
}

func TestSourceInAModuleIsBuiltThere(t *testing.T) {
	files, goLine, err := carriedSource()
	must(t, err)
	const clone = "github.com/raftmr/raftmr"
	files[clone+"/go.mod"] = "module " + clone + "\n" + goLine
	files["go.mod"] = fmt.Sprintf("module example.com/own\n%srequire %[2]s v0.0.0\nreplace %[2]s => ./%[2]s\n", goLine, clone)
	files["lib/lib.go"] = "package lib\n"
	files["job/main.go"] = strings.Replace(goJob, "\nfunc", "import _ \"example.com/own/lib\"\nfunc", 1)
	workspace(t, files)
	for _, target := range []string{"./job", "job/main.go", "example.com/own/job"} {
		mustBuild(t, target)
	}

	must(t, tree{"lib/lib.go": "package lib\n\nvar _ = absent\n"}.write("."))
	if _, err := Job(t.Context(), "job", here); err == nil || !strings.Contains(err.Error(), "\nlib/lib.go:3:9: undefined: absent") {
		t.Errorf("error %v", err)
	}
}

func TestAddedImportsAreLinkedInTheJobsOwnModule(t *testing.T) {
	const clone, added = "github.com/raftmr/raftmr", "github.com/raftmr/raftmr/mr/classic"
	files, goLine, err := carriedSource()
	must(t, err)
	files[clone+"/go.mod"] = "module " + clone + "\n" + goLine
	files["own/go.mod"] = fmt.Sprintf("module example.com/own\n%srequire %[2]s v0.0.0\nreplace %[2]s => ../%[2]s\n", goLine, clone)
	files["own/main.go"] = goJob
	files[clone+"/mr/classic/mark.go"] = "package classic\n\nfunc init() { println(\"the added package\") }\n"
	workspace(t, files)
	for _, target := range []string{"own", "own/main.go"} {
		exe, err := Job(t.Context(), target, here, added)
		must(t, err)
		code, err := os.ReadFile(exe.Path)
		if must(t, errors.Join(err, exe.Close())); !strings.Contains(string(code), "the added package") {
			t.Errorf("%s was built without the import", target)
		}
	}
	// The module's go.sum lacks Parquet's libraries.
	if _, err := Job(t.Context(), "own", here, clone+"/mr/parquet"); err == nil || !strings.Contains(err.Error(), "and run: go mod tidy") {
		t.Errorf("error %v", err)
	}
}

func TestAJobThatLinksNoLibraryNeedsNoModuleCache(t *testing.T) {
	workspace(t, tree{"job.go": goJob})
	t.Setenv("GOMODCACHE", t.TempDir())
	mustBuild(t, "job.go")
}

func TestAModuleThatLacksRaftmrIsToldHowToAddIt(t *testing.T) {
	for _, module := range []string{"own", "example.com/own"} {
		workspace(t, tree{
			"go.mod":     "module " + module + "\n",
			"lib/lib.go": "package lib\n",
			"main.go":    strings.Replace(goJob, "\nfunc", "import _ \""+module+"/lib\"\nfunc", 1),
		})
		if _, err := Job(t.Context(), ".", here); err == nil || !strings.Contains(err.Error(), "go mod edit -replace") {
			t.Errorf("module %s: error %v", module, err)
		}
	}
}

func TestBuiltJobIsUsedAsItIs(t *testing.T) {
	workspace(t, tree{"job.go": goJob})
	built := mustBuild(t, "job.go")
	exe, err := Job(t.Context(), built.Path, "plan9/arm")
	must(t, err)
	must(t, exe.Close())
	if _, err := os.Stat(built.Path); err != nil || exe.Path != built.Path || exe.Platform != here {
		t.Errorf("got %+v, and the file then has the error %v", exe, err)
	}
}

func TestOnlyAChangeLinksAgain(t *testing.T) {
	workspace(t, tree{"wc.go": classicJob})
	build := func() string {
		path, err := filepath.Abs("wc.go")
		must(t, err)
		executable, err := os.ReadFile(mustBuild(t, "wc.go").Path)
		must(t, err)
		// Go checks only an executable's build id, so this mark lasts until it links.
		must(t, os.WriteFile("marked", append(executable, "+mark"...), 0o600))
		cacheEntry(path, here).save("marked", nil)
		return string(executable)
	}
	build()
	if !strings.HasSuffix(build(), "+mark") {
		t.Error("an unchanged job was linked again")
	}
	must(t, tree{"wc.go": strings.Replace(classicJob, "values[0]", `"a new result"`, 1)}.write("."))
	if !strings.Contains(build(), "a new result") {
		t.Error("a changed job was not built again")
	}
}

func TestCacheKeepsTheLastUsed(t *testing.T) {
	dir := t.TempDir()
	for i := range maxCached + 3 {
		path := filepath.Join(dir, fmt.Sprintf("%02d", i))
		must(t, os.WriteFile(path, nil, 0o600))
		must(t, os.Chtimes(path, time.Time{}, time.Unix(int64(1000+i), 0)))
	}
	evict(dir)
	if left, _ := os.ReadDir(dir); len(left) != maxCached || left[0].Name() != "03" {
		t.Errorf("kept %v", left)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	workspace(t, tree{
		"jobs/syntax.go":    classicJob + "func (\n",
		"jobs/types.go":     strings.Replace(classicJob, "values[0]", "absent", 1),
		"jobs/signature.go": strings.Replace(classicJob, "key string, values []string", "values []string", 1),
		"jobs/half.go":      strings.Replace(classicJob, "Reduce", "reduce", 1),
		"jobs/foreign.go":   strings.Replace(goJob, "\nfunc", "import _ \"example.com/lib\"\nfunc", 1),
		"jobs/nomain.go":    "package main\n",
		"library/lib.go":    "package library\n",
		"hello.go":          "package main\n\nfunc main() {}\n",
		"scripts/map.py":    "print()\n",
	})
	for target, want := range map[string]string{
		"jobs/syntax.go":    "\njobs/syntax.go:10:",
		"jobs/types.go":     "\njobs/types.go:9:58: undefined: absent",
		"jobs/signature.go": "\njobs/signature.go:9:6: cannot use Reduce",
		"jobs/half.go":      "jobs/half.go has no func Reduce",
		"jobs/foreign.go":   "imports example.com/lib, so it must be in a module",
		"jobs/nomain.go":    "jobs/nomain.go has no func main",
		"library":           "library is package library",
		"hello.go":          "hello.go is a Go program but not a job",
		"scripts":           "holds no Go package",
		"scripts/map.py":    "use --mapper",
		"wordcont":          `unknown job "wordcont"`,
		"jobs/absent.go":    `unknown job "jobs/absent.go"`,
	} {
		_, err := Job(t.Context(), target, here)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "raftmr-build") {
			t.Errorf("%s: error %v, want %q", target, err, want)
		}
		if errors.Is(err, ErrUnknown) != strings.HasPrefix(want, "unknown") {
			t.Errorf("%s: error %v is of the wrong kind", target, err)
		}
	}

	t.Setenv("PATH", "")
	if _, err := Job(t.Context(), "hello.go", here); err == nil || !strings.Contains(err.Error(), "needs a Go toolchain") {
		t.Errorf("with no go command: error %v", err)
	}
}
