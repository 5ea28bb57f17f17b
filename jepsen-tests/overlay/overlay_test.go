package overlay

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestEveryEditStillFitsTheSource(t *testing.T) {
	for _, bug := range append(Bugs, Bug{Name: "no bug"}) {
		files, err := Apply("../..", bug.Build())
		if err != nil {
			t.Errorf("%s: %v", bug.Name, err)
		}
		for path, text := range files {
			if _, err := parser.ParseFile(token.NewFileSet(), path, text, 0); err != nil {
				t.Errorf("%s: %v", bug.Name, err)
			}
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
