package command

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/raftmr/raftmr/mr/mrtest"
)

// captureLog sends the task's log to a file, and returns its path.
func captureLog(t *testing.T) string {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	stderr := os.Stderr
	os.Stderr = log
	t.Cleanup(func() {
		os.Stderr = stderr
		log.Close()
	})
	return log.Name()
}

// loopUntil is a shell loop that waits for a condition, for at most 20 seconds.
func loopUntil(condition string) string {
	return "until " + condition + " || ((SECONDS > 20)); do sleep 0.05; done"
}

func TestATaskSaysThatItWaitsForABackgroundProgram(t *testing.T) {
	for redirect, want := range map[string]string{"": "a\nlate\n", "2>/dev/null": "a\nlate\n", ">/dev/null": "a\n"} {
		log := captureLog(t)
		mapper := "{ " + loopUntil("grep -q background "+log) + "; echo late; } " + redirect + " & cat"
		expectText(t, mustRun(t, commands{Mapper: mapper}, "a\n", mrtest.Config{MapOnly: true}).Text(), want)
		if text, _ := os.ReadFile(log); strings.Count(string(text), ">/dev/null 2>&1 &") != 1 {
			t.Errorf("with %q the log is %q", redirect, text)
		}
	}
}

func TestAFailedCommandDoesNotWaitForItsBackgroundProgram(t *testing.T) {
	log := captureLog(t)
	// The log is removed when the test ends, which ends the background program.
	mapper := "{ " + loopUntil("[ ! -e "+log+" ]") + "; echo gave up >&2; } & echo last words >&2; exit 3"
	if _, err := try(t, commands{Mapper: mapper}, "a\n", mrtest.Config{}); err == nil || !strings.Contains(err.Error(), "failed with exit status 3") {
		t.Errorf("error %v", err)
	}
	text, _ := os.ReadFile(log)
	expectText(t, string(text), "last words\n")
}
