package command

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/raftmr/raftmr/mr"
)

// attempt runs one step's command, any number of times, in a folder of its own.
type attempt struct {
	*job
	step
	task *mr.Task
	// dir is the working directory, tempDir is TMPDIR, and the files left in
	// outputDir join the job's output.
	dir, tempDir, outputDir string
	program                 program
	env                     []string
	ignoreReports           bool

	// These serve one process after another.
	stdout blockReader
	stderr *bufio.Reader

	// unread counts the processes that left input unread, the first on firstUnread.
	unread      int
	firstUnread string
}

// inAttempt makes the folder, calls work, and clears up.
func (j *job) inAttempt(t *mr.Task, s step, work func(*attempt) error) error {
	root, err := os.MkdirTemp(t.Job().ScratchDir, s.role+"-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root) // the worker removes what this can't
	a := &attempt{
		job: j, step: s, task: t,
		dir:       filepath.Join(root, "work"),
		tempDir:   filepath.Join(root, "tmp"),
		outputDir: filepath.Join(root, "output"),
		stdout:    blockReader{loneCR: j.hadoop != nil, buffer: t.NewBuffer()},
		stderr:    bufio.NewReaderSize(nil, maxReportBytes),
	}
	defer a.stdout.buffer.Free()
	if err := a.makeFolders(); err != nil {
		return err
	}
	if a.program, err = a.findProgram(); err != nil {
		return err
	}
	a.env = a.variables()
	if err := work(a); err != nil {
		return err
	}
	a.noteUnread()
	return a.publishSideFiles()
}

// makeFolders links the shipped files into the working directory, as Hadoop
// does: copies would cost every task their size.
func (a *attempt) makeFolders() error {
	for _, dir := range []string{a.dir, a.tempDir, a.outputDir} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	shipped, err := filepath.Abs(a.shipped)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(shipped)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(shipped, entry.Name())
		if entry.Type().IsRegular() {
			// Scripts lose this bit on their way through mail, zip and Windows.
			if err := makeExecutable(path); err != nil {
				return err
			}
		}
		if err := os.Symlink(path, filepath.Join(a.dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func makeExecutable(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&0o100 != 0 {
		return err
	}
	return os.Chmod(path, info.Mode()|0o100)
}

func (a *attempt) noteUnread() {
	switch {
	case a.unread == 0:
	case a.firstUnread == "":
		a.task.Note(fmt.Sprintf("the %s left some of its input unread", a.role))
	case a.unread == 1:
		a.task.Note(fmt.Sprintf("the %s left some of %s unread", a.role, a.firstUnread))
	default:
		a.task.Note(fmt.Sprintf("the %s left some of %d files unread, %s first", a.role, a.unread, a.firstUnread))
	}
}

func (a *attempt) publishSideFiles() error {
	files := os.DirFS(a.outputDir)
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		_, err = io.Copy(a.task.Create(name), file)
		return errors.Join(err, file.Close())
	})
}
