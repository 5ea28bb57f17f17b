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

	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/staging"
	"github.com/raftmr/raftmr/internal/wire"
	"github.com/raftmr/raftmr/jepsen-tests/check"
	"github.com/raftmr/raftmr/jepsen-tests/rig"
	"github.com/raftmr/raftmr/jepsen-tests/workload"
)

// isKeptWork reports whether a path is among the checkpoints of a job that says it has
// kept them. A job that has succeeded must keep none, and nor must a series, whose last run has.
func isKeptWork(e check.Evidence, path string) bool {
	for _, job := range e.Jobs {
		if job.Run > 0 || len(e.Finals[job.Name]) == 0 {
			continue
		}
		status := e.Finals[job.Name][0].Status
		folder := staging.Area{Staging: status.GetSpec().GetStaging()}.Checkpoints()
		if key, _ := workload.S3Key(folder); strings.HasPrefix(path, key) {
			return status.GetKept() != nil && status.GetState() != wire.JobState_JOB_STATE_SUCCEEDED
		}
	}
	return false
}

// localJobs returns the jobs that started without a cluster.
func localJobs(e check.Evidence) (jobs []*workload.Job) {
	for _, series := range e.Series {
		for _, run := range series.Runs {
			if run.Local && run.ID != "" {
				jobs = append(jobs, run.Job)
			}
		}
	}
	return jobs
}

// killedOnceDone reports whether a series ends with a run that found the output complete,
// after one that was killed. On S3, the staging of that one stays until its lease has ended.
func killedOnceDone(e check.Evidence, output string) bool {
	return slices.ContainsFunc(e.Series, func(s *workload.Series) bool {
		killed := false
		for _, run := range s.Runs {
			killed = run.Killed && run.Local || killed && (run.Exit != 0 || run.Skipped)
		}
		return killed && s.Runs[0].Output == output
	})
}

// leftOnS3 describes the staging and open uploads of jobs that no fault harmed.
// An attempt that is cut short on S3 may not be able to take back its last write.
func (t *trial) leftOnS3(e check.Evidence) error {
	staged, keys := t.rig.S3.Objects(rig.Bucket, staging.WrapperPrefix), t.rig.S3.Uploads(rig.Bucket)
	for key := range staged {
		keys = append(keys, staging.WrapperPrefix+key)
	}
	s3Harmed := slices.ContainsFunc(e.Harms, func(harm check.Harm) bool { return harm.Target == check.S3 })
	for _, job := range slices.Concat(e.Jobs, localJobs(e)) {
		output, onS3 := workload.S3Key(job.Output)
		harmed := func(other *workload.Job) bool { return other.Output == job.Output && len(e.Losses(other)) > 0 }
		if !onS3 || job.ID == "" || job.Run > 0 && (s3Harmed || killedOnceDone(e, job.Output)) || slices.ContainsFunc(e.Jobs, harmed) {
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
	names := map[id.Job]string{}
	for name, finals := range e.Finals {
		names[id.Job(finals[0].Status.GetSpec().GetId())] = name
	}
	for _, job := range localJobs(e) {
		names[job.ID] = job.Name
	}
	for _, wrapper := range hidden() {
		if _, job, _ := staging.ParseWrapper(filepath.Base(wrapper)); names[job] != "" {
			return fmt.Errorf("job %s is done, and %s is still there", names[job], wrapper)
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
