package exchange

import (
	"context"
	"os"
	"sync/atomic"

	"github.com/raftmr/raftmr/internal/shuffle"
)

// spool holds the answers of hosts that can't all be kept waiting for their turn.
type spool struct {
	file *os.File
	size atomic.Int64
	// extents is indexed like Sources.outputs.
	extents []shuffle.Extent
}

// newSpool makes a file with no name, so that it goes when it is closed.
func newSpool(shelf Shelf, outputs int) (*spool, error) {
	if err := os.MkdirAll(string(shelf), 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(string(shelf), "spool-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return &spool{file: file, extents: make([]shuffle.Extent, outputs)}, nil
}

// download copies one host's answer to the spool.
func (f *fetch) download(ctx context.Context, h *host) error {
	d, err := f.call(ctx, h)
	if err != nil {
		return err
	}
	defer d.close()
	var offset int64
	out := newSink(func(b []byte) error {
		n, err := f.spool.file.WriteAt(b, offset)
		offset += int64(n)
		return err
	})
	defer out.release()
	for _, i := range h.outputs {
		length, err := d.nextLength()
		if err != nil {
			return err
		}
		offset = f.spool.size.Add(length) - length
		f.spool.extents[i] = shuffle.Extent{Offset: offset, Length: length}
		if err := out.copy(d, length); err != nil {
			return err
		}
		if err := out.flush(); err != nil {
			return err
		}
	}
	d.finish()
	return nil
}
