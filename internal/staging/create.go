package staging

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"regexp"
	"sync"

	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/manifest"
)

// Request describes a job to stage.
type Request struct {
	// Cluster is empty for an embedded run, whose staging is private to its
	// user and need not survive a crash.
	Cluster id.Cluster
	Job     id.Job
	// Output is a location, as from blob.Resolve.
	Output string
	// Manifest gets its FilesSHA256 from Create.
	Manifest manifest.Manifest
	// Code is the path of the job's executable; empty for a built-in job.
	Code  string
	Files []Shipped
}

// Created is a staged job, in the hands of its client.
type Created struct {
	Area
	ManifestSHA256, CodeSHA256 []byte

	release func()
}

// A secret is random, and ends with the number of the output's parent folders
// that Create made, for Cleanup to remove.
var secretPattern = regexp.MustCompile(`^[0-9a-f]{32}-([0-9]+)$`)

// Create stages a job. On failure it leaves nothing behind.
func Create(ctx context.Context, request Request) (*Created, error) {
	parent, name := blob.Split(request.Output)
	if name == "" {
		return nil, fmt.Errorf("the output can't be %s itself; name a new folder in it", request.Output)
	}
	if _, err := newCompressor(request.Manifest.Compress); err != nil {
		return nil, err
	}
	shell := blob.Join(parent, shellName(cmp.Or(request.Cluster, embedded), request.Job))
	secret := fmt.Sprintf("%s-%d", id.Random(16), len(missingFolders(parent)))
	created := &Created{Area: Area{Staging: blob.Join(shell, secret), Output: request.Output}}
	b, err := created.backend()
	if err != nil {
		return nil, err
	}
	release, err := b.create(ctx, request.Manifest.Encryption)
	if err != nil {
		return nil, err
	}
	created.release = sync.OnceFunc(release)
	if err := created.fill(ctx, b, request); err != nil {
		err = created.explain(err)
		_ = created.Cleanup(context.WithoutCancel(ctx), false) // Sweep takes what this can't.
		return nil, err
	}
	return created, nil
}

func (c *Created) fill(ctx context.Context, b backend, request Request) (err error) {
	names := []string{manifestName}
	if request.Code != "" {
		names = append(names, codeName)
		c.CodeSHA256, err = putHashed(ctx, b, codeName, func(w io.Writer) error { return copyFrom(w, request.Code) })
		if err != nil {
			return fmt.Errorf("staging the job's code: %w", err)
		}
	}
	if len(request.Files) > 0 {
		names = append(names, filesName)
		request.Manifest.FilesSHA256, err = putHashed(ctx, b, filesName, func(w io.Writer) error { return pack(ctx, w, request.Files) })
		if err != nil {
			return fmt.Errorf("shipping files: %w", err)
		}
	}
	c.ManifestSHA256, err = putHashed(ctx, b, manifestName, func(w io.Writer) error { return gob.NewEncoder(w).Encode(&request.Manifest) })
	if err != nil {
		return fmt.Errorf("staging the job: %w", err)
	}
	return b.sync(names...)
}

// Release lets go of the lease that keeps Sweep away. From then on only the
// cluster's word protects the staging, so an embedded run holds it to the end.
func (c *Created) Release() { c.release() }

// Cleanup is [Area.Cleanup] for the client, once the job has ended or was
// surely never submitted. In a sticky folder such as /tmp it removes the empty
// shell, which another user's worker can't.
func (c *Created) Cleanup(ctx context.Context, published bool) error {
	c.Release()
	return c.Area.Cleanup(ctx, published)
}

func putHashed(ctx context.Context, b backend, name string, write func(io.Writer) error) ([]byte, error) {
	hash := sha256.New()
	err := b.put(ctx, name, func(w io.Writer) error { return write(io.MultiWriter(w, hash)) })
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
