package main

import (
	"testing"

	"github.com/raftmr/raftmr/mr"
	"github.com/raftmr/raftmr/mr/jobs"
	"github.com/raftmr/raftmr/mr/mrtest"
)

func TestTheCommonestWordsInTwoSteps(t *testing.T) {
	text := "g f e d c b a h i j k l m n o p q r s t\nz z z z z z z z z z y y y y y y y y y\n"
	counts := mrtest.Run(t, jobs.WordCount(), mrtest.Config{Files: map[string]string{"text": text}, Reducers: 2})
	top := mrtest.Run(t, job, mrtest.Config{Files: counts.Files, Options: mr.Options{Params: map[string]string{"n": "3"}}})
	if got, want := top.Text(), "z\t10\ny\t9\na\t1\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
