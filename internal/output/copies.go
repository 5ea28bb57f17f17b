package output

import (
	"io"
	"os"
	"sync"
)

// copies holds local copies of an attempt's files on S3, where an open upload can't
// be read back. A checkpoint is made from them.
type copies struct {
	dir string
	// worth says whether it is still worth copying, once the files have so many bytes.
	worth func(bytes int64) bool

	mu    sync.Mutex
	files map[string]*os.File
	bytes int64
	// dropped is set once the copies have been given up.
	dropped bool
}

// add returns the writer for one file's copy. It never fails: on any error, the copies are dropped.
func (c *copies) add(name string) io.Writer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dropped {
		return io.Discard
	}
	file, err := os.CreateTemp(c.dir, "part-")
	if err != nil {
		c.dropLocked()
		return io.Discard
	}
	c.files[name] = file
	return copyWriter{c, file}
}

type copyWriter struct {
	*copies
	file *os.File
}

func (w copyWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.bytes += int64(len(data)); w.dropped || !w.worth(w.bytes) {
		w.dropLocked()
	} else if _, err := w.file.Write(data); err != nil {
		w.dropLocked()
	}
	return len(data), nil
}

// path returns "" if there is no copy of the file.
func (c *copies) path(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if file := c.files[name]; file != nil {
		return file.Name()
	}
	return ""
}

func (c *copies) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked()
}

func (c *copies) dropLocked() {
	for _, file := range c.files {
		file.Close()
		_ = os.Remove(file.Name()) // What stays goes with the job's scratch.
	}
	c.files, c.dropped = nil, true
}
