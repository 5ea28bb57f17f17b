package main

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	ct "github.com/raftmr/raftmr/internal/cluster/clustertest"
)

func TestASignalSentTwiceAtOnceIsOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals, requests := make(chan os.Signal), make(chan os.Signal, 3)
		defer close(signals)
		go dropEchoes(signals, requests)
		for _, step := range []struct {
			after time.Duration
			want  int
		}{{0, 1}, {10 * time.Millisecond, 1}, {time.Second, 2}} {
			time.Sleep(step.after)
			signals <- syscall.SIGTERM
			if synctest.Wait(); len(requests) != step.want {
				t.Fatalf("%d requests after a pause of %v, want %d", len(requests), step.after, step.want)
			}
		}
	})
}

func TestAJobGoesOnWhenNobodyReadsItsMessages(t *testing.T) {
	t.Parallel()
	dir := ct.WriteFiles(t, texts{"in": "b\na\n"})
	reader, writer, err := os.Pipe()
	ct.Must(t, err)
	defer writer.Close()
	ct.Must(t, reader.Close())
	run := ct.Command(t, "run", "sort", "--input", "in", "--output", "out")
	run.Dir, run.Stdout, run.Stderr = dir, writer, writer
	ct.Must(t, run.Run())
	wantParts(t, dir, onePart("a\nb\n"))
}
