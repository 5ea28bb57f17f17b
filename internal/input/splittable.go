package input

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/taskproto"
)

// UnsplitNote starts a plan's note about a large file that can't be split.
const UnsplitNote = "one task reads all of "

// filesToCut picks the files that are larger than size and can be read from
// the middle. It notes the large ones that can't.
func (p *Plan) filesToCut(ctx context.Context, size int64) ([]bool, error) {
	files := p.input.Files
	cut := make([]bool, len(files))
	if p.input.NoSplit {
		return cut, nil
	}
	var large []int
	for i, file := range files {
		if file.Size > size {
			large = append(large, i)
		}
	}
	obstacles := make([]string, len(large))
	err := inParallel(ctx, len(large), func(ctx context.Context, i int) (err error) {
		obstacles[i], err = p.obstacle(ctx, files[large[i]])
		cut[large[i]] = obstacles[i] == ""
		return err
	})
	if err != nil {
		return nil, err
	}
	counts := make(map[string]int)
	for _, obstacle := range obstacles {
		counts[obstacle]++
	}
	for i, obstacle := range obstacles {
		if count := counts[obstacle]; obstacle != "" && count > 0 {
			file := files[large[i]]
			note := fmt.Sprintf("%s%s (%s)", UnsplitNote, file.Name, humanize.IBytes(uint64(file.Size)))
			if count > 1 {
				note += fmt.Sprintf(", and likewise %d more", count-1)
			}
			p.Notes = append(p.Notes, note+": "+obstacle)
			delete(counts, obstacle)
		}
	}
	return cut, nil
}

// obstacle says why a file can't be split, or is empty if it can.
func (p *Plan) obstacle(ctx context.Context, file manifest.File) (string, error) {
	var head []byte
	if formatByName(file.Name) == nil {
		var err error
		if head, err = readHead(ctx, file); err != nil {
			return "", err
		}
	}
	isCSV := strings.EqualFold(path.Ext(file.Name), ".csv")
	switch encoded := encodedAs(file.Name, head, p.charset); {
	case encoded != "":
		return encoded + " can't be split", nil
	case overlapsItself(p.options.Delimiter):
		return fmt.Sprintf("the delimiter %q can overlap itself, so a file can't be split", p.options.Delimiter), nil
	case isCSV && p.options.Header == taskproto.HeaderUnset:
		return "a CSV file isn't split, as it may have a header or quoted line breaks; " +
			"if each line is one record, pass --header skip, repeat or none", nil
	}
	return "", nil
}

// overlapsItself reports whether a delimiter ends as it starts, like "\n\n".
// Where such a record ends depends on where the reading began.
func overlapsItself(delimiter string) bool {
	for n := 1; n < len(delimiter); n++ {
		if strings.HasSuffix(delimiter, delimiter[:n]) {
			return true
		}
	}
	return false
}
