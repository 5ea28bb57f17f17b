package demo

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// compareCounts counts the input's words in the plainest way, and fails unless
// the output says the same. It returns the number of distinct words.
func compareCounts(input, output string) (int, error) {
	want := map[string]int{}
	err := eachLine(input, func(line string) error {
		for word := range strings.FieldsSeq(line) {
			want[word]++
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	distinct := len(want)
	err = eachLine(output, func(line string) error {
		word, count, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if count != strconv.Itoa(want[word]) {
			return fmt.Errorf("the output has %q, and a sequential count gives %d", line, want[word])
		}
		delete(want, word)
		return nil
	})
	if err == nil && len(want) > 0 {
		err = fmt.Errorf("the output lacks %d words", len(want))
	}
	return distinct, err
}

func eachLine(dir string, visit func(string) error) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(content)) {
			if err := visit(line); err != nil {
				return err
			}
		}
	}
	return nil
}
