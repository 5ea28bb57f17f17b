package input

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
)

// Default sizes come from the input alone, so that the output doesn't depend on
// the cluster. A small input is cut finely enough to busy a few slots, and a
// huge one coarsely enough to keep the number of tasks modest.
const (
	smallTaskBytes = 4 << 20
	largeTaskBytes = 64 << 20
	fewMaps        = 16
	manyMaps       = 100_000
	fewReducers    = 4
	manyReducers   = 2_000

	// compressionRatio is a guess at how much a compressed file holds.
	compressionRatio = 4
	// Opening a file takes about as long as mapping this many bytes.
	localOpenBytes = 1 << 10
	s3OpenBytes    = 256 << 10
)

type planner struct {
	*Plan
	options taskproto.Options
	charset encoding.Encoding
}

// NewPlan cuts a job's input into map tasks and chooses the number of
// reducers. It lists the input first if the client didn't.
func NewPlan(ctx context.Context, job *manifest.Manifest, traits taskproto.Traits) (*Plan, error) {
	charset, err := charsetByName(job.Input.Encoding)
	if err != nil {
		return nil, err
	}
	p := planner{&Plan{input: job.Input, listed: len(job.Input.Files) == 0}, job.Options, charset}
	if p.listed {
		if p.input.Files, err = List(ctx, job.Input); err != nil {
			return nil, err
		}
	}
	var data, work int64
	for _, file := range p.input.Files {
		data += dataBytes(file)
		work += dataBytes(file) + openBytes(file)
	}
	if p.Reducers = reducers(job.Reducers, traits, data); p.Reducers > wire.MaxReduces {
		return nil, badf("%d reducers are more than the limit of %s", p.Reducers, humanize.Comma(wire.MaxReduces))
	}
	switch hadoop := p.input.Hadoop; {
	case traits.FilePerTask:
		for i, file := range p.input.Files {
			p.addTask(piece{i, 0, file.Size})
		}
	case hadoop != nil && hadoop.LinesPerMap > 0:
		err = p.cutByLines(ctx, hadoop.LinesPerMap)
	case hadoop != nil:
		err = p.cutLikeHadoop(ctx, hadoop)
	case p.input.SplitBytes > 0:
		err = p.cutAndPack(ctx, p.input.SplitBytes)
	default:
		size := min(max(ceilDiv(work, fewMaps), smallTaskBytes), largeTaskBytes)
		err = p.cutAndPack(ctx, max(size, ceilDiv(work, manyMaps)))
	}
	if err != nil {
		return nil, err
	}
	p.noteRepeats()
	return p.Plan, nil
}

func ceilDiv(a, b int64) int64 { return a/b + min(a%b, 1) }

// dataBytes guesses the size of a file's text.
func dataBytes(file manifest.File) int64 {
	if formatByName(file.Name) != nil {
		return file.Size * compressionRatio
	}
	return file.Size
}

func openBytes(file manifest.File) int64 {
	if blob.IsS3(file.Location) {
		return s3OpenBytes
	}
	return localOpenBytes
}

func reducers(asked int, traits taskproto.Traits, data int64) int {
	switch {
	case asked >= 0:
		return asked
	case asked == manifest.ReducersDefault && traits.MapOnly:
		return 0
	case asked == manifest.ReducersDefault && traits.Reducers > 0:
		return traits.Reducers
	}
	n := max(1, min(ceilDiv(data, smallTaskBytes), fewReducers), ceilDiv(data, largeTaskBytes))
	return int(min(n, manyReducers))
}

// cutAndPack cuts files larger than size, and packs neighbouring smaller ones
// into one task. Tasks keep the input's order.
func (p planner) cutAndPack(ctx context.Context, size int64) error {
	cut, err := p.filesToCut(ctx, size)
	if err != nil {
		return err
	}
	var room int64 // What the last task can still take.
	for i, file := range p.input.Files {
		if cut[i] {
			if int64(p.Maps())+ceilDiv(file.Size, size) > wire.MaxMaps {
				return errTooManyMaps()
			}
			for offset := int64(0); offset < file.Size; offset += size {
				p.addTask(piece{i, offset, min(size, file.Size-offset)})
			}
			room = 0
			continue
		}
		work := dataBytes(file) + openBytes(file)
		if work > room {
			p.addTask()
			room = size
		}
		room -= work
		p.pieces = append(p.pieces, piece{i, 0, file.Size})
		p.ends[len(p.ends)-1]++
	}
	if p.Maps() > wire.MaxMaps {
		return errTooManyMaps()
	}
	return nil
}

func errTooManyMaps() error {
	return badf("the job would have more than %s map tasks; make its splits larger", humanize.Comma(wire.MaxMaps))
}

// filesToCut picks the files that are larger than size and can be read from
// the middle. It notes the large ones that can't.
func (p planner) filesToCut(ctx context.Context, size int64) ([]bool, error) {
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
			note := fmt.Sprintf("one task reads all of %s (%s)", file.Name, humanize.IBytes(uint64(file.Size)))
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
func (p planner) obstacle(ctx context.Context, file manifest.File) (string, error) {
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
	case isCSV && p.options.Header == taskproto.HeaderUnset && p.input.Hadoop == nil:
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

// noteRepeats mentions a file that two patterns or a link bring in twice.
func (p planner) noteRepeats() {
	type identity struct {
		inode    uint64
		location string
		version  string
	}
	seen := make(map[identity]int, len(p.input.Files))
	for i, file := range p.input.Files {
		key := identity{inode: file.Inode, version: file.Version}
		if file.Inode == 0 {
			key.location = file.Location
		}
		if first, ok := seen[key]; ok {
			p.Notes = append(p.Notes, fmt.Sprintf("%s is in the input again as %s, and is read each time", p.input.Files[first].Name, file.Name))
			return
		}
		seen[key] = i
	}
}
