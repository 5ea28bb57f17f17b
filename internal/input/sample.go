package input

import (
	"context"
)

// A sample is many short windows, spread evenly, so that it also suits input
// that is already sorted.
const (
	windowsPerReducer = 16
	minWindows        = 64
	maxWindows        = 8192
	windowBytes       = 16 << 10
	// maxHeadBytes bounds what is sampled from a file that has to be read from its start.
	maxHeadBytes = 4 << 20
)

// Sample returns the input of the task that finds a total order's boundaries.
func (p *Plan) Sample(ctx context.Context) (*Split, error) {
	files := p.input.Files
	var total int64
	for _, file := range files {
		total += dataBytes(file)
	}
	windows := int64(min(max(p.Reducers*windowsPerReducer, minWindows), maxWindows))
	step := max(total/windows, windowBytes)

	// share is a file's windows: the first one's offset, and how many there are.
	type share struct {
		file          int
		offset, count int64
		encoded       bool
	}
	var shares []share
	var next int64
	for i, file := range files {
		if size := dataBytes(file); next < size {
			count := ceilDiv(size-next, step)
			shares = append(shares, share{file: i, offset: next, count: count})
			next += count * step
		}
		next -= dataBytes(file)
	}
	charset, _ := charsetByName(p.input.Encoding) // NewPlan has checked the name.
	err := inParallel(ctx, len(shares), func(ctx context.Context, i int) error {
		file := files[shares[i].file]
		head, err := readHead(ctx, file)
		shares[i].encoded = encodedAs(file.Name, head, charset) != ""
		return err
	})
	if err != nil {
		return nil, err
	}

	var pieces []piece
	for _, s := range shares {
		size := files[s.file].Size
		switch {
		case total <= windows*windowBytes:
			// A small input is sampled whole, below.
		case s.encoded || size <= windowBytes:
			pieces = append(pieces, piece{s.file, 0, min(s.count*windowBytes, maxHeadBytes)})
		default:
			for i := range s.count {
				offset := s.offset + i*step
				pieces = append(pieces, piece{s.file, offset, min(windowBytes, size-offset)})
			}
		}
	}
	if len(pieces) == 0 {
		for i := 0; i < len(files); i += int(ceilDiv(int64(len(files)), maxWindows)) {
			pieces = append(pieces, piece{i, 0, files[i].Size})
		}
	}
	return p.splitOf(pieces), nil
}
