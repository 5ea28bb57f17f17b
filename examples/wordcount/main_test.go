package main

import (
	"testing"

	"github.com/raftmr/raftmr/mr/mrtest"
)

func TestCountsWordsAcrossFiles(t *testing.T) {
	result := mrtest.Run(t, job, mrtest.Config{Files: map[string]string{
		"a.txt": "to be, or not\n",
		"b.txt": "to be\n",
	}})
	if got, want := result.Text(), "be\t2\nnot\t1\nor\t1\nto\t2\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
