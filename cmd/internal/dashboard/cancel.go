package dashboard

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/raftmr/raftmr/cmd/internal/report"
	"github.com/raftmr/raftmr/coordinator/client"
	"github.com/raftmr/raftmr/internal/id"
	"github.com/raftmr/raftmr/internal/wire"
)

// cancelPause is the wait before a cancellation that got no answer is sent again.
const cancelPause = time.Second

// cancel goes on asking until the cluster answers, even if the page has gone. A
// request that got no answer may still take effect, so giving up could not undo it.
func (a *api) cancel(r *http.Request) (report.Job, error) {
	job := r.PathValue("job")
	answered := a.cancellations.DoChan(job, func() (any, error) {
		for {
			status, err := a.client.Cancel(a.life, id.Job(job))
			if _, refused := errors.AsType[*client.Refusal](err); err == nil || refused || a.life.Err() != nil {
				return status, err
			}
			time.Sleep(cancelPause)
		}
	})
	select {
	case result := <-answered:
		status, _ := result.Val.(*wire.JobStatus)
		return report.NewJob(status), result.Err
	case <-r.Context().Done():
		return report.Job{}, r.Context().Err()
	}
}

// dependent is a job that would fail if another were cancelled.
type dependent struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// dependents returns the jobs that wait for a job, directly or through others.
func (a *api) dependents(ctx context.Context, status *wire.JobStatus) ([]dependent, error) {
	found, doomed := []dependent{}, map[string]bool{status.GetSpec().GetId(): true}
	if status.GetState().Ended() {
		return found, nil
	}
	waiting, err := a.client.FindJobs(ctx, &wire.ListJobsRequest{State: wire.JobState_JOB_STATE_WAITING})
	// A job can wait only for older ones, so one pass from the oldest finds all.
	for _, job := range slices.Backward(waiting.GetJobs()) {
		if spec := job.GetSpec(); slices.ContainsFunc(spec.GetAfter(), func(before string) bool { return doomed[before] }) {
			found, doomed[spec.GetId()] = append(found, dependent{spec.GetId(), spec.GetName()}), true
		}
	}
	return found, err
}
