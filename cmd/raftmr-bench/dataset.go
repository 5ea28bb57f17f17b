package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/raftmr/raftmr/cmd/internal/corpus"
)

const inputFiles = 8

// dataset is an input, made on first use.
type dataset struct {
	name  string
	files int
	bytes int64
	line  func() (corpus.Line, error)
	// script, if set, is a DuckDB script that makes the files in place of line.
	script string
	// compress is the command that replaces each file, if any.
	compress []string
}

func (b *bench) generated(name string, line func() corpus.Line) dataset {
	return dataset{name: name, files: inputFiles, bytes: b.bytes, line: func() (corpus.Line, error) { return line(), nil }}
}

func (b *bench) scripted(name string) dataset {
	return dataset{name: name, files: inputFiles, bytes: b.bytes, script: b.program("duckdb/make-" + name + ".sql")}
}

func (b *bench) text() dataset {
	return b.generated("text", func() corpus.Line { return corpus.ZipfText(corpus.Latin, 500_000, b.seed) })
}

func (b *bench) lines() dataset {
	return b.generated("lines", func() corpus.Line { return corpus.RandomLines("", 100) })
}

func (b *bench) accessLog() dataset {
	return b.generated("log", func() corpus.Line { return corpus.AccessLog(2_000_000) })
}

func (d dataset) sized(files int, bytes int64) dataset {
	d.files, d.bytes = files, bytes
	return d
}

func (d dataset) compressed(command ...string) dataset {
	d.name, d.compress = d.name+"-"+command[0], command
	return d
}

// sampled draws from the plain ASCII lines of the real files that match a
// suffix. On those, every contender agrees what a word is.
func (b *bench) sampled(name, root, suffix string) dataset {
	return dataset{name: name, files: inputFiles, bytes: b.bytes, line: func() (corpus.Line, error) {
		var lines []string
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || !strings.HasSuffix(path, suffix) {
				return err
			}
			content, err := os.ReadFile(path)
			for line := range strings.SplitSeq(string(content), "\n") {
				if len(line) < 4096 && !strings.ContainsFunc(line, func(r rune) bool { return r >= utf8.RuneSelf || (unicode.IsControl(r) && r != '\t') }) {
					lines = append(lines, line)
				}
			}
			return err
		})
		if err == nil && len(lines) == 0 {
			err = fmt.Errorf("%s has no text", root)
		}
		return corpus.Shuffled(lines), err
	}}
}

// prepare returns the dataset's folder, with its files in the page cache.
func (b *bench) prepare(ctx context.Context, d dataset) (string, error) {
	dir := filepath.Join(b.dir, fmt.Sprintf("%s-%d-%d-%d", d.name, d.files, d.bytes, b.seed))
	if _, err := os.Stat(dir); err != nil {
		if err := b.generate(ctx, d, dir); err != nil {
			return "", err
		}
	}
	return dir, exec.CommandContext(ctx, "find", dir, "-type", "f", "-exec", "cat", "{}", "+").Run()
}

func (b *bench) generate(ctx context.Context, d dataset, dir string) error {
	draft := dir + ".draft"
	defer os.RemoveAll(draft)
	if err := b.write(ctx, d, draft); err != nil {
		return err
	}
	if d.compress != nil {
		if _, err := printed(exec.CommandContext(ctx, d.compress[0], append(d.compress[1:], "-r", draft)...)); err != nil {
			return err
		}
	}
	return os.Rename(draft, dir)
}

func (b *bench) write(ctx context.Context, d dataset, dir string) error {
	if d.script == "" {
		line, err := d.line()
		if err != nil {
			return err
		}
		return corpus.Write(dir, d.files, d.bytes, b.seed, line)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "duckdb", "-bail", "-init", b.program("duckdb/draw.sql"), "-f", d.script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), fmt.Sprint("BYTES=", d.bytes), fmt.Sprint("SEED=", b.seed))
	_, err := printed(cmd)
	return err
}
