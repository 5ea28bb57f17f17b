package input

import (
	"bufio"
	"cmp"
	"context"
	"slices"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/wire"
)

const (
	// hadoopBlockBytes is the block size that Hadoop assumes for local files and S3.
	hadoopBlockBytes = 32 << 20
	// hadoopSlop is how much larger than the rest a file's last split may be.
	hadoopSlop = 1.1
)

// cutLikeHadoop gives each task the lines that FileInputFormat would, which
// decides the part files of a map-only job.
func (p *Plan) cutLikeHadoop(ctx context.Context, settings *manifest.HadoopInput) error {
	size := min(p.Bytes()/int64(max(settings.Maps, 1)), hadoopBlockBytes)
	if settings.MaxSplitBytes > 0 {
		size = min(size, settings.MaxSplitBytes)
	}
	size = max(size, settings.MinSplitBytes, 1)
	cut, err := p.filesToCut(ctx, size)
	if err != nil {
		return err
	}
	if p.Bytes() <= smallTaskBytes { // Hadoop cuts even a tiny input, where it matters to nobody.
		p.Notes = nil
	}
	var splits []piece
	for i, file := range p.input.Files {
		var start int64
		for ; cut[i] && float64(file.Size-start)/float64(size) > hadoopSlop && len(splits) < wire.MaxMaps; start += size {
			splits = append(splits, piece{i, start, size})
		}
		if splits = append(splits, piece{i, start, file.Size - start}); len(splits) > wire.MaxMaps {
			return errTooManyMaps()
		}
	}
	if p.Reducers == 0 { // Hadoop numbers its maps, and so their parts, largest first.
		slices.SortStableFunc(splits, func(a, b piece) int { return cmp.Compare(b.Length, a.Length) })
	}
	for _, split := range splits {
		// Hadoop's split [s,e) owns the lines that start in (s,e], and the first also owns 0.
		start, end := split.Offset, min(split.Offset+split.Length+1, p.input.Files[split.File].Size)
		if start > 0 {
			start++
		}
		p.addTask(piece{split.File, start, end - start})
	}
	return nil
}

// cutByLines is NLineInputFormat: so many lines to a task, and no task for an empty file.
func (p *Plan) cutByLines(ctx context.Context, linesPerMap int) error {
	for i, file := range p.input.Files {
		head, err := readHead(ctx, file)
		if err != nil {
			return err
		}
		if encoded := encodedAs(file.Name, head, p.charset); encoded != "" {
			return badf("NLineInputFormat needs plain files, and %s is %s; convert it first", file.Name, encoded)
		}
		if err := p.cutFileByLines(ctx, i, linesPerMap); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) cutFileByLines(ctx context.Context, index, linesPerMap int) error {
	file := p.input.Files[index]
	source, err := openStored(ctx, file, 0, 0, blob.Unwatched)
	if err != nil {
		return err
	}
	defer source.Close()
	reader := bufio.NewReaderSize(source, readBytes)
	var start int64
	var lines int
	var previous byte
	for offset := int64(0); ; offset++ {
		b, err := reader.ReadByte()
		if err != nil && !atEnd(err) {
			return err
		}
		if previous == '\n' || previous == '\r' && b != '\n' {
			lines++
		}
		if lines == linesPerMap || atEnd(err) && offset > start {
			if p.Maps() == wire.MaxMaps {
				return errTooManyMaps()
			}
			p.addTask(piece{index, start, offset - start})
			start, lines = offset, 0
		}
		if atEnd(err) {
			return nil
		}
		previous = b
	}
}
