package input

import (
	"context"

	"github.com/dustin/go-humanize"

	"github.com/raftmr/raftmr/internal/taskproto"
	"github.com/raftmr/raftmr/internal/wire"
)

// cut makes the source's splits, in the way that the job's settings and its program ask for.
func (p *Source) cut(ctx context.Context, planned taskproto.Planned, slots int) (err error) {
	switch {
	case p.input.Each:
		p.dealFiles()
	case p.options.SampleRecords > 0:
		p.takeHeads(p.options.SampleRecords, planned.FilePerTask)
	case planned.FilePerTask:
		for i, file := range p.input.Files {
			p.addTask(piece{File: i, Length: file.Size})
		}
	case p.input.LinesPerSplit > 0:
		err = p.cutByLines(ctx, p.input.LinesPerSplit)
	case p.input.EvenSplits.Count > 0:
		err = p.cutEvenly(ctx, p.input.EvenSplits)
	case p.input.SplitBytes > 0:
		err = p.cutAndPack(ctx, p.input.SplitBytes, 0)
	case p.input.StableSplits:
		err = p.cutAndPack(ctx, stableSplitBytes, 0)
	default:
		var startBytes int64
		if planned.ProgramPerFile && !p.publishes { // More tasks would give a map-only job more parts.
			startBytes = programStartBytes
		}
		err = p.cutAndPack(ctx, defaultSplitBytes(p.input.Files, startBytes, planned.FastMap), startBytes)
		// Limits on bad records count for each task, and so do the parts that maps write.
		if err == nil && planned.JoinSplits && slots > 0 && p.options.SkipBadRecords == 0 && !p.publishes {
			p.joinSplits(slots)
		}
	}
	if err != nil {
		return err
	}
	if p.Maps() == 0 { // A stage has at least one task.
		p.addTask()
	}
	if !p.input.Each {
		p.noteRepeats()
	}
	return nil
}

// maxMapOnlyFiles bounds the files in one task of a map-only job. Such a task may
// write a few output files for each one that it reads, and those have a limit.
const maxMapOnlyFiles = taskproto.MaxOutputFiles / 5

// cutAndPack cuts files larger than size, and packs neighbouring smaller ones
// into one task. Each file counts as startBytes larger. Tasks keep the input's order.
func (p *Source) cutAndPack(ctx context.Context, size, startBytes int64) error {
	cut, err := p.filesToCut(ctx, size)
	if err != nil {
		return err
	}
	var room int64 // What the last task can still take.
	for i, file := range p.input.Files {
		if cut[i] != nil {
			for _, split := range cut[i] {
				p.addTask(piece{File: i, Offset: split.Offset, Length: split.Length, Context: split.Context})
			}
			room = 0
			continue
		}
		work := dataBytes(file) + openBytes(file) + startBytes
		if p.publishes {
			work = max(work, size/maxMapOnlyFiles)
		}
		if work > room || p.input.StableSplits {
			p.addTask()
			room = size
		}
		room -= work
		p.pieces = append(p.pieces, piece{File: i, Length: file.Size})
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
