package command

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// folders are where an attempt's commands work. Making and removing them costs as
// much as a small task, so the next attempt gets them if they are still as new.
type folders struct {
	// dir is the working directory, tempDir is TMPDIR, and the files left in
	// outputDir join the job's output. All that is the attempt's own is under root.
	root, dir, tempDir, outputDir string
	// made has the attributes of each folder when it was new, or nil if they are unknown.
	made map[string]fs.FileInfo
	// program is what the command starts in these folders, once that has been looked up.
	program program
}

// newFolders makes the folders for a role under scratch. If workDir is set, the commands work there.
func newFolders(scratch, role, workDir, shipped string) (*folders, error) {
	root, err := os.MkdirTemp(scratch, role+"-")
	if err != nil {
		return nil, err
	}
	f := &folders{root: root, dir: workDir, tempDir: filepath.Join(root, "tmp"), outputDir: filepath.Join(root, "output"), made: map[string]fs.FileInfo{}}
	own := []string{root, f.tempDir, f.outputDir}
	err = errors.Join(os.Mkdir(f.tempDir, 0o700), os.Mkdir(f.outputDir, 0o700))
	if workDir == "" {
		f.dir = filepath.Join(root, "work")
		own, err = append(own, f.dir), errors.Join(err, f.linkShipped(shipped))
	}
	if err != nil {
		f.remove()
		return nil, err
	}
	// Dating the folders back makes a change show however soon it comes.
	past := time.Now().Add(-time.Minute)
	for _, path := range own {
		if f.made[path] = nil; os.Chtimes(path, past, past) == nil {
			f.made[path], _ = os.Lstat(path)
		}
	}
	return f, nil
}

// linkShipped links the shipped files into the working directory, as Hadoop
// does, since copies would cost every task their size. If a task changes one of
// them, the worker gives the next task a new process with the original files.
func (f *folders) linkShipped(shipped string) error {
	if err := os.Mkdir(f.dir, 0o700); err != nil {
		return err
	}
	shipped, err := filepath.Abs(shipped)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(shipped)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := os.Symlink(filepath.Join(shipped, entry.Name()), filepath.Join(f.dir, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// untouched reports whether nothing has been added to the folders or taken from them.
func (f *folders) untouched() bool {
	for path, made := range f.made {
		now, err := os.Lstat(path)
		if err != nil || made == nil || !os.SameFile(now, made) || now.Mode() != made.Mode() || !now.ModTime().Equal(made.ModTime()) {
			return false
		}
	}
	return true
}

func (f *folders) remove() { _ = os.RemoveAll(f.root) } // The worker removes what this can't.
