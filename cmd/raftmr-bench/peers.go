package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/raftmr/raftmr/cmd/internal/corpus"
)

func lacking(programs ...string) bool {
	return slices.ContainsFunc(programs, func(program string) bool {
		_, err := exec.LookPath(program)
		return err != nil
	})
}

// peer is a program that finds its job in variables, and runs in its output folder.
func (b *bench) peer(name string, missing bool, argv ...string) contender {
	return contender{name: name, missing: missing, run: func(ctx context.Context, input, output string) (usage, error) {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		// Hadoop insists on making the folder itself.
		if argv[0] != "java" {
			if err := os.Mkdir(output, 0o755); err != nil {
				return usage{}, err
			}
			cmd.Dir = output
		}
		return alone(cmd, "INPUT="+input, "OUTPUT="+output, "LITERAL="+corpus.RareLiteral, fmt.Sprint("THREADS=", slots), "LC_ALL=C")
	}}
}

func (b *bench) duckDB(job string) contender {
	return b.peer("DuckDB", lacking("duckdb"), "duckdb", "-bail", "-init", b.program("duckdb/setup.sql"), "-f", b.program("duckdb/"+job+".sql"))
}

// pythonPeer is a script that needs a package. Its time includes starting Python and importing that.
func (b *bench) pythonPeer(name, needs, script, job string) contender {
	missing := exec.Command("python3", "-c", "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))", needs).Run() != nil
	return b.peer(name, missing, "python3", "-B", b.program("python/"+script), job)
}

func (b *bench) shell(name, script string, args ...string) contender {
	return b.peer(name, lacking("bash", "mawk"), append([]string{"bash", "-euo", "pipefail", b.program("shell/" + script + ".sh")}, args...)...)
}

// sparkJars is the folder of pyspark's jars, or "" if it can't run here.
var sparkJars = sync.OnceValue(func() string {
	home, err := printed(exec.Command("python3", "-c", "import pyspark; print(pyspark.__path__[0])"))
	if err != nil || lacking("java") {
		return ""
	}
	return filepath.Join(home, "jars")
})

// hadoop is Hadoop's local mode. Compiling the job is not timed.
func (b *bench) hadoop(job string) contender {
	classes := filepath.Join(b.scratch, "classes")
	path := classes + ":" + sparkJars() + "/*"
	c := b.peer("Hadoop local", sparkJars() == "" || lacking("javac"), "java", "-Xmx4g", "-XX:+UseParallelGC", "-cp", path, "HadoopJobs", job, b.scratch)
	c.before = func(ctx context.Context, _ string) error {
		_, err := printed(exec.CommandContext(ctx, "javac", "-proc:none", "-d", classes, "-cp", path, b.program("HadoopJobs.java")))
		return err
	}
	return c
}

// sequential runs a classic job's two functions in one plain loop.
func (b *bench) sequential(job string) contender {
	module := filepath.Join(b.scratch, "sequential")
	c := b.peer("sequential Go", false, filepath.Join(module, "program"))
	c.before = func(ctx context.Context, _ string) error {
		_, err := printed(exec.CommandContext(ctx, "bash", "-eu", b.program("shell/build-sequential.sh"), module, b.program("sequential.go"), job))
		return err
	}
	return c
}
