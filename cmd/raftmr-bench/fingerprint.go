package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"path/filepath"
	"strings"
)

var fingerprintSeed = maphash.MakeSeed()

// fingerprint stands for the lines of a result, however they are spread over files.
type fingerprint struct {
	lines, sum uint64
	// disordered means that some line sorts before the one ahead of it.
	disordered bool
}

func (f fingerprint) compare(other fingerprint, sorted bool) error {
	switch {
	case f.lines != other.lines || f.sum != other.sum:
		return fmt.Errorf("its %d lines differ from the first contender's %d", other.lines, f.lines)
	case sorted && other.disordered:
		return errors.New("its lines are out of order")
	default:
		return nil
	}
}

func fingerprintOf(dir string, normalize func([]byte) []byte) (*fingerprint, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	f, last := &fingerprint{}, []byte(nil)
	for _, entry := range entries {
		if strings.ContainsAny(entry.Name()[:1], "._") {
			continue
		}
		file, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		lines := bufio.NewScanner(file)
		lines.Buffer(make([]byte, 1<<20), 64<<20)
		for lines.Scan() {
			// Classic jobs put a space, and Hadoop Streaming a tab, even after a key with no value.
			line := bytes.TrimRight(lines.Bytes(), " \t")
			if tab := bytes.IndexByte(line, '\t'); tab >= 0 {
				line[tab] = ' '
			}
			if normalize != nil {
				if line = normalize(line); line == nil {
					continue
				}
			}
			f.lines, f.sum = f.lines+1, f.sum+maphash.Bytes(fingerprintSeed, line)
			f.disordered, last = f.disordered || bytes.Compare(last, line) > 0, append(last[:0], line...)
		}
		if err := errors.Join(lines.Err(), file.Close()); err != nil {
			return nil, err
		}
	}
	return f, nil
}
