// Package scripts_test follows docs/install.md, as a new user would.
package scripts_test

import (
	"debug/buildinfo"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

const (
	page = "../docs/install.md"
	host = runtime.GOOS + "/" + runtime.GOARCH
	tag  = "v0.1.2"
)

// The two ways run in turn, so that the second finds the first's packages compiled.
func TestReleaseArchiveInstallsAndRunsJobs(t *testing.T) {
	u := newUser(t)
	platform := strings.ReplaceAll(host, "/", "-")
	u.run(block(t, "git clone"), strings.TrimSpace(block(t, "scripts/release"))+" "+host)
	if got, want := ct.Names(t, u.path("raftmr/dist")), []string{"SHA256SUMS", "raftmr-" + tag + "-" + platform + ".tar.gz"}; !slices.Equal(got, want) {
		t.Fatalf("dist holds %v, want %v", got, want)
	}
	u.install(strings.ReplaceAll(block(t, "tar -xzf"), "linux-amd64", platform))
	for _, name := range []string{"LICENSE", "README.md", "docs/install.md", "examples/classic/wc.go", "completions/raftmr.bash", "completions/_raftmr", "completions/raftmr.fish"} {
		if info, err := os.Stat(u.path(".local/raftmr", name)); err != nil || info.Size() == 0 {
			t.Errorf("the archive's %s is missing or empty: %v", name, err)
		}
	}
	info, err := buildinfo.ReadFile(u.path(".local/raftmr/raftmr"))
	ct.Must(t, err)
	for _, want := range []debug.BuildSetting{{Key: "CGO_ENABLED", Value: "0"}, {Key: "-trimpath", Value: "true"}} {
		if !slices.Contains(info.Settings, want) {
			t.Errorf("the binary was built without %v", want)
		}
	}
	u.tryEverything(".local/raftmr/raftmr", block(t, "go mod edit"))
}

func TestGoInstallFromAGitURLRunsJobs(t *testing.T) {
	u := newUser(t)
	// With a release's settings, raftmr's dependencies need not be compiled again.
	u.env = append(u.env, "CGO_ENABLED=0", "GOFLAGS=-modcacherw -trimpath")
	u.install(block(t, "go install"))
	u.tryEverything("go/bin/raftmr", block(t, "go get"))
}

func TestReleaseRefusesAnUnknownPlatform(t *testing.T) {
	ct.Run(t, command(t, "./release", "windows/amd64")).Expect(t, 2, "windows/amd64", "choose from linux/amd64")
}

func block(t *testing.T, phrase string) string { return ct.ShellBlock(t, page, phrase) }

// ownJob imports a package of its own module, so only that module can build it.
const ownJob = `package main

import (
	"example.com/shout/loud"
	"github.com/raftmr/raftmr/mr"
)

func main() {
	mr.Main(mr.Job[int64]{
		Map: func(m *mr.Mapper[int64], line []byte) error {
			for word := range mr.Words(line) {
				m.Emit(loud.Word(word), 1)
			}
			return nil
		},
		Combine: mr.Sum[int64],
	})
}
`

// tryEverything runs the demo and both kinds of job. The commands in
// requireRaftmr give the user's module package mr.
func (u *user) tryEverything(binary, requireRaftmr string) {
	t := u.t
	classic, err := os.ReadFile("../examples/classic/wc.go")
	ct.Must(t, err)
	ct.Must(t, os.CopyFS(u.home, os.DirFS(ct.WriteFiles(t, map[string]string{
		"books/one.txt":      "to be or not\nTo be\n",
		"wc.go":              string(classic),
		"shout/go.mod":       "module example.com/shout\n\ngo 1.26\n",
		"shout/main.go":      ownJob,
		"shout/loud/loud.go": "package loud\n\nimport \"bytes\"\n\nvar Word = bytes.ToUpper\n",
	}))))

	if out, want := u.run("command -v raftmr", block(t, "raftmr demo")), u.path(binary)+"\nraftmr "+tag+"\n"; !strings.HasPrefix(out, want) {
		t.Errorf("want the output to start with\n%sgot\n%s", want, out)
	}
	u.run(block(t, "raftmr run wc.go"))
	u.wantLines("classic-counts", "To 1", "be 2", "not 1", "or 1", "to 1")
	u.run("cd shout", requireRaftmr, block(t, "raftmr run . "))
	u.wantLines("counts", "BE\t2", "NOT\t1", "OR\t1", "TO\t2")
}

func (u *user) wantLines(output string, want ...string) {
	u.t.Helper()
	var got []string
	for _, text := range ct.ReadFiles(u.t, u.path(output)) {
		got = append(got, strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })...)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		u.t.Errorf("%s holds %q, want %q", output, got, want)
	}
}
