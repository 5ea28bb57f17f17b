package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
)

const (
	// The plain copy moves copiesAtOnce pieces at a time, as S3's own tools do. A
	// piece is a whole number of the input's lines.
	copiesAtOnce = 8
	pieceBytes   = 8_000_000
)

// overS3 has raftmr's contenders read from and write to the bucket, and puts a plain
// copy in DuckDB's place. Copying the input there and the result back is not timed.
func (b *bench) overS3(r race) race {
	copyLines := b.raftmr("", "--mapper", "cat", "--reducers", "0", "--no-split", "--skip-if-done").run
	prefix := b.s3 + "/" + id.Random(4)
	plain := contender{name: "download and upload", anyOrder: true, run: func(ctx context.Context, input, output string) (usage, error) {
		return measure(nil, nil, func() error { return copyObjects(ctx, input, output) })
	}}
	r.contenders = slices.Insert(slices.DeleteFunc(r.contenders, func(c contender) bool { return c.name == "DuckDB" }), 0, plain)
	for i, c := range r.contenders {
		r.contenders[i].run = func(ctx context.Context, input, output string) (usage, error) {
			if _, err := copyLines(ctx, input, prefix+"/input"); err != nil {
				return usage{}, err
			}
			result := prefix + "/" + id.Random(4)
			used, err := c.run(ctx, prefix+"/input/", result)
			if err == nil {
				_, err = copyLines(ctx, result+"/", output)
			}
			return used, err
		}
	}
	return r
}

// copyObjects downloads the objects of one folder in pieces, and uploads each piece to another.
func copyObjects(ctx context.Context, from, to string) error {
	copies, copying := errgroup.WithContext(ctx)
	copies.SetLimit(copiesAtOnce)
	buffers := make(chan []byte, copiesAtOnce)
	for range copiesAtOnce {
		buffers <- make([]byte, pieceBytes)
	}
	listErr := blob.S3{}.List(ctx, strings.TrimSuffix(from, "/"), "", func(name string, object blob.Info) error {
		for offset := int64(0); offset < object.Size; offset += pieceBytes {
			copies.Go(func() error {
				piece := (<-buffers)[:min(pieceBytes, object.Size-offset)]
				defer func() { buffers <- piece }()
				source, err := blob.Open(copying, object, offset, int64(len(piece)))
				if err != nil {
					return err
				}
				defer source.Close()
				if _, err := io.ReadFull(source, piece); err != nil {
					return err
				}
				return blob.S3{}.Put(copying, fmt.Sprintf("%s/%s-%d", to, name, offset), bytes.NewReader(piece), int64(len(piece)))
			})
		}
		return nil
	})
	return errors.Join(listErr, copies.Wait())
}
