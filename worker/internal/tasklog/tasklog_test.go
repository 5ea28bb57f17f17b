package tasklog

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/raftmr/raftmr/internal/id"
)

const testJob = id.Job("00000000000000aa")

func logOf(pieces ...string) *Log {
	l := new(Log)
	for _, piece := range pieces {
		_, _ = l.Write([]byte(piece))
	}
	return l
}

func TestLogKeepsBothEndsHoweverItIsWritten(t *testing.T) {
	var all []byte
	for i := 0; len(all) < 4*(HeadBytes+TailBytes); i++ {
		all = fmt.Appendf(all, "line %d\n", i)
	}
	for _, size := range []int{0, 10, HeadBytes + 1, HeadBytes + TailBytes, HeadBytes + TailBytes + 1, len(all)} {
		want := all[:size]
		if over := size - HeadBytes - TailBytes; over > 0 {
			want = fmt.Appendf(nil, "%s\n[%d bytes left out]\n%s", want[:HeadBytes], over, want[size-TailBytes:])
		}
		for _, step := range []int{7, 32 << 10, len(all)} {
			l := new(Log)
			for at := 0; at < size; at += step {
				_, _ = l.Write(all[at:min(at+step, size)])
			}
			if got := l.Text(); !bytes.Equal(got, want) {
				t.Errorf("%d bytes in steps of %d: kept %d bytes, want %d other ones", size, step, len(got), len(want))
			}
		}
	}
}

func TestExcerpt(t *testing.T) {
	noise, stacks := strings.Repeat("noise\n", 100_000), strings.Repeat("goroutine\n", 1000)
	for name, test := range map[string]struct {
		log  *Log
		want string
	}{
		"short":                   {logOf("boom\n"), "boom"},
		"the end, whole lines":    {logOf(noise, "ValueError: x\n"), "noise\nValueError: x"},
		"one long line":           {logOf(strings.Repeat("x", 100), "y"), strings.Repeat("x", 21) + "y"},
		"a panic's start":         {logOf(noise, "panic: boom\n", stacks), "panic: boom\ngorouti…"},
		"a runtime error":         {logOf("fatal error: map race\n", stacks), "fatal error: map ra…"},
		"another program's words": {logOf("fatal error: no x.h\n", noise, "ValueError: x\n"), "noise\nValueError: x"},
		"a panic only mentioned":  {logOf("no panic: fine\n", stacks, "x\n"), "goroutine\ngoroutine\nx"},
	} {
		if got := test.log.Excerpt(22); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestArchiveIsBoundedAcrossRestarts(t *testing.T) {
	dir, text := filepath.Join(t.TempDir(), "logs"), strings.Repeat("x", 100<<10)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	archive, err := OpenArchive(dir, 250<<10)
	must(err)
	must(archive.Save(testJob, 1, Printed, logOf().Text()))
	if _, err := os.Stat(dir); err == nil {
		t.Error("a silent attempt left something on disk")
	}
	must(archive.Save(testJob, 9, Printed, logOf(text).Text()))
	must(archive.Save(testJob, 10, Printed, logOf(text).Text()))
	must(os.Chtimes(archive.path(testJob, 9, Printed), time.Time{}, time.Now().Add(-time.Hour)))
	foreign := filepath.Join(dir, "notes.log")
	must(os.WriteFile(foreign, []byte(text+text+text), 0o600))

	archive, err = OpenArchive(dir, 250<<10)
	must(err)
	must(archive.Save(testJob, 11, Printed, logOf(text).Text()))
	for attempt, want := range map[id.Attempt]string{1: "", 9: "", 10: text, 11: text} {
		if got, err := archive.Read(testJob, attempt, Printed); err != nil || string(got) != want {
			t.Errorf("attempt %d: read %d bytes and %v, want %d", attempt, len(got), err, len(want))
		}
	}
	if _, err := os.Stat(foreign); err != nil {
		t.Errorf("a file that is no task's log: %v", err)
	}
	if _, err := archive.Read("../logs/"+testJob, 10, Printed); err == nil {
		t.Error("a path passed for a job id")
	}
}

func TestEchoPassesOnWholeLines(t *testing.T) {
	var shown []string
	echo := Echo{Show: func(lines []string) { shown = append(shown, lines...) }}
	long := strings.Repeat("x", maxLineBytes)
	for _, piece := range []string{"a", "b\r\n\nc\nd", "\n", long, "last"} {
		fmt.Fprint(&echo, piece)
	}
	echo.Flush()
	echo.Flush()
	if want := []string{"ab", "", "c", "d", long, "last"}; !slices.Equal(shown, want) {
		t.Errorf("the lines are %.20q", shown)
	}
}
