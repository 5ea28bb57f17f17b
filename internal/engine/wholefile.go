package engine

// This file serves a stage that hands whole files to another program, and takes
// whole files back. Each file counts as one record. A failure fails the task.

import (
	"io"
	"os"
)

// CheckFile stands for reading the current file, if another program reads it at
// its Location. The worker checks, now and when the task ends, that it is still
// the file that the job listed.
func (in *Input) CheckFile() {
	in.advance(0)
	_ = in.ReadWhole(func(io.Reader) error { return nil })
	in.task.result.Stats.BytesIn += in.segment.Length
}

// SaveFile copies the current file to a local path.
func (in *Input) SaveFile(path string) {
	in.advance(0)
	err := in.ReadWhole(func(content io.Reader) error {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		defer file.Close()
		// The stream ends early if the worker fails to read the file.
		if _, err := io.CopyN(file, content, in.segment.Length); err != nil {
			return err
		}
		return file.Close()
	})
	if err != nil {
		in.task.failHost("copying "+in.segment.Name, err)
	}
}

// WriteFile adds a file to the job's output, by way of the buffer, and closes it
// at once. The name is as in [Task.Create].
func (t *Task) WriteFile(name string, content io.Reader, buffer []byte) {
	t.mu.Lock()
	o := t.output(name)
	t.mu.Unlock()
	for more := true; more && t.Err() == nil; {
		n, err := io.ReadFull(content, buffer)
		if more = err == nil; !more && err != io.EOF && err != io.ErrUnexpectedEOF { //nolint:errorlint // ReadFull doesn't wrap them.
			t.failHost("reading the content of "+name, err)
		}
		o.buffer = buffer[:n]
		o.flush()
	}
	o.close()
	o.buffer, o.lines = nil, 1
}

// Attribute notes that n of a counter, which Count has been given, came from making one file of the output.
func (t *Task) Attribute(file, group, name string, n int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := &t.result.Stats
	if stats.CountersByResult == nil {
		stats.CountersByResult = map[string]map[string]int64{}
	}
	if stats.CountersByResult[file] == nil {
		stats.CountersByResult[file] = map[string]int64{}
	}
	stats.CountersByResult[file][group+"."+name] += n
}
