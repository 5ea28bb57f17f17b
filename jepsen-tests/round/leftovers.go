package round

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/raftmr/raftmr/internal/staging"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/check"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// isKeptWork reports whether a path is among the checkpoints of a job that says it has
// kept them. A job that has succeeded must keep none.
func isKeptWork(e check.Evidence, path string) bool {
	for _, finals := range e.Finals {
		status := finals[0].Status
		folder := staging.Area{Staging: status.GetSpec().GetStaging()}.Checkpoints()
		if key, _ := workload.S3Key(folder); strings.HasPrefix(path, key) {
			return status.GetKept() != nil && status.GetState() != wire.JobState_JOB_STATE_SUCCEEDED
		}
	}
	return false
}

// leftOnS3 describes the staging and open uploads of jobs that no fault harmed.
// An attempt that is cut short on S3 may not be able to take back its last write.
func (t *trial) leftOnS3(e check.Evidence) error {
	staged, keys := t.rig.S3.Objects(rig.Bucket, staging.WrapperPrefix), t.rig.S3.Uploads(rig.Bucket)
	for key := range staged {
		keys = append(keys, staging.WrapperPrefix+key)
	}
	for _, job := range e.Jobs {
		output, onS3 := workload.S3Key(job.Output)
		harmed := func(other *workload.Job) bool { return other.Output == job.Output && len(e.Losses(other)) > 0 }
		if !onS3 || job.ID == "" || slices.ContainsFunc(e.Jobs, harmed) {
			continue
		}
		for _, key := range keys {
			if strings.Contains(key, string(job.ID)) && !isKeptWork(e, key) || strings.HasPrefix(key, output+"/") {
				return fmt.Errorf("job %s is done, and S3 still has an object or an upload for %s", job.Name, key)
			}
		}
	}
	return nil
}

// leftovers describes the task processes, scratch, staging and checkpoints that outlast the jobs.
func (t *trial) leftovers(ctx context.Context, e check.Evidence) error {
	if err := rig.Until(ctx, func() error { return errors.Join(t.rig.Clean(), t.leftOnS3(e)) }); err != nil {
		return err
	}
	hidden := func() []string {
		paths, _ := filepath.Glob(filepath.Join(t.clients.Outputs(), ".*"))
		return slices.DeleteFunc(paths, func(wrapper string) bool {
			within, _ := filepath.Glob(filepath.Join(wrapper, "*"))
			return len(within) == 1 && isKeptWork(e, within[0])
		})
	}
	for _, finals := range e.Finals {
		spec := finals[0].Status.GetSpec()
		if slices.ContainsFunc(hidden(), func(path string) bool { return strings.HasSuffix(path, spec.GetId()) }) {
			return fmt.Errorf("job %s is done, and its staging is still there", spec.GetName())
		}
	}
	if len(hidden()) == 0 {
		return nil
	}
	// The rest is from clients that died before they submitted. The next job
	// beside it is to sweep it up, once it is too old to be in use.
	var err error
	for _, shell := range hidden() {
		leases, _ := filepath.Glob(filepath.Join(shell, "*", "lease"))
		for _, path := range append(leases, shell) {
			err = errors.Join(err, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
		}
	}
	output, runErr := t.rig.Command(ctx, "run", "sort", "--input", e.Jobs[0].Input.Dir, "--output", filepath.Join(t.clients.Outputs(), "sweeper")).CombinedOutput()
	if err = errors.Join(err, runErr); err != nil || len(hidden()) > 0 {
		return errors.Join(err, fmt.Errorf("a later job left %v, and said: %s", hidden(), output))
	}
	return nil
}
