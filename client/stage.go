package client

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/raftmr/raftmr/client/internal/archive"
	"github.com/raftmr/raftmr/client/internal/pymodules"
	"github.com/raftmr/raftmr/internal/blob"
	"github.com/raftmr/raftmr/internal/bundle"
	"github.com/raftmr/raftmr/internal/kept"
	"github.com/raftmr/raftmr/internal/staging"
)

// loggedEarlier bounds the list of earlier runs in the log. Workers discard their work
// when the job succeeds. That of any others is discarded by the client, or expires.
const loggedEarlier = 32

// addCode adds the job's code and files to the request. Go source is built for the
// platform. Release removes what was made for that, once it has been staged.
func (job *submission) addCode(ctx context.Context, request *bundle.Request, platform string) (release func(), err error) {
	if err := job.spec.checkCommands(job.spec.shippedScript); err != nil {
		return nil, &UsageError{err}
	}
	closeCode, unpacked := func() {}, ""
	undo := func() {
		closeCode()
		_ = os.RemoveAll(unpacked) // It is in the temporary folder.
	}
	defer func() {
		if err != nil {
			undo()
		}
	}()
	if request.Manifest.Builtin == "" {
		executable, err := buildJob(ctx, job.spec.Job, platform, formatImports(ctx, &request.Manifest)...)
		if err != nil {
			return nil, err
		}
		closeCode = func() { executable.Close() }
		request.Code, job.logged.Platform = executable.Path, executable.Platform
	}
	if job.spec.inPython() {
		if request.Files, err = pymodules.Find(job.spec.Job); err != nil {
			return nil, err
		}
	}
	for i, file := range job.spec.Files {
		shipped := file.shipped()
		if file.Archive {
			if unpacked == "" {
				if unpacked, err = os.MkdirTemp("", "raftmr-archive-"); err != nil {
					return nil, err
				}
			}
			shipped.Path = filepath.Join(unpacked, strconv.Itoa(i))
			if err := archive.Unpack(ctx, file.Path, shipped.Path); err != nil {
				return nil, err
			}
		}
		request.Files = append(request.Files, shipped)
	}
	return undo, nil
}

// stage puts the job's files beside the output, and completes job.logged.
func (job *submission) stage(ctx context.Context, request bundle.Request) (err error) {
	if cache := request.Manifest.Reuse.Cache; cache != "" && !blob.IsS3(cache) {
		if err := staging.MakeCache(cache, request.Cluster == ""); err != nil {
			return fmt.Errorf("can't write in the --cache %s: %w", cache, err)
		}
	}
	request.Manifest.Submitted = time.Now()
	if job.staged, err = bundle.Create(ctx, request); err != nil {
		return err
	}
	logged, staged := job.logged, job.staged
	logged.Id, logged.Staging = string(request.Job), staged.Staging
	logged.ManifestSha256, logged.CodeSha256 = staged.ManifestSHA256, staged.CodeSHA256
	logged.Identity = staged.Manifest.Identity(staged.CodeSHA256, staged.Manifest.Input.Files)
	logged.KeptBefore = kept.Folders(job.earlier[:min(len(job.earlier), loggedEarlier)])
	return nil
}
