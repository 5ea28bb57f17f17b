package overlay

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestEveryEditStillFitsTheSource(t *testing.T) {
	for _, bug := range Bugs {
		if _, err := Apply("../..", bug.Build()); err != nil {
			t.Errorf("%s: %v", bug.Name, err)
		}
	}
}

func TestEveryPlantedBugCompiles(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles a package for each bug")
	}
	root, err := Root()
	if err != nil {
		t.Fatal(err)
	}
	for _, bug := range Bugs {
		flag, err := Write(root, t.TempDir(), bug.Edits)
		if err != nil {
			t.Fatalf("%s: %v", bug.Name, err)
		}
		// Optimizing would take most of the time, and finds no errors.
		build := exec.Command("go", "build", "-gcflags=-N -l", flag)
		for _, edit := range bug.Edits {
			build.Args = append(build.Args, filepath.Join(root, filepath.Dir(edit.File)))
		}
		if output, err := build.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", bug.Name, err, output)
		}
	}
}

func TestAnEditNeedsItsAnchorExactlyOnce(t *testing.T) {
	for _, old := range []string{"no such text", "\n"} {
		if _, err := Apply("../..", []Edit{{File: "go.mod", Old: old}}); err == nil {
			t.Errorf("an edit of %q was made", old)
		}
	}
}
