package scripts_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

// user has an empty home, and a git repository of the working tree at $REPO.
//
// It shares only Go's build cache with whoever runs the test. Its module cache
// is its own, since the made-up release must not get into the real one, and is
// filled from the real one. Neither Go nor git may use the network.
type user struct {
	t    *testing.T
	home string
	env  []string
	// exports are the lines that a terminal would remember between commands.
	exports string
}

func newUser(t *testing.T) *user {
	if testing.Short() {
		t.Skip("builds raftmr as a release does")
	}
	for _, program := range []string{"git", "shasum"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("RAFTMR_TEST_ALL") != "1" {
			t.Skip(err)
		}
	}
	// This package imports few of the modules that raftmr needs.
	ct.Run(t, command(t, "go", "mod", "download")).Expect(t, 0)
	goEnv := func(name string) string {
		return strings.TrimSpace(ct.Run(t, command(t, "go", "env", name)).Expect(t, 0).Stdout)
	}
	tree, err := filepath.Abs("..")
	ct.Must(t, err)
	u, repo := &user{t: t, home: t.TempDir()}, t.TempDir()
	u.env = []string{
		"HOME=" + u.home, "TMPDIR=" + t.TempDir(), "REPO=file://" + repo,
		"PATH=" + filepath.Join(goEnv("GOROOT"), "bin") + ":" + os.Getenv("PATH"),
		"GOCACHE=" + goEnv("GOCACHE"), "GOPROXY=file://" + goEnv("GOMODCACHE") + "/cache/download",
		"GOSUMDB=off", "GOTOOLCHAIN=local", "GOFLAGS=-modcacherw",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
	}
	setup := command(t, "bash", "-ec", `git init -q --bare "$0"
		export GIT_DIR=$0 GIT_WORK_TREE=$PWD
		git add -A
		git -c user.name=test -c user.email=test@example.com commit -qm release
		git tag "$1"
		go telemetry off`, repo, tag)
	setup.Dir, setup.Env = tree, u.env
	ct.Run(t, setup).Expect(t, 0)
	return u
}

// command has no time limit of its own: a first build can take minutes.
func command(t *testing.T, name string, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), name, args...)
}

func (u *user) path(names ...string) string { return filepath.Join(u.home, filepath.Join(names...)) }

// run types commands in the user's home, and returns their stdout.
func (u *user) run(commands ...string) string {
	u.t.Helper()
	script := strings.Join(commands, "\n")
	u.t.Log(script)
	shell := command(u.t, "bash", "-euc", u.exports+script)
	shell.Dir, shell.Env = u.home, u.env
	return ct.Run(u.t, shell).Expect(u.t, 0).Stdout
}

// install runs commands, and keeps what they export for those that follow.
func (u *user) install(commands string) {
	u.t.Helper()
	u.run(commands)
	for line := range strings.Lines(commands) {
		if strings.HasPrefix(line, "export ") {
			u.exports += line
		}
	}
}
