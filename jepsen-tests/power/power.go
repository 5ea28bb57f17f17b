// Package power works out what a disk would hold after a loss of power.
//
// It assumes only what POSIX promises. A file keeps the content that it had when
// it was last synced, and a folder keeps the names that it had when it was last
// synced. So a file that was never synced comes back empty, and a file whose
// folder was not synced after its creation does not come back at all. Real file
// systems often keep more, which is why a missing sync is so hard to notice.
package power

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// Disk records what has been synced. The zero value is ready for use, and it is
// safe for concurrent use.
type Disk struct {
	mu    sync.Mutex
	files map[inode]*file
}

type inode struct{ device, number uint64 }

func inodeOf(info fs.FileInfo) inode {
	stat := info.Sys().(*syscall.Stat_t)
	return inode{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev has other types on other systems.
}

// file is the synced state of a file or a folder.
type file struct {
	// handle stays open so that the inode's number is not given to another file.
	handle  *os.File
	info    fs.FileInfo
	content bytes.Buffer
	entries map[string]*file
}

// open returns the record of the file at path, which is new if the file is.
func (d *Disk) open(path string) (*file, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	if known := d.files[inodeOf(info)]; known != nil {
		return known, handle.Close()
	}
	if d.files == nil {
		d.files = map[inode]*file{}
	}
	d.files[inodeOf(info)] = &file{handle: handle, info: info}
	return d.files[inodeOf(info)], nil
}

// Sync records that the file or folder at path is being synced. It does nothing
// if the path has gone, as it does when the process that syncs is killed.
func (d *Disk) Sync(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f, err := d.open(path)
	if err != nil {
		return
	}
	_, _ = f.handle.Seek(0, 0) // Files and folders can always seek.
	if !f.info.IsDir() {
		f.content.Reset()
		_, _ = f.content.ReadFrom(f.handle) // What can't be read is lost, which a checker reports.
		return
	}
	names, _ := f.handle.Readdirnames(0) // A folder that was removed has no names.
	f.entries = map[string]*file{}
	for _, name := range names {
		if entry, err := d.open(filepath.Join(descriptorPath(f.handle), name)); err == nil {
			f.entries[name] = entry
		}
	}
}

// descriptorPath names an open folder, wherever it has been moved.
func descriptorPath(handle *os.File) string {
	return "/proc/self/fd/" + strconv.Itoa(int(handle.Fd()))
}

// Revert drops every change to the file or tree at path that was not synced,
// which may be its creation. Nothing else may be writing there.
func (d *Disk) Revert(path string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	parent, err := d.open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return d.restore(path, parent.entries[filepath.Base(path)])
}

// restore makes path hold the synced state of f, or nothing if f is nil. It
// leaves alone whatever is already right.
func (d *Disk) restore(path string, f *file) error {
	if f == nil {
		return os.RemoveAll(path)
	}
	if info, err := os.Lstat(path); err != nil || !os.SameFile(info, f.info) {
		if err := d.recreate(path, f); err != nil {
			return err
		}
	}
	if !f.info.IsDir() {
		if content, err := os.ReadFile(path); err != nil || bytes.Equal(content, f.content.Bytes()) {
			return err
		}
		return os.WriteFile(path, f.content.Bytes(), f.info.Mode())
	}
	present, err := os.ReadDir(path)
	names := slices.Collect(maps.Keys(f.entries))
	for _, entry := range present {
		if f.entries[entry.Name()] == nil {
			names = append(names, entry.Name())
		}
	}
	for _, name := range names {
		err = errors.Join(err, d.restore(filepath.Join(path, name), f.entries[name]))
	}
	return err
}

// recreate puts an empty file or folder at path, which f then stands for.
func (d *Disk) recreate(path string, f *file) error {
	err := os.RemoveAll(path)
	if f.info.IsDir() {
		err = errors.Join(err, os.Mkdir(path, f.info.Mode()))
	} else {
		err = errors.Join(err, os.WriteFile(path, nil, f.info.Mode()))
	}
	if err != nil {
		return err
	}
	fresh, err := d.open(path)
	if err != nil {
		return err
	}
	delete(d.files, inodeOf(f.info))
	f.handle.Close()
	f.handle, f.info = fresh.handle, fresh.info
	d.files[inodeOf(f.info)] = f
	return nil
}

// Close forgets everything.
func (d *Disk) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range d.files {
		f.handle.Close()
	}
	d.files = nil
}
