package command

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/raftmr/raftmr/internal/engine"
	"github.com/raftmr/raftmr/internal/id"
)

// fileRunner runs the command of "raftmr each" on one file after another.
type fileRunner struct {
	*attempt
	engine          *engine.Task
	takesIn, hasOut bool
	// inDir is for copies of input files, and outDir for {out}. Both paths are plain.
	inDir, outDir string
	null          *os.File
	// spool starts with the stdout of the last run, which was printed bytes long. It
	// waits there because only the output of a run that succeeds may be kept.
	spool   *os.File
	printed int64
	buffer  []byte
}

// fileFailure says why the command failed on one file. Any other error fails the task.
type fileFailure struct {
	reason string
	// final means that another run would fail too.
	final bool
}

func (f *fileFailure) Error() string { return f.reason }

// eachFile does a map task. It emits the name of each file that fails, with the reason.
func (a *attempt) eachFile(in *engine.Input, maxAttempts int, failures *engine.Sink) (err error) {
	r := &fileRunner{
		attempt: a, engine: (*engine.Task)(a.task), buffer: make([]byte, 64<<10),
		takesIn: hasPlaceholder(a.text, inPlaceholder), hasOut: hasPlaceholder(a.text, outPlaceholder),
	}
	a.counted = map[counter]int64{}
	root := a.root
	if !isPlain(root) {
		root = filepath.Join("/tmp", "raftmr-each-"+id.Random(16))
		if err := os.Symlink(a.root, root); err != nil {
			return fmt.Errorf("the task's folder %q has characters that are special to a shell, so it needs a link in /tmp: %w", a.root, err)
		}
		defer os.Remove(root)
	}
	r.inDir, r.outDir = filepath.Join(root, "in"), filepath.Join(root, "out")
	if err := errors.Join(os.Mkdir(r.inDir, 0o700), os.Mkdir(r.outDir, 0o700)); err != nil {
		return err
	}
	if r.null, err = os.Open(os.DevNull); err != nil {
		return err
	}
	defer r.null.Close()
	if r.spool, err = os.Create(filepath.Join(root, "stdout")); err != nil {
		return err
	}
	defer r.spool.Close()

	for in.NextFile() {
		name := in.Segment().Name
		a.task.SetStatus(name)
		err := r.doFile(in, maxAttempts)
		if failure, ok := errors.AsType[*fileFailure](err); ok {
			failures.Emit([]byte(name), []byte(failure.reason))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// doFile runs the command on the current file until it succeeds, and stores the result.
func (r *fileRunner) doFile(in *engine.Input, maxAttempts int) error {
	segment := in.Segment()
	inPath, outPath := segment.Location, filepath.Join(r.outDir, plainName(segment.Result))
	if isPlain(inPath) || !r.takesIn && filepath.IsAbs(inPath) {
		in.CheckFile()
	} else {
		inPath = filepath.Join(r.inDir, plainName(segment.Name))
		defer os.Remove(inPath)
		in.SaveFile(inPath)
	}
	if r.hasOut {
		defer os.RemoveAll(outPath)
	}
	for runs := 1; r.task.Err() == nil; runs++ {
		clear(r.counted)
		err := r.run(segment, inPath, outPath)
		if err == nil {
			err = r.keepResult(segment.Result, outPath)
		}
		failure, failed := errors.AsType[*fileFailure](err)
		if !failed {
			for c, n := range r.counted {
				r.engine.Attribute(segment.Result, c.group, c.name, n)
			}
			return err
		}
		r.takeBackCounts()
		cause, _, _ := strings.Cut(failure.reason, "\n")
		fmt.Fprintf(os.Stderr, "raftmr: the command failed on %q: %s\n", segment.Name, cause)
		if failure.final || runs >= maxAttempts {
			return err
		}
	}
	return nil
}

// run runs the command once. Unlike a mapper, it is fed nothing and its output is not cut into lines.
func (r *fileRunner) run(segment engine.Segment, inPath, outPath string) (err error) {
	stdin := r.null
	if !r.takesIn {
		if stdin, err = os.Open(inPath); err != nil {
			return err
		}
		defer stdin.Close()
	}
	var stdout, stderr ends
	if stderr.r, stderr.w, err = os.Pipe(); err != nil {
		return err
	}
	defer stderr.close()
	if r.hasOut {
		stdout = stderr
		err = os.RemoveAll(outPath) // An earlier run may have left something there.
	} else if stdout.r, stdout.w, err = os.Pipe(); err == nil {
		defer stdout.close()
	}
	if err != nil {
		return err
	}
	env := slices.Concat(r.env, r.fileVariables(segment))
	cmd, err := r.program.withPaths(inPath, outPath).start(r.dir, env, stdin, stdout.w, stderr.w)
	if err != nil {
		return fmt.Errorf("starting the command: %w%s", err, r.startHint())
	}
	stdout.w.Close()
	stderr.w.Close()

	var spooler sync.WaitGroup
	if !r.hasOut {
		spooler.Go(func() { r.spoolStdout(stdout.r) })
	}
	wait := sync.OnceValue(cmd.Wait)
	stopWatching := r.watchExit(wait, new(atomic.Bool), stdout.r, stderr.r)
	seen := r.readStderr(stderr.r)
	spooler.Wait()
	err = wait()
	stopWatching()

	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		// With 126 and 127 a shell says that it could not start a program.
		status := exit.ExitCode()
		return &fileFailure{exit.Error() + r.stderrTail() + r.hint(exit, seen), status == 126 || status == 127}
	} else if seen.binaryInput {
		return &fileFailure{"grep held back lines that aren't UTF-8 text; use grep -a", true}
	}
	return err
}

func (r *fileRunner) spoolStdout(stdout *os.File) {
	var err error
	r.printed, err = io.CopyBuffer(io.NewOffsetWriter(r.spool, 0), struct{ io.Reader }{stdout}, r.buffer)
	// The pipe is closed here only if the command has failed; see watchExit.
	if err != nil && !errors.Is(err, os.ErrClosed) {
		r.engine.FailHost("saving the command's stdout", err)
		stdout.Close()
	}
}

// keepResult copies what a successful run made to the job's output.
func (r *fileRunner) keepResult(name, outPath string) error {
	if !r.hasOut {
		r.engine.WriteFile(name, io.NewSectionReader(r.spool, 0, r.printed), r.buffer)
		return nil
	}
	info, err := os.Stat(outPath)
	if err != nil || !info.Mode().IsRegular() {
		return &fileFailure{reason: "it exited with status 0, but wrote no file at {out}" + r.stderrTail()}
	}
	result, err := os.Open(outPath)
	if err != nil {
		return &fileFailure{reason: cmp.Or(errors.Unwrap(err), err).Error() + " on {out}"}
	}
	defer result.Close()
	r.engine.WriteFile(name, result, r.buffer)
	return nil
}
