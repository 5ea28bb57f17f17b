package demo

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheCheckAcceptsOnlyTheRightCounts(t *testing.T) {
	folder := func(text string) string {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "file"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	input := folder("a b\na\n")
	for output, right := range map[string]bool{"a\t2\nb\t1\n": true, "a\t2\n": false, "a\t1\nb\t1\n": false, "a\t2\nb\t1\nb\t1\n": false} {
		if _, err := compareCounts(input, folder(output)); (err == nil) != right {
			t.Errorf("output %q gave %v", output, err)
		}
	}
}
