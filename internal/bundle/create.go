// Package bundle passes a job's files from its client to its workers, through the
// staging folder: the manifest, the executable, the shipped files and the plans.
// The Raft log holds only their SHA-256 sums, against which workers check them.
package bundle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"io"
	"os"

	"github.com/raftmr/raftmr/internal/commit"
	"github.com/raftmr/raftmr/internal/fingerprint"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/manifest"
	"github.com/raftmr/raftmr/internal/output"
	"github.com/raftmr/raftmr/internal/staging"
)

const (
	codeName  = "code"
	filesName = "files.tar"
	stdinName = "stdin"
)

// Request describes a job to stage.
type Request struct {
	// Cluster is empty for a run without a cluster.
	Cluster id.Cluster
	Job     id.Job
	// Output is a location, as from blob.Resolve.
	Output string
	// Manifest gets its FilesSHA256 from Create.
	Manifest manifest.Manifest
	// Code is the path of the job's executable; empty for a built-in job.
	Code  string
	Files []Shipped
	// Stdin, if set, writes the content of the input pattern "-".
	Stdin func(io.Writer) error
}

// Hash returns the sums that Create would give the job's executable and shipped files.
func (r Request) Hash(ctx context.Context) (code, files []byte, err error) {
	if r.Code != "" {
		hash := sha256.New()
		err = copyFrom(hash, r.Code)
		code = hash.Sum(nil)
	}
	if err == nil && len(r.Files) > 0 {
		hash := sha256.New()
		err = pack(ctx, hash, r.Files)
		files = hash.Sum(nil)
	}
	return code, files, err
}

// Created is a staged job, as its client sees it.
type Created struct {
	staging.Area
	ManifestSHA256, CodeSHA256 []byte
	// Manifest is as it was staged.
	Manifest *manifest.Manifest

	release func()
}

// Create makes a job's staging folder and puts the job's files in it. If it
// fails, it leaves nothing behind.
func Create(ctx context.Context, request Request) (*Created, error) {
	area, err := staging.NewArea(request.Cluster, request.Job, request.Output)
	if err != nil {
		return nil, err
	}
	folder, err := area.Folder()
	if err := cmp.Or(err, output.CheckCodec(request.Manifest.Compress)); err != nil {
		return nil, err
	}
	created := &Created{Area: area}
	settings := staging.Settings{Encryption: request.Manifest.Encryption, Overwrite: request.Manifest.Overwrite}
	if created.release, err = commit.Begin(ctx, folder, settings); err != nil {
		return nil, err
	}
	if err := created.fill(ctx, folder, request); err != nil {
		err = created.Explain(err)
		_ = created.Cleanup(context.WithoutCancel(ctx), false) // A later sweep removes what this can't.
		return nil, err
	}
	return created, nil
}

func (c *Created) fill(ctx context.Context, folder staging.Folder, request Request) (err error) {
	names := []string{staging.ManifestName}
	if request.Code != "" {
		names = append(names, codeName)
		c.CodeSHA256, err = putHashed(ctx, folder, codeName, func(w io.Writer) error { return copyFrom(w, request.Code) })
		if err != nil {
			return fmt.Errorf("staging the job's code: %w", err)
		}
	}
	if len(request.Files) > 0 {
		names = append(names, filesName)
		request.Manifest.FilesSHA256, err = putHashed(ctx, folder, filesName, func(w io.Writer) error { return pack(ctx, w, request.Files) })
		if err != nil {
			return fmt.Errorf("shipping files: %w", err)
		}
	}
	if request.Stdin != nil {
		names = append(names, stdinName)
		sum, err := putHashed(ctx, folder, stdinName, request.Stdin)
		if err != nil {
			return fmt.Errorf("saving standard input: %w", err)
		}
		// The client's listing lacks this file, so the planning task makes a new one.
		in := &request.Manifest.Input
		in.Stdin, in.StdinSum, in.Files, in.Empty = c.Path(stdinName), fingerprint.Sum(sum), nil, false
	}
	c.Manifest = &request.Manifest
	c.ManifestSHA256, err = putHashed(ctx, folder, staging.ManifestName, func(w io.Writer) error { return gob.NewEncoder(w).Encode(&request.Manifest) })
	if err != nil {
		return fmt.Errorf("staging the job: %w", err)
	}
	return folder.Sync(names...)
}

// Release gives up the lease that keeps sweeps away from the staging folder.
// Afterwards a sweep spares the folder only if the cluster still has the job, so
// a run without a cluster holds the lease to its end.
func (c *Created) Release() { c.release() }

// Cleanup releases the lease and calls [commit.Cleanup]. It is for a job with no checkpoints.
func (c *Created) Cleanup(ctx context.Context, published bool) error {
	c.Release()
	return commit.Cleanup(ctx, c.Area, published)
}

func putHashed(ctx context.Context, folder staging.Folder, name string, write func(io.Writer) error) ([]byte, error) {
	hash := sha256.New()
	err := folder.Put(ctx, name, func(w io.Writer) error { return write(io.MultiWriter(w, hash)) })
	return hash.Sum(nil), err
}

func copyFrom(w io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}
