// Package overlay builds variants of raftmr with `go build -overlay`: one with
// probes, and one for each planted bug. The source tree is never changed, and
// the shipped binary has no hooks.
package overlay

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Module is the path of raftmr's module.
const Module = "github.com/raftmr/raftmr"

// Edit replaces text in one file, named from the module's root.
type Edit struct {
	File string
	// Old must be there exactly once, so that a change to the product can't
	// quietly turn the edit into nothing. With All, it must be there at all.
	Old, New string
	All      bool
}

// Root returns the folder of the module that the working directory is in.
func Root() (string, error) {
	output, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", Module).Output()
	if err != nil {
		return "", fmt.Errorf("find raftmr's source: %w; run this from a clone, with Go on the PATH", err)
	}
	return strings.TrimSpace(string(output)), nil
}

// Apply returns the edited files' text, by path.
func Apply(root string, edits []Edit) (map[string]string, error) {
	files := map[string]string{}
	for _, edit := range edits {
		path := filepath.Join(root, edit.File)
		if files[path] == "" {
			original, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files[path] = string(original)
		}
		if count := strings.Count(files[path], edit.Old); count == 0 || count > 1 && !edit.All {
			return nil, fmt.Errorf("%s has %q %d times; bring the edit in jepsen-tests/overlay up to date", edit.File, edit.Old, count)
		}
		files[path] = strings.ReplaceAll(files[path], edit.Old, edit.New)
	}
	for path, text := range files {
		if strings.Contains(text, "probe.") {
			files[path] = strings.Replace(text, "\nimport (", "\nimport (\n\t\""+Module+"/jepsen-tests/probe\"", 1)
		}
	}
	return files, nil
}

// Write saves the edited files in dir, and returns the go command's flag for them.
func Write(root, dir string, edits []Edit) (flag string, err error) {
	files, err := Apply(root, edits)
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for path, text := range files {
		replace[path] = filepath.Join(dir, fmt.Sprintf("%d.go", len(replace)))
		if err := os.WriteFile(replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	index, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return "-overlay=" + path, os.WriteFile(path, index, 0o600)
}

// Build compiles a package of the module, with the edits, into the file at path.
func Build(ctx context.Context, root, pkg, path string, edits []Edit) error {
	dir, err := os.MkdirTemp("", "raftmr-overlay-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	flag, err := Write(root, dir, edits)
	if err != nil {
		return err
	}
	// Without debugging data it links faster, and a job is less to ship.
	build := exec.CommandContext(ctx, "go", "build", flag, "-ldflags=-s", "-o", path, pkg)
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, output)
	}
	return nil
}
