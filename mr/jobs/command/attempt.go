package command

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/raftmr/raftmr/mr"
)

// attempt runs one step's command, any number of times, in a folder of its own.
type attempt struct {
	*job
	step
	task *mr.Task
	*folders
	env           environment
	ignoreReports bool

	// These serve one process after another.
	stdout blockReader
	stderr *bufio.Reader
	// logged is the end of what the last process wrote to its log.
	logged []byte
	// counted is what has been reported for counters, if it may have to be taken back.
	counted map[counter]int64

	// leftUnread is set once a process has ended without reading all of its input.
	leftUnread bool
}

// inAttempt finds folders, calls work, and clears up.
func (j *job) inAttempt(t *mr.Task, s step, work func(*attempt) error) (err error) {
	a := &attempt{
		job: j, step: s, task: t,
		stdout: blockReader{loneCR: j.hadoop != nil, buffer: t.NewBuffer()},
		stderr: bufio.NewReaderSize(nil, maxReportBytes),
	}
	defer a.stdout.buffer.Free()
	if spare, ok := j.spareFolders.LoadAndDelete(s.role); ok {
		a.folders = spare.(*folders)
	} else if a.folders, err = newFolders(t.Job().ScratchDir, s.role, t.Options().WorkDir, j.shipped); err != nil {
		return err
	}
	reusable := false
	defer func() {
		if reusable {
			j.spareFolders.Store(s.role, a.folders)
		} else {
			a.remove()
		}
	}()
	a.env = a.variables()
	if a.program.path == "" {
		if a.program, err = a.findProgram(); err != nil {
			return err
		}
	}
	if err := work(a); err != nil {
		return err
	}
	if a.leftUnread {
		// The note names no file, so that the same note from many tasks is shown once.
		t.Note(fmt.Sprintf("the %s left some of its input unread", a.role))
	}
	reusable = a.untouched()
	return a.publishSideFiles()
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
