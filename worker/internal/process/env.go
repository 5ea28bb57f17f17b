package process

import (
	"os"
	"os/exec"
	"runtime"
)

// inherited are the worker's variables that a task sees. The list is short so
// that storage credentials stay with the worker, and so that a job that runs
// embedded, in a user's shell, also runs on a cluster.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "TZ"}

// environment builds a task's variables. The job's own come last, and so win.
func environment(workDir, tempDir string, own []string) []string {
	// Text is UTF-8 but sorts by bytes, as the engine's keys do.
	characters := "C.UTF-8"
	if runtime.GOOS == "darwin" {
		characters = "UTF-8"
	}
	env := []string{"LC_COLLATE=C", "LC_CTYPE=" + characters, "PWD=" + workDir, "TMPDIR=" + tempDir}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return (&exec.Cmd{Env: append(env, own...)}).Environ() // Environ keeps the last value of each name.
}
