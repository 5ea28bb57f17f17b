package build

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/raftmr/raftmr"
)

// buildFlags has -trimpath, which also keeps the temporary folder's name out of Go's cache keys.
var buildFlags = []string{"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w"}

// compile builds src in tempDir, unless the last build of it still holds.
func compile(ctx context.Context, src *source, platform, tempDir string) (*Executable, error) {
	goPath, err := exec.LookPath("go")
	if err != nil {
		return nil, fmt.Errorf("building %s needs a Go toolchain, and there is no go command in PATH; install Go (https://go.dev/dl), or build the job elsewhere and run the executable", src.name)
	}
	out, settings := filepath.Join(tempDir, "executable"), hashSettings(src, goPath, platform)
	previous := cacheEntry(filepath.Join(src.dir, src.pattern), platform)
	if previous.restore(out).matches(settings) {
		return &Executable{Path: out, Platform: platform}, nil
	}
	b, err := prepare(ctx, src, platform, tempDir)
	if err != nil {
		return nil, err
	}
	inputs := newStamp(ctx, b, src, tempDir, settings)
	if output, err := b.command(ctx, slices.Concat(buildFlags, []string{"-o", out}, b.args)...).CombinedOutput(); err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if len(output) == 0 {
			return nil, fmt.Errorf("building %s: %w", src.name, err)
		}
		return nil, b.explain(src, string(output))
	}
	exe, err := inspect(out, src.name)
	if err != nil {
		return nil, err
	}
	if !inputs.matches(settings) { // A file was edited during the build.
		inputs = nil
	}
	previous.save(out, inputs)
	return exe, nil
}

// goBuild says how to run the go command on a job.
type goBuild struct {
	dir string
	env []string
	// args name the job's package.
	args []string
}

// prepare chooses the module in which to build src, and writes what that needs in tempDir.
func prepare(ctx context.Context, src *source, platform, tempDir string) (b goBuild, err error) {
	goos, goarch, _ := strings.Cut(platform, "/")
	b = goBuild{dir: src.dir, env: []string{"CGO_ENABLED=0", "GOOS=" + goos, "GOARCH=" + goarch, "GOTMPDIR=" + tempDir}}
	if !src.classic() && requiresRaftmr(ctx, src.dir) {
		b.args, err = inOwnModule(src, tempDir)
		return b, err
	}
	if b.dir, err = writeModule(src, tempDir); err != nil {
		return b, err
	}
	b.env = append(b.env, "GOWORK=off", "GO111MODULE=on", "GOFLAGS=-mod=readonly")
	// Named files are built whatever their constraints, such as "ignore".
	b.args, err = fs.Glob(os.DirFS(b.dir), "*.go")
	return b, err
}

func (b goBuild) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := goCommand(ctx, b.dir, args...)
	cmd.Env = append(cmd.Env, b.env...)
	return cmd
}

// explain makes an error of what a failed build printed.
func (b goBuild) explain(src *source, output string) error {
	problems := diagnostics(output, b.dir)
	if b.dir != src.dir && !src.classic() && strings.Contains(problems, " is not in std") {
		problems += "\nA job can import its own packages only if its go.mod requires raftmr. " + howToRequire
	}
	if b.dir == src.dir && len(src.added) > 0 && lacksModule.MatchString(problems) {
		problems += fmt.Sprintf("\nThis run needs more of raftmr than the module has. Add import _ %q to the job, and run: go mod tidy", src.added[0])
	}
	return fmt.Errorf("%s does not compile:\n%s", src.name, problems)
}

// inOwnModule returns the arguments that build a job where it is. An overlay
// gives it the added imports, so that nothing is written beside its files.
func inOwnModule(src *source, tempDir string) ([]string, error) {
	if len(src.added) == 0 {
		return []string{src.pattern}, nil
	}
	overlay, err := json.Marshal(map[string]tree{"Replace": {filepath.Join(src.dir, addedFile): filepath.Join(tempDir, addedFile)}})
	if err != nil {
		return nil, err
	}
	args := []string{"-overlay", filepath.Join(tempDir, "overlay.json"), src.pattern}
	if src.pattern != "." {
		args = append(args, "./"+addedFile)
	}
	return args, tree{addedFile: src.addedText(), "overlay.json": string(overlay)}.write(tempDir)
}

func goCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = cmd.Environ()
	cmd.WaitDelay = time.Second
	return cmd
}

// requiresRaftmr reports whether dir is in a module that has its own raftmr.
func requiresRaftmr(ctx context.Context, dir string) bool {
	// Unlike "go list -m", this reads go.mod alone: a module that is broken in
	// some other way is still the one to build in, and to report on.
	goMod, err := goCommand(ctx, dir, "mod", "edit", "-json").Output()
	if err != nil {
		return false
	}
	if strings.Contains(string(goMod), `"`+raftmr.Module+`"`) {
		return true
	}
	workspace, _ := goCommand(ctx, dir, "list", "-m").Output() // none, if it fails
	return strings.Contains("\n"+string(workspace), "\n"+raftmr.Module+"\n")
}

// packageDir returns the folder of the package with that import path, if the
// current module knows one.
func packageDir(ctx context.Context, importPath string) string {
	if !strings.Contains(importPath, "/") || filepath.Ext(importPath) == ".go" {
		return ""
	}
	dir, err := goCommand(ctx, "", "list", "-find", "-f={{.Dir}}", "--", importPath).Output()
	if err != nil || strings.Count(string(dir), "\n") != 1 {
		return ""
	}
	return strings.TrimSuffix(string(dir), "\n")
}

var (
	lacksModule    = regexp.MustCompile(`missing go.sum entry|no required module provides|updates to go.mod needed|-mod=vendor`)
	packageHeading = regexp.MustCompile(`(?m)^# .*\n`)
	positionedFile = regexp.MustCompile(`(?m)^\S.*?\.go:`)
)

// diagnostics restates the output of a go command that ran in dir, with file
// names that make sense where the user is.
func diagnostics(output, dir string) string {
	here, _ := os.Getwd() // without it, names stay absolute
	output = packageHeading.ReplaceAllString(output, "")
	return strings.TrimSpace(positionedFile.ReplaceAllStringFunc(output, func(match string) string {
		path := strings.TrimSuffix(match, ":")
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if _, err := os.Stat(path); err != nil {
			return match
		}
		if relative, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(relative) {
			path = relative
		}
		return path + ":"
	}))
}
